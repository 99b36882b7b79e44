/* thunkit: call any C function, and be called back, from a signature that is known only at run time.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Errors. A function that fails returns NULL or false, and thunkit_error_message() says why. A NULL
 * argument is a failure too, which repeats the code and the message of an earlier one that you have not
 * read, so calls can be chained and checked once at the end. A query of NULL gives zero.
 *
 * Ownership. A thunkit_ object that comes back as a pointer to non-const is yours, and has a free function,
 * which takes NULL. What comes back as a pointer to const lives as long as the object that it came from. No
 * object needs another that it was made from, so they can be freed in any order. Your own functions, contexts
 * and `data` must outlive the thunks that use them, and a thunk must outlive its calls unless it says otherwise.
 *
 * Threads. Any object may be used by several threads at once, but for one that is passed as a pointer to
 * non-const. */
#ifndef THUNKIT_H
#define THUNKIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct thunkit_declarations thunkit_declarations;
typedef struct thunkit_type thunkit_type;
typedef struct thunkit_signature thunkit_signature;
typedef struct thunkit_library thunkit_library;
typedef struct thunkit_caller thunkit_caller;
typedef struct thunkit_callback thunkit_callback;
typedef struct thunkit_closure thunkit_closure;
typedef struct thunkit_tail thunkit_tail;

/* Any function. Cast to and from it. */
typedef void (*thunkit_function)(void);

/* A name, which does not end with a NUL. Its length is 0 if there is none. */
typedef struct thunkit_name {
  const char *start;
  size_t length;
} thunkit_name;

/* Errors */

typedef enum thunkit_error {
  THUNKIT_OK,
  THUNKIT_ERROR_PARSE,       /* text is not a declaration, or does not declare what was asked for */
  THUNKIT_ERROR_TYPE,        /* a type or a signature is not allowed */
  THUNKIT_ERROR_HEADER,      /* the C preprocessor is missing, or failed */
  THUNKIT_ERROR_LIBRARY,     /* a library cannot be opened */
  THUNKIT_ERROR_SYMBOL,      /* a library lacks a symbol */
  THUNKIT_ERROR_UNSUPPORTED, /* this processor or this program cannot use the signature */
  THUNKIT_ERROR_COUNT,       /* too many arguments, or too few */
  THUNKIT_ERROR_VALUE,       /* a value does not suit its type */
  THUNKIT_ERROR_EXHAUSTED,   /* memory, mappings or reserved slots ran out */
  THUNKIT_ERROR_ARGUMENT,    /* an argument of a thunkit function is NULL or out of range */
  THUNKIT_ERROR_HELPER,      /* the helper process of a remote library did not start, or has ended */
  THUNKIT_ERROR_FORCE        /* a value by need depends on itself, or its function has failed */
} thunkit_error;

/* This thread's last failure. The message stays valid until the next one. */
thunkit_error thunkit_error_code(void);
const char *thunkit_error_message(void);

/* Declarations: the types, constants and functions of some C text. */

/* `target` is a triple such as "x86_64-unknown-linux-gnu", or NULL for this program's own. */
thunkit_declarations *thunkit_declarations_new(const char *target);

/* Reads declarations as people paste them. After an error, those that precede it are kept. */
bool thunkit_declarations_add(thunkit_declarations *declarations, const char *text);

/* Reads a path or a name on the include path through a C preprocessor. `options` is NULL, or a list of
 * "-Ifolder" and "-DNAME=VALUE" that ends with NULL. */
bool thunkit_declarations_add_header(thunkit_declarations *declarations, const char *header,
                                     const char *const *options);

/* The type that a type name stands for, such as "size_t" or "struct point *". */
thunkit_type *thunkit_declarations_type(thunkit_declarations *declarations, const char *name);

/* A function's signature. A NULL name means the one function that the last text declared. */
thunkit_signature *thunkit_declarations_signature(const thunkit_declarations *declarations, const char *name);

/* The name of each function in turn, and none after the last. It is valid until more is added. */
thunkit_name thunkit_declarations_function_name(const thunkit_declarations *declarations, size_t index);

/* The type of a variable, such as "environ". */
thunkit_type *thunkit_declarations_variable(const thunkit_declarations *declarations, const char *name);

/* A type, or a pointer to it, with the definition that it was written without. Types have no cycles, so the
 * `next` of a list's node points to a THUNKIT_OPAQUE until it has been through this. */
thunkit_type *thunkit_declarations_complete(const thunkit_declarations *declarations, const thunkit_type *type);

/* The value of an enumerator, or of a macro that is an integer and uses no macro with parameters. */
bool thunkit_declarations_constant(const thunkit_declarations *declarations, const char *name, int64_t *value);

void thunkit_declarations_free(thunkit_declarations *declarations);

/* Types. These functions make them for this program's own target. */

