/* C++ objects. This is a part of thunkit.h; include that.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

typedef struct thunkit_class thunkit_class;
typedef struct thunkit_definition thunkit_definition;
typedef struct thunkit_virtual thunkit_virtual;
typedef struct thunkit_method_caller thunkit_method_caller;

/* Classes: where bases and fields are, and what the tables hold. There are no virtual bases.
 *
 * An ABI is "itanium" or "microsoft". NULL means that of the bases, or else of COM for a class with a GUID, or
 * else of the target. A base is named as "Shape", or as "Left/Node" if it occurs twice. A method is named as
 * "area", "Shape::area" or "scale(int, double) const". */

/* Reads C++ class declarations, with any C types that they need. */
bool thunkit_declarations_add_classes(thunkit_declarations *declarations, const char *text, const char *abi);
thunkit_class *thunkit_declarations_class(const thunkit_declarations *declarations, const char *name);

/* Which special members of a class are not trivial. */
typedef enum thunkit_special {
  THUNKIT_TRIVIAL,
  THUNKIT_DESTRUCTOR_OR_MOVE, /* though it can be copied as bytes */
  THUNKIT_COPY                /* or it has no copy constructor */
} thunkit_special;

/* A struct as such a class. Only methods heed it. */
thunkit_type *thunkit_type_with_special(const thunkit_type *type, thunkit_special special);

typedef struct thunkit_class_field {
  const char *name;
  const thunkit_type *type;
} thunkit_class_field;

/* A virtual method. Zero is the default for all but `signature`. */
typedef struct thunkit_class_method {
  const char *name;                   /* NULL for the signature's, and "~" for the destructor */
  const thunkit_signature *signature; /* without `this`; the destructor needs none */
  bool is_const;
  const thunkit_class *returns; /* what a covariant result points to, unless that is this class */
} thunkit_class_method;

/* Zero is the default for all but `name`. */
typedef struct thunkit_class_description {
  const char *name; /* such as "gfx::Shape" */
  const thunkit_class *const *bases;
  size_t base_count;
  const thunkit_class_field *fields;
  size_t field_count;
  const thunkit_class_method *methods;
  size_t method_count;
  const char *abi;
  const char *guid;         /* of a COM interface */
  const char *mangled_name; /* for a template */
  thunkit_special special;
  bool is_struct;   /* Microsoft's type information tells it from a class */
  bool is_beyond_c; /* it has a constructor or a private field, so a derived class may use its padding */
} thunkit_class_description;

thunkit_class *thunkit_class_new(const thunkit_class_description *description);

/* COM's IUnknown. */
thunkit_class *thunkit_class_unknown(void);

/* Its size and alignment, and its type as a field, a parameter or a result. */
const thunkit_type *thunkit_class_type(const thunkit_class *class_);

/* A static cast adds or subtracts the offset of a base. */
bool thunkit_class_base_offset(const thunkit_class *class_, const char *base, size_t *offset);
bool thunkit_class_field_offset(const thunkit_class *class_, const char *field, size_t *offset);
void thunkit_class_free(thunkit_class *class_);

/* Definitions: a class with a function for each method, and real type information. */

typedef enum thunkit_body_form {
  THUNKIT_FOR_WHOLE, /* as below */
  THUNKIT_FOR_BASE,  /* its first parameter is the base that declares it, so a call through that needs no thunk */
  THUNKIT_INHERITED  /* it is a base's own, as a C++ compiler made it */
} thunkit_body_form;

/* A method has a function, or else a handler as a callback does. Its first parameter is the whole object,
 * through whichever base it is called. A class that is not trivial comes as a pointer. If that is the result,
 * the second parameter is the address to construct it at, and is what the function returns. */
typedef struct thunkit_body {
  const char *method; /* without a base, it means that method of every base */
  thunkit_function function;
  thunkit_handler *handler;
  void *data;
  thunkit_body_form form; /* of a function */
} thunkit_body;

