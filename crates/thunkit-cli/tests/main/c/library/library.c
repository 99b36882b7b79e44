/* thunkit.h, as the author of a language runtime uses it. */
#include "../check.h"

#include <malloc.h>
#include <stdarg.h>
#include <thunkit.h>

#define INT(n) {THUNKIT_VALUE_INT, 0, {.integer = n}}
#define REAL(x) {THUNKIT_VALUE_FLOAT, 0, {.real = x}}
#define POINTER(p) {THUNKIT_VALUE_POINTER, 0, {.pointer = p}}
#define VALUES(...) (thunkit_value[]){__VA_ARGS__}, sizeof((thunkit_value[]){__VA_ARGS__}) / sizeof(thunkit_value)
#define FAILS(call, code, words) CHECK(!(call) && thunkit_error_code() == THUNKIT_ERROR_##code && strstr(thunkit_error_message(), words))

static bool is(thunkit_name name, const char *text) { return name.length == strlen(text) && !memcmp(name.start, text, name.length); }

static thunkit_caller *caller_of(const char *text) {
  thunkit_signature *signature = thunkit_signature_parse(text);
  thunkit_caller *caller = thunkit_caller_new(signature);
  thunkit_signature_free(signature);
  CHECK(caller);
  return caller;
}

TEST(from_a_prototype_to_a_result) {
  thunkit_library *library = thunkit_library_open("m");
  thunkit_signature *signature = thunkit_signature_parse("double hypot(double x, double y);");
  thunkit_function hypot = thunkit_library_function(library, signature);
  thunkit_caller *caller = thunkit_caller_new(signature);
  CHECK(hypot && caller && thunkit_library_symbol(library, "hypot") == (void *)hypot && thunkit_error_code() == THUNKIT_OK);
  double x = 3, y = 4, result;
  HOT thunkit_call(caller, hypot, &result, (void *[]){&x, &y}), CHECK(result == 5);
  CHECK(thunkit_call_checked(caller, hypot, &result, VALUES(INT(5), REAL(12)), NULL) && result == 13);
  thunkit_caller_free(caller), thunkit_signature_free(signature), thunkit_library_close(library);
  CHECK(strchr(thunkit_version(), '.'));
}

TEST(errors_are_readable_and_survive_a_chain) {
  FAILS(thunkit_caller_new(NULL), ARGUMENT, "`signature` is NULL");
  FAILS(thunkit_caller_new(thunkit_signature_parse("dobule f(void)")), PARSE, "did you mean `double`?");
  FAILS(thunkit_library_symbol(thunkit_library_open("no-such"), "f"), LIBRARY, "no-such");
  FAILS(thunkit_caller_new(NULL), ARGUMENT, "`signature` is NULL");
  FAILS(thunkit_library_symbol(thunkit_library_open("c"), "strlne"), SYMBOL, "`strlen`");
  FAILS(thunkit_type_array(thunkit_type_parse("void"), 2), TYPE, "no array of `void`");
  FAILS(thunkit_declarations_new("pdp11"), TYPE, "unknown target");
  FAILS(thunkit_declarations_add_header(thunkit_declarations_new(NULL), "no_such.h", NULL), HEADER, "no_such.h");
  FAILS(thunkit_signature_new("pascal", thunkit_type_parse("int"), NULL, 0, false), TYPE, "unknown convention");
  FAILS(thunkit_signature_new(NULL, thunkit_type_parse("int"), NULL, 2, false), ARGUMENT, "count is 2");

  thunkit_caller *caller = caller_of("void abort(char c)");
  thunkit_value cycle = {THUNKIT_VALUE_LIST, 1, {.list = &cycle}};
  FAILS(thunkit_call_checked(caller, abort, NULL, NULL, 0, NULL), COUNT, "takes 1 argument");
  FAILS(thunkit_call_checked(caller, abort, NULL, VALUES(INT(300)), NULL), VALUE, "300 does not fit in `char`");
  FAILS(thunkit_call_checked(caller, abort, NULL, VALUES({99, 0, {0}}), NULL), ARGUMENT, "99");
  FAILS(thunkit_call_checked(caller, abort, NULL, &cycle, 1, NULL), ARGUMENT, "nested");
  CHECK(thunkit_type_size(NULL) == 0 && thunkit_signature_count(NULL) == 0 && !thunkit_callback_function(NULL));
}

struct __attribute__((packed, aligned(4))) built { char tag; int mode : 5; double pair[2]; };
static double weigh(struct built value) { return value.tag + value.mode + value.pair[1]; }