typedef enum thunkit_kind {
  THUNKIT_VOID,
  THUNKIT_BOOL,
  THUNKIT_SIGNED, /* an integer or an enum */
  THUNKIT_UNSIGNED,
  THUNKIT_FLOAT, /* IEEE, of the type's size */
  THUNKIT_X87,   /* the x87's 80 bits */
  THUNKIT_COMPLEX,
  THUNKIT_VECTOR,
  THUNKIT_POINTER,
  THUNKIT_ARRAY,
  THUNKIT_STRUCT,
  THUNKIT_UNION,
  THUNKIT_FUNCTION,
  THUNKIT_VA_LIST,
  THUNKIT_OPAQUE
} thunkit_kind;

/* A field for thunkit_type_record. Zero is the default for all but `type`. */
typedef struct thunkit_member {
  const char *name;
  const thunkit_type *type;
  bool is_bit_field;
  bool is_packed;
  unsigned bit_width;
  size_t alignment;
} thunkit_member;

/* A struct or a union for thunkit_type_record. */
typedef struct thunkit_record {
  const thunkit_member *members;
  size_t count;
  bool is_union;
  bool is_packed;   /* __attribute__((packed)) */
  size_t pack;      /* #pragma pack, or 0 */
  size_t alignment; /* __attribute__((aligned)), or 0 */
} thunkit_record;

/* From a type name, such as "unsigned long" or "struct { float x, y; }". */
thunkit_type *thunkit_type_parse(const char *name);
thunkit_type *thunkit_type_pointer(const thunkit_type *pointee);
thunkit_type *thunkit_type_array(const thunkit_type *element, size_t length);
thunkit_type *thunkit_type_vector(const thunkit_type *lane, size_t lanes);
thunkit_type *thunkit_type_complex(const thunkit_type *part);
thunkit_type *thunkit_type_record(const thunkit_record *record);
thunkit_type *thunkit_type_copy(const thunkit_type *type);
void thunkit_type_free(thunkit_type *type);

/* A field as it was laid out. */
typedef struct thunkit_field {
  thunkit_name name; /* none for an anonymous member, or a bit-field that is only padding */
  const thunkit_type *type;
  size_t offset;
  bool is_bit_field;
  unsigned bit_shift; /* from the least significant bit of the byte at `offset`: 0 to 7 */
  unsigned bit_width;
} thunkit_field;

thunkit_kind thunkit_type_kind(const thunkit_type *type);
size_t thunkit_type_size(const thunkit_type *type);
size_t thunkit_type_alignment(const thunkit_type *type);
bool thunkit_type_is_const(const thunkit_type *type);

/* Whether an integer is a character, which tells a string from other pointers. */
typedef enum thunkit_character {
  THUNKIT_NO_CHARACTER,
  THUNKIT_PLAIN_CHARACTER, /* char */
  THUNKIT_BYTE_CHARACTER,  /* signed or unsigned char */
  THUNKIT_WIDE_CHARACTER   /* wchar_t, char16_t or char32_t */
} thunkit_character;

thunkit_character thunkit_type_character(const thunkit_type *type);

/* What a pointer points to, or what an array, a vector or a complex number is made of. */
const thunkit_type *thunkit_type_element(const thunkit_type *type);

/* How many elements or fields it has. */
size_t thunkit_type_length(const thunkit_type *type);
bool thunkit_type_field(const thunkit_type *type, size_t index, thunkit_field *field);

/* Finds a field by its name, inside anonymous members too. */
bool thunkit_type_find_field(const thunkit_type *type, const char *name, thunkit_field *field);

/* The signature of a function type, or of a pointer to one. */
const thunkit_signature *thunkit_type_signature(const thunkit_type *type);

/* Writes the type as C does. Like snprintf, it cuts the text short to fit, and returns the whole length. */
size_t thunkit_type_print(const thunkit_type *type, char *buffer, size_t size);

/* Signatures */

/* The one function that some text declares, after any types that it needs. For a callback, a function
 * pointer or a typedef of one will do. */
thunkit_signature *thunkit_signature_parse(const char *text);

/* `convention` is one of this target's, such as "win64" or "stdcall", or NULL for that of plain C functions. */
thunkit_signature *thunkit_signature_new(const char *convention, const thunkit_type *result,
                                         const thunkit_type *const *parameters, size_t count, bool is_variadic);

/* The signature of one call of a variadic function, with arguments of these types for its "...". */
thunkit_signature *thunkit_signature_with_variadic_arguments(const thunkit_signature *signature,
                                                             const thunkit_type *const *types, size_t count);
void thunkit_signature_free(thunkit_signature *signature);