typedef void thunkit_destructor(void *object, void *data);

/* Every method needs a body, but for those of IUnknown. `destructor` may be NULL, and runs once for each object. */
thunkit_definition *thunkit_definition_new(const thunkit_class *class_, const thunkit_body *bodies, size_t count,
                                           thunkit_destructor *destructor, void *data);

/* The bytes that an object needs: the class's and, for COM, a reference count. */
size_t thunkit_definition_size(const thunkit_definition *definition);

/* The other classic form of a table, with no adjustor thunks: its caller passes `base + adjustment` as `this`. */
typedef struct thunkit_offset_entry {
  thunkit_function function;
  ptrdiff_t adjustment;
} thunkit_offset_entry;

/* That of a base, in the order of its own table. `count` may be NULL. */
const thunkit_offset_entry *thunkit_definition_offset_table(const thunkit_definition *definition, const char *base,
                                                            size_t *count);

/* Its objects keep it alive. Free it later if a method may delete the last one, or C++ may keep a type_info. */
void thunkit_definition_free(thunkit_definition *definition);

/* A whole object with its fields zeroed. It ends by `delete` through a virtual destructor, by its last Release,
 * or by thunkit_object_free. */
void *thunkit_object_new(const thunkit_definition *definition);
void thunkit_object_free(const thunkit_definition *definition, void *object);

/* The same in your own memory, which nothing may delete. */
bool thunkit_object_construct(const thunkit_definition *definition, void *memory);
void thunkit_object_destroy(const thunkit_definition *definition, void *object);

/* Any object, whoever made it. `object` points to that class within it. */

/* `delete`. It fails if the class has no virtual destructor. */
bool thunkit_object_delete(const thunkit_class *class_, void *object);

/* `dynamic_cast`, to the whole object if `to` is NULL. It stores NULL if the object has no `to`, or several. In
 * Microsoft's ABI the object must have type information. */
bool thunkit_object_cast(void *object, const thunkit_class *from, const thunkit_class *to, void **result);

/* The mangled name of the whole object's class. */
const char *thunkit_object_type_name(void *object, const thunkit_class *class_);

/* Calls. `result` and `arguments` are as for thunkit_call, without `this`, but a struct result needs a place. A
 * class that is not trivial is not copied: its argument is the temporary that the method gets, which the method
 * destroys in Microsoft's ABI and you do otherwise. Exceptions pass through. */

thunkit_virtual *thunkit_virtual_new(const thunkit_class *class_, const char *method);
void thunkit_virtual_call(const thunkit_virtual *method, void *object, void *result, void *const *arguments);
void thunkit_virtual_free(thunkit_virtual *method);

/* A pointer to a member function. */
typedef struct thunkit_member_pointer {
  thunkit_function function; /* NULL if it is virtual */
  size_t entry;              /* then, its index in the table */
  ptrdiff_t adjustment;      /* from the object to `this` */
} thunkit_member_pointer;

const thunkit_member_pointer *thunkit_virtual_member_pointer(const thunkit_virtual *method);
const thunkit_method_caller *thunkit_virtual_caller(const thunkit_virtual *method);

/* From and to a C++ `R (Class::*)(...)` of so many bytes. What is written is good while `method` lives. */
bool thunkit_member_pointer_read(const thunkit_class *class_, const void *from, size_t size,
                                 thunkit_member_pointer *pointer);
bool thunkit_virtual_write_pointer(const thunkit_virtual *method, void *to, size_t size);

/* Calls any member function of a signature, which does not have `this`. */
thunkit_method_caller *thunkit_method_caller_new(const thunkit_signature *signature, const char *abi);
void thunkit_member_call(const thunkit_method_caller *caller, const thunkit_member_pointer *pointer, void *object,
                         void *result, void *const *arguments);
void thunkit_method_caller_free(thunkit_method_caller *caller);