TEST(types_are_built_and_asked_about) {
  thunkit_type *character = thunkit_type_parse("char"), *integer = thunkit_type_parse("int"), *real = thunkit_type_parse("double");
  thunkit_type *pair = thunkit_type_array(real, 2);
  thunkit_member members[] = {{.name = "tag", .type = character}, {.name = "mode", .type = integer, .is_bit_field = true, .bit_width = 5}, {.name = "pair", .type = pair}};
  thunkit_type *built = thunkit_type_record(&(thunkit_record){.members = members, .count = 3, .is_packed = true, .alignment = 4});
  thunkit_type_free(character), thunkit_type_free(pair);
  CHECK(thunkit_type_size(built) == sizeof(struct built) && thunkit_type_alignment(built) == 4);
  CHECK(thunkit_type_kind(built) == THUNKIT_STRUCT && thunkit_type_length(built) == 3);

  thunkit_field field;
  CHECK(thunkit_type_field(built, 1, &field) && is(field.name, "mode") && field.offset == 1 && field.bit_width == 5);
  CHECK(thunkit_type_find_field(built, "pair", &field) && field.offset == offsetof(struct built, pair));
  CHECK(thunkit_type_length(field.type) == 2 && thunkit_type_kind(thunkit_type_element(field.type)) == THUNKIT_FLOAT);
  FAILS(thunkit_type_field(built, 3, &field), ARGUMENT, "no field 3");

  char text[12];
  CHECK(thunkit_type_print(thunkit_type_pointer(thunkit_type_copy(field.type)), text, sizeof text) == 13 && !strcmp(text, "double (*)["));
  CHECK(thunkit_type_size(thunkit_type_vector(real, 4)) == 32 && thunkit_type_kind(thunkit_type_complex(real)) == THUNKIT_COMPLEX);

  struct built value;
  thunkit_value read, halves[] = {REAL(0), REAL(0.5)}, fields[] = {INT(1), INT(-16), {THUNKIT_VALUE_LIST, 2, {.list = halves}}};
  thunkit_value list = {THUNKIT_VALUE_LIST, 3, {.list = fields}};
  CHECK(thunkit_value_write(&list, built, &value) && weigh(value) == -14.5);
  CHECK(thunkit_value_write_field(&(thunkit_value)INT(15), built, "mode", &value) && value.mode == 15);
  FAILS(thunkit_value_write_field(&(thunkit_value)INT(16), built, "mode", &value), VALUE, "5 bits");
  CHECK(thunkit_value_read_field(built, "mode", &value, &read) && read.kind == THUNKIT_VALUE_INT && read.as.integer == 15);

  thunkit_signature *signature = thunkit_signature_new(NULL, real, (const thunkit_type *[]){built}, 1, false);
  double result;
  CHECK(thunkit_call_checked(thunkit_caller_new(signature), (thunkit_function)weigh, &result, &list, 1, NULL) && result == -14.5);
}

TEST(signatures_come_from_headers) {
  thunkit_declarations *declared = thunkit_declarations_new(NULL);
  CHECK(thunkit_declarations_add(declared, "int first(const char *text, wchar_t *wide); struct node { struct node *next; int value; };"));
  CHECK(thunkit_declarations_add_header(declared, "stdio.h", (const char *[]){"-D_FILE_OFFSET_BITS=64", "-I.", NULL}));
  CHECK(is(thunkit_declarations_function_name(declared, 0), "first") && !thunkit_declarations_function_name(declared, 99999).length);
  const thunkit_type *letter = thunkit_type_element(thunkit_signature_parameter(thunkit_declarations_signature(declared, "first"), 0));
  CHECK(thunkit_type_is_const(letter) && thunkit_type_character(letter) == THUNKIT_PLAIN_CHARACTER);
  CHECK(thunkit_type_kind(thunkit_declarations_variable(declared, "stdout")) == THUNKIT_POINTER);
  thunkit_field field;
  CHECK(thunkit_type_find_field(thunkit_declarations_type(declared, "struct node"), "next", &field));
  FAILS(thunkit_type_find_field(thunkit_type_element(field.type), "value", &field), ARGUMENT, "incomplete");
  CHECK(thunkit_type_find_field(thunkit_type_element(thunkit_declarations_complete(declared, field.type)), "value", &field));
  FAILS(thunkit_callback_new(thunkit_type_signature(field.type), NULL, NULL), ARGUMENT, "`int` is not a function");

  thunkit_signature *seek = thunkit_declarations_signature(declared, "fseeko");
  CHECK(is(thunkit_signature_symbol(seek), "fseeko64") && thunkit_signature_count(seek) == 3 && !thunkit_signature_is_variadic(seek));
  CHECK(is(thunkit_signature_parameter_name(seek, 1), "__off") && thunkit_type_size(thunkit_signature_parameter(seek, 1)) == 8);
  CHECK(thunkit_type_kind(thunkit_signature_result(seek)) == THUNKIT_SIGNED && !thunkit_signature_parameter(seek, 3));

  int64_t constant;
  char text[64];
  CHECK(thunkit_declarations_add(declared, "enum { SIZE = sizeof(FILE) }; typedef int (*reader)(FILE *);"));
  CHECK(thunkit_declarations_constant(declared, "SIZE", &constant) && constant == sizeof(FILE));
  CHECK(thunkit_declarations_constant(declared, "EOF", &constant) && constant == EOF);
  thunkit_signature_print(thunkit_type_signature(thunkit_declarations_type(declared, "reader")), text, sizeof text);
  CHECK(!strcmp(text, "int (FILE *)"));
  thunkit_declarations_free(declared);
}