const thunkit_type *thunkit_signature_result(const thunkit_signature *signature);
size_t thunkit_signature_count(const thunkit_signature *signature);
const thunkit_type *thunkit_signature_parameter(const thunkit_signature *signature, size_t index);
thunkit_name thunkit_signature_parameter_name(const thunkit_signature *signature, size_t index);
bool thunkit_signature_is_variadic(const thunkit_signature *signature);

/* The function's symbol: its name, unless __asm__ renames it. */
thunkit_name thunkit_signature_symbol(const thunkit_signature *signature);
size_t thunkit_signature_print(const thunkit_signature *signature, char *buffer, size_t size);

/* Libraries */

/* Opens a library by its path, its file name ("libm.so.6") or its short name ("m"). */
thunkit_library *thunkit_library_open(const char *name);
void *thunkit_library_symbol(const thunkit_library *library, const char *name);

/* The function that a signature names. It is valid until the library is closed. */
thunkit_function thunkit_library_function(const thunkit_library *library, const thunkit_signature *signature);
void thunkit_library_close(thunkit_library *library);

/* Calls */

/* A signature that is ready to call any function that has it. */
thunkit_caller *thunkit_caller_new(const thunkit_signature *signature);

/* Compiles it now, and not once it is hot. Says whether it has compiled code. */
bool thunkit_caller_compile(const thunkit_caller *caller);
void thunkit_caller_free(thunkit_caller *caller);

/* Calls at full speed, and checks nothing: neither `caller` nor `function` may be NULL. `arguments` points
 * to each value. `result` is aligned for the result and gets exactly its bytes, or is NULL. It never
 * blocks, allocates or changes errno, and exceptions and longjmp pass through. */
void thunkit_call(const thunkit_caller *caller, thunkit_function function, void *result, void *const *arguments);

/* The same, which zeroes errno before the call and returns what it is afterwards. On Windows, here
 * and below, errno means GetLastError. */
int thunkit_call_errno(const thunkit_caller *caller, thunkit_function function, void *result,
                       void *const *arguments);

/* Dynamic values */

typedef enum thunkit_value_kind {
  THUNKIT_VALUE_VOID,
  THUNKIT_VALUE_INT,     /* for any integer or float that holds it */
  THUNKIT_VALUE_UINT,    /* likewise */
  THUNKIT_VALUE_FLOAT,   /* for any float that holds it, after rounding */
  THUNKIT_VALUE_POINTER, /* for any pointer, strings included */
  THUNKIT_VALUE_LIST,    /* the elements or the fields, in order */
  THUNKIT_VALUE_BYTES    /* exactly the bytes of a value of any type */
} thunkit_value_kind;

typedef struct thunkit_value {
  thunkit_value_kind kind;
  size_t length; /* of a list, or of bytes */
  union {
    int64_t integer;
    uint64_t natural;
    double real;
    void *pointer;
    const struct thunkit_value *list;
    const void *bytes;
  } as;
} thunkit_value;

/* Calls with values that are checked first: a wrong count, type or range is an error. A variadic function
 * takes further values, each as an int, a long long, a double or a pointer. `result` is as for
 * thunkit_call. If `error_number` is not NULL, errno is zeroed before the call and stored there after it. */
bool thunkit_call_checked(const thunkit_caller *caller, thunkit_function function, void *result,
                          const thunkit_value *arguments, size_t count, int *error_number);

/* Stores a value as a type. */
bool thunkit_value_write(const thunkit_value *value, const thunkit_type *type, void *to);

/* Reads a value of a type. What no other kind holds exactly comes back as bytes that point into `from`. */
bool thunkit_value_read(const thunkit_type *type, const void *from, thunkit_value *value);

/* The same for a field, which may be a bit-field, of the struct or union at `record`. */
bool thunkit_value_write_field(const thunkit_value *value, const thunkit_type *type, const char *field, void *record);
bool thunkit_value_read_field(const thunkit_type *type, const char *field, const void *record, thunkit_value *value);

/* Callbacks */

/* `arguments` points to each value, and the handler stores exactly the result's bytes at `result`. For a
 * variadic signature one more pointer follows, to a va_list. The handler may throw, longjmp, or free its
 * own callback. */
typedef void thunkit_handler(const thunkit_signature *signature, void *result, void **arguments, void *data);

thunkit_callback *thunkit_callback_new(const thunkit_signature *signature, thunkit_handler *handler, void *data);

/* The function pointer. It is valid until the callback is freed. */
thunkit_function thunkit_callback_function(const thunkit_callback *callback);
bool thunkit_callback_compile(const thunkit_callback *callback);
void thunkit_callback_free(thunkit_callback *callback);

/* va_arg for a type that is known only at run time. `list` points to a va_list of the signature's
 * convention. C passes a float as a double, and a smaller integer as an int. */
bool thunkit_va_arg(const thunkit_signature *signature, void *list, const thunkit_type *type, void *to);

