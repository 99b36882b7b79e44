// Work that takes memory by the size of a value, a buffer, a text or a state. Running out of it is an error.
#include "faults.h"

namespace {

constexpr size_t SIZE = 2 << 20;
char bytes[2 * SIZE];

struct Big {
  char bytes[SIZE];
};
#define BIG "typedef struct { char bytes[2 << 20]; } big;"

long last_byte(Big big) { return big.bytes[SIZE - 1]; }

void large_text(Trial) {
  static char text[2 * SIZE];
  memset(text, ';', sizeof text / 8), memset(text + sizeof text / 8, ' ', SIZE);
  strcpy(text + sizeof text / 8 + SIZE, "int f(void)");
  Parsed signature(text);
}

void large_checked_call(Trial) {
  bytes[SIZE - 1] = 9;
  thunkit_value value = {THUNKIT_VALUE_BYTES, SIZE, {(int64_t)bytes}};
  long result;
  need(thunkit_call_checked(Caller(Parsed(BIG "long f(big)")), FUNCTION(last_byte), &result, &value, 1, NULL));
  CHECK(result == 9);
}

void large_list(Trial) {
  static thunkit_value items[100000];
  for (auto &item : items) item = {THUNKIT_VALUE_INT, 0, {7}};
  thunkit_value list = {THUNKIT_VALUE_LIST, 100000, {(int64_t)items}};
  need(thunkit_value_write(&list, Own{thunkit_type_parse("char[100000]"), thunkit_type_free}, bytes));
  CHECK(bytes[99999] == 7);
}

void large_tail_call(Trial) {
  auto handle = [](auto, void *result, void **, void *caller, thunkit_tail *tail) {
    if (!thunkit_tail_call(tail, (thunkit_caller *)caller, FUNCTION(last_byte), Arguments(bytes))) *(long *)result = 0;
  };
  bytes[SIZE - 1] = 9;
  Caller caller{Parsed(BIG "long f(big)")};
  Own callback{thunkit_callback_new_with_tail_calls(Parsed("long f(void)"), handle, caller), thunkit_callback_free};
  CHECK(need(((Getter *)thunkit_callback_function(callback))()) == 9);
}

void large_delayed_value(Trial) {
  Own value{thunkit_by_need(SIZE, [](void *, void *) { return true; }, NULL, NULL), thunkit_delayed_free};
  CHECK(((char *)need(thunkit_force(value)))[SIZE - 1] == 0);
}

void large_object(Trial) {
  Own all{thunkit_declarations_new(NULL), thunkit_declarations_free};
  need(thunkit_declarations_add_classes(all, "struct A { virtual ~A(); char bytes[2 << 20]; };", NULL));
  Own definition{thunkit_definition_new(Own{thunkit_declarations_class(all, "A"), thunkit_class_free}, NULL, 0, NULL, NULL),
                 thunkit_definition_free};
  thunkit_object_free(definition, need(thunkit_object_new(definition)));
}

void large_closure(Trial) {
  void *code;
  Own closure{ffi_closure_alloc(SIZE, &code), ffi_closure_free};
}

void large_module_state(Trial) {
  Own module{open_module("hooked1.so"), thunkit_module_unload};
  auto next = (Getter *)thunkit_module_function(module, "next");
  next(), ((void (*)(size_t))thunkit_module_function(module, "pad"))(SIZE);
  bool is_reloaded = thunkit_module_reload(module, 1);
  CHECK(next() == 2);
  need(is_reloaded);
}

void large_overlay_state(Trial) {
  Own overlays{open_overlays(""), thunkit_overlays_free};
  auto call = [&](const char *name) { return ((Getter *)thunkit_overlays_function(overlays, name))(); };
  call("a_next"), ((void (*)(size_t))thunkit_overlays_function(overlays, "a_pad"))(SIZE);
  CHECK(call("b_next") == 1 && call("a_next") == 2);
}

// A struct with a pointer is converted on its way, and is not just copied.
void large_remote_buffer(Trial) {
  Own libc{thunkit_remote_open("c", NULL), thunkit_remote_free};
  Own find{thunkit_remote_function_parse(libc, "struct s { void *p; }; size_t strnlen([in, out] struct s all[n], size_t n)"),
           thunkit_remote_function_free};
  static void *pointers[SIZE / 8];
  void *all = pointers;
  size_t count = SIZE / 8, length = 1;
  need(thunkit_remote_call(find, &length, Arguments(all, count)));
  CHECK(length == 0);
}

void large_remote_string(Trial) {
  Own libc{thunkit_remote_open("c", NULL), thunkit_remote_free};
  Own copy{thunkit_remote_function_parse(libc, "char *strdup(const char *)"), thunkit_remote_function_free};
  char *text = (char *)memset(bytes, 'x', SIZE / 2), *handle;
  need(thunkit_remote_call(copy, &handle, Arguments(text)));
  CHECK(strlen(thunkit_remote_text()) == SIZE / 2);
}

void large_remote_callback(Trial) {
  Own libc{thunkit_remote_open("c", NULL), thunkit_remote_free};
  Own search{thunkit_remote_function_parse(libc, "void *bsearch(const char key[1 << 20], const char all[1 << 20], size_t, size_t,"
                                                 "int (*)(char key[1 << 20], void *))"),
             thunkit_remote_function_free};
  int (*compare)(char *, void *) = [](char *key, void *) { return key[0] = 1, 0; };
  char *all = bytes, *found;
  size_t one = 1;
  need(thunkit_remote_call(search, &found, Arguments(all, all, one, one, compare)));
  CHECK(found == bytes);
}

}  // namespace

#define FAIL(work) fail_each_large_allocation(#work, work)

TEST(each_large_allocation_fails) {
  FAIL(large_text), FAIL(large_checked_call), FAIL(large_list), FAIL(large_tail_call);
  FAIL(large_delayed_value), FAIL(large_object), FAIL(large_closure), FAIL(large_module_state), FAIL(large_overlay_state);
  FAIL(large_remote_buffer), FAIL(large_remote_string), FAIL(large_remote_callback);
}