TEST(errno_is_captured_and_variadic_values_are_typed) {
  int descriptor = -1, number = 0;
  thunkit_caller *closer = caller_of("int close(int)");
  CHECK(thunkit_call_errno(closer, (thunkit_function)close, NULL, (void *[]){&descriptor}) == EBADF);
  CHECK(thunkit_call_checked(closer, (thunkit_function)close, NULL, VALUES(INT(-1)), &number) && number == EBADF);
  char text[32];
  CHECK(thunkit_call_checked(caller_of("int sprintf(char *, const char *, ...)"), (thunkit_function)sprintf, NULL,
                             VALUES(POINTER(text), POINTER("%d %.1f"), INT(3), REAL(0.5)), &number));
  CHECK(!strcmp(text, "3 0.5") && number == 0);
}

static void log_handler(const thunkit_signature *signature, void *result, void **arguments, void *text) {
  (void)result;
  va_list *list = arguments[thunkit_signature_count(signature)];
  CHECK(va_arg(*list, long double) == 1.5L);
  vsprintf(text, *(const char **)arguments[1], *list);
}

TEST(a_variadic_handler_gets_a_real_va_list) {
  char text[64];
  thunkit_callback *callback = thunkit_callback_new(thunkit_signature_parse("void log(void *, const char *format, ...)"), log_handler, text);
  HOT {
    ((void (*)(void *, const char *, ...))thunkit_callback_function(callback))(NULL, "%g %d %d %d %d %s", 1.5L, 2.5, 1, 2, 3, 4, "five");
    CHECK(!strcmp(text, "2.5 1 2 3 4 five"));
  }
}

static void once_handler(const thunkit_signature *signature, void *result, void **arguments, void *own) {
  (void)signature;
  thunkit_callback_free(*(thunkit_callback **)own);
  *(short *)result = *(short *)arguments[0] + 1;
}

TEST(callbacks_free_themselves_and_nothing_leaks) {
  size_t heap = 0;
  for (int i = 0; i < 3000; i++) {
    if (i == 1000) heap = mallinfo2().uordblks;
    thunkit_signature *signature = thunkit_signature_parse("typedef struct { short *p; } s; short f(short, s *)");
    thunkit_callback *callback = thunkit_callback_new(signature, once_handler, &callback);
    thunkit_caller_free(thunkit_caller_new(signature)), thunkit_signature_free(signature);
    CHECK(((short (*)(short, void *))thunkit_callback_function(callback))(i, NULL) == i + 1);
  }
  CHECK(mallinfo2().uordblks <= heap + 4096);
}

static void add_handler(const thunkit_signature *signature, void *result, void **arguments, void *data) {
  (void)signature, (void)data;
  *(long *)result = *(long *)arguments[0] + 1;
}

static void work_in_a_strict_sandbox(void) {
  static thunkit_callback *callbacks[3000];
  thunkit_signature *known = thunkit_signature_parse("long f(long)");
  thunkit_caller *caller = thunkit_caller_new(known);
  bool is_compiled = thunkit_caller_compile(caller);
  CHECK(is_compiled == (strcmp(getenv("THUNKIT_JIT"), "off") && !is_hardened) && thunkit_read_counters().compiled == is_compiled);
  CHECK(thunkit_reserve_slots(3000));
  /* The C library's allocator must not ask for memory either. */
  mallopt(M_TRIM_THRESHOLD, 1 << 30), mallopt(M_MMAP_MAX, 0);
  void *volatile room = malloc(8 << 20);
  free(room);
  thunkit_freeze();
  forbid_all_but_leaving();

  thunkit_caller *late = caller_of("long f(long, float)");
  for (long i = 0, result; i < 3000; i++) {
    CHECK((callbacks[i] = thunkit_callback_new(known, add_handler, NULL)));
    thunkit_call(i % 2 ? caller : late, thunkit_callback_function(callbacks[i]), &result, (void *[]){&i, &i});
    CHECK(result == i + 1 && thunkit_callback_compile(callbacks[i]) == is_compiled);
  }
  while (thunkit_callback_new(known, add_handler, NULL)) continue;
  CHECK(thunkit_error_code() == THUNKIT_ERROR_EXHAUSTED);
}

TEST(a_frozen_engine_makes_no_system_call) {
  char errors[256];
  int status = in_child(work_in_a_strict_sandbox, errors);
  fputs(errors, stderr);
  CHECK(status == 0);
}