/* A handler that may end by naming a tail call, in place of storing a result. */
typedef void thunkit_tail_handler(const thunkit_signature *signature, void *result, void **arguments, void *data,
                                  thunkit_tail *tail);

thunkit_callback *thunkit_callback_with_tail_calls(const thunkit_signature *signature, thunkit_tail_handler *handler,
                                                   void *data);

/* Names the function to jump to once the handler has returned. It has the callback's convention and result
 * type, and returns straight to the callback's caller. The values are copied now, but must not lead into the
 * handler's frame or to the arguments of the chain so far. A later call replaces an earlier one. It allocates if
 * the values take more than 1 KiB of stack. */
bool thunkit_tail_call(thunkit_tail *tail, const thunkit_caller *caller, thunkit_function function,
                       void *const *arguments);

/* Closures: plain function pointers that carry a context. None needs new code or an executable stack. */

/* Where a function takes its context, a void *, among its parameters. */
typedef enum thunkit_position { THUNKIT_CONTEXT_FIRST, THUNKIT_CONTEXT_LAST } thunkit_position;

/* A function of `signature` that calls `function` with its own arguments and `context`. The signature
 * leaves the context out, and is not variadic. `function` may free the closure. */
thunkit_closure *thunkit_bind(const thunkit_signature *signature, thunkit_function function, void *context,
                              thunkit_position position);

/* The function pointer. It is valid until the closure is freed. */
thunkit_function thunkit_closure_function(const thunkit_closure *closure);
void thunkit_closure_free(thunkit_closure *closure);

/* A wide pointer: code that gets its environment in the static chain register. It owns nothing. A plain
 * function is one with a NULL environment. On i686 any other is cdecl or stdcall.
 * In Rust it is thunkit::closure::Wide. */
typedef struct thunkit_wide {
  thunkit_function code;
  void *environment;
} thunkit_wide;

/* A wide pointer to a GCC nested function, valid until its parent returns. gcc still writes a trampoline on
 * the stack, but this only reads it, so link with -z noexecstack. */
#if defined __i386__ && !defined __clang__ && !defined __cplusplus && __GNUC__ >= 9
#define THUNKIT_WIDE(function)                                                                            \
  __extension__({                                                                                         \
    _Static_assert(!__builtin_has_attribute(function, regparm) && !__builtin_has_attribute(function, fastcall) && \
                       !__builtin_has_attribute(function, thiscall),                                      \
                   "a wide pointer's function must be cdecl or stdcall");                                 \
    thunkit_wide_from_nested((thunkit_function)(function));                                               \
  })
#else
#define THUNKIT_WIDE(function) thunkit_wide_from_nested((thunkit_function)(function))
#endif
thunkit_wide thunkit_wide_from_nested(thunkit_function function);

/* Calls a wide pointer, as in THUNKIT_WIDE_CALL(int (*)(int, int), wide, (1, 2)). g++ and MSVC cannot,
 * nor can clang from version 21 on AArch64, whose static chain is not gcc's. */
#if defined __clang__ ? !defined __aarch64__ || __clang_major__ < 21 : defined __GNUC__ && !defined __cplusplus
#define THUNKIT_WIDE_CALL(type, wide, arguments)                                          \
  __extension__({                                                                         \
    thunkit_wide thunkit_called = (wide);                                                 \
    __builtin_call_with_static_chain(((type)thunkit_called.code)arguments, thunkit_called.environment); \
  })
#endif

/* A plain function pointer that calls a wide one, of any signature. */
thunkit_closure *thunkit_wide_narrow(thunkit_wide wide);

/* A function that takes the address of any wide pointer of `signature` as its context, and calls that. It
 * is for interfaces such as qsort_r, and for C++. */
thunkit_closure *thunkit_wide_split(const thunkit_signature *signature, thunkit_position position);

/* The engine */

/* Signatures that are passed alike count as one. */
typedef struct thunkit_counters {
  uint64_t seen;     /* in the plan table */
  uint64_t compiled; /* that have compiled code */
  uint64_t refused;  /* that were due to be compiled when the system refused, or the engine was frozen */
} thunkit_counters;

thunkit_counters thunkit_read_counters(void);

/* Makes sure that so many more callbacks can be made without a system call. */
bool thunkit_reserve_slots(size_t count);

/* The same for thunks of any kind. It reserves that many of each kind of slot, of which there are up to 21. */
bool thunkit_reserve_closure_slots(size_t count);

/* Stops the engine from making system calls, for good. Making objects still uses malloc. */
void thunkit_freeze(void);

const char *thunkit_version(void);

#include "thunkit_adapt.h"
#include "thunkit_lazy.h"
#include "thunkit_object.h"
#include "thunkit_link.h"
#include "thunkit_remote.h"

#ifdef __cplusplus
}
#endif

#endif
