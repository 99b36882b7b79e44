/* What a generated file of cases and the driver know of each other. */
#include <float.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __i386__
/* There __alignof__ is not what a struct gives a member. */
#define ALIGNMENT(type) __builtin_choose_expr(__alignof__(type) == 8, _Alignof(type), __alignof__(type))
#else
#define ALIGNMENT __alignof__
#endif

#if defined __linux__ && !defined __i386__
#include <ffi.h>
#define FFI_TYPE(name) FFI_TYPE_##name
#else
/* There is no drop-in here, so nothing reads the descriptions. */
typedef struct { size_t size, alignment, type; void *elements; } ffi_type;
#define FFI_TYPE(name) 0
#endif

struct type {
  const char *name;
  size_t size, align;
  bool is_integer, is_signed;
  void (*mask)(void *); /* sets the bits that are not padding */
  ffi_type *ffi;
};

struct test {
  const char *prototype;
  bool is_microsoft;
  unsigned named; /* arguments before the "...", or 0 if there is none */
  unsigned count;
  const struct type *result, **arguments;
  void (*callee)(void);
  void (*caller)(void (*function)(void), void *result, void **arguments);
};

/* A callee shows the driver each argument, and asks it for the result. */
void see(unsigned position, const void *value);
void see_integer(unsigned position, long long value);
void *answer(void);

/* Gives a function that passes a va_list on to `reader`. */
void *relay(void *reader);

/* The layouts, as the compiler has them. `value` is zero but for the bit-field's bits. */
const char *see_type(const char *name, size_t size, size_t align);
void see_field(const char *type, const char *field, size_t offset);
void see_bits(const char *type, const char *field, const void *value, size_t size);
#define SHOW_TYPE(type) see_type(#type, sizeof v, ALIGNMENT(type))
#define FIELD(field) see_field(name, #field, offsetof(__typeof__(v), field))
#define BITS(field) __builtin_memset(&v, 0, sizeof v), v.field = -1, see_bits(name, #field, &v, sizeof v)

void fill(void *bytes, size_t count);

#define LONG_DOUBLE_BYTES (LDBL_MANT_DIG == 64 ? 10 : sizeof(long double))
#define MASK_FIELD(field, mask, count) \
  for (int i = 0; i < count; i++) mask((char *)v + offsetof(__typeof__(*v), field) + i * (sizeof v->field / count))

/* On Windows only an adapter has this convention, so declarations that thunkit reads leave it out. */
#define SYSTEM_V __attribute__((sysv_abi))

#define START(last) va_list list; va_start(list, last)
#define READER(name) void name(va_list list)
#define NEXT(type) va_arg(list, type)

/* In an ms_abi function, gcc's va_arg forgets that other sizes are passed by address. */
#define MS_START(last) __builtin_ms_va_list list; __builtin_ms_va_start(list, last)
#define MS_READER(name) __attribute__((ms_abi)) void name(__builtin_ms_va_list list)
#define MS_NEXT(type)                                                                                \
  __builtin_choose_expr(sizeof(type) == 1 || sizeof(type) == 2 || sizeof(type) == 4 || sizeof(type) == 8, \
                        __builtin_va_arg(list, type), *__builtin_va_arg(list, type *))

/* On i386 a float or a double comes back on the x87 stack, which turns a signalling NaN into a quiet one. */
#ifdef __i386__
#define QUIETEN(type, bytes) ((type)->size == 4 ? (bytes)[2] |= 0x40 : (type)->size == 8 ? (bytes)[6] |= 8 : 0)
#else
#define QUIETEN(type, bytes)
#endif
