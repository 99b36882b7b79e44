// Each documented limit from both sides, under a cap on memory and on processor time.
#include <pthread.h>
#include <sys/resource.h>
#include <time.h>

#include "heap.h"
#include "kinds.h"

namespace {

void cap(rlim_t mebibytes) {
  rlimit memory = {mebibytes << 20, mebibytes << 20}, seconds = {30, 30};
  CHECK(setrlimit(RLIMIT_AS, &memory) == 0 && setrlimit(RLIMIT_CPU, &seconds) == 0);
}

struct Text {
  char *start;
  size_t length;
  FILE *file = open_memstream(&start, &length);
  ~Text() { fclose(file), free(start); }
  Text &add(const char *part) { return fputs(part, file), *this; }

  // The format may use `%1$ld` for a number from 1 to `count`, and then `%2$ld` for the one before it.
  Text &repeat(long count, const char *format) {
    for (long number = 1; number <= count; number++) fprintf(file, format, number, number - 1);
    return *this;
  }

  operator const char *() { return fflush(file), start; }
};

bool reads(const char *text) {
  return thunkit_declarations_add(Own{thunkit_declarations_new(NULL), thunkit_declarations_free}, text);
}

bool reads_classes(const char *text) {
  return thunkit_declarations_add_classes(Own{thunkit_declarations_new(NULL), thunkit_declarations_free}, text, NULL);
}

template <class Attempt> void check_limit(int line, long most, const char *refusal, Attempt attempt) {
  auto outcome = [&](long size) {
    bool has_worked = false;
    return works([&] { has_worked = attempt(size); }) && has_worked;
  };
  if (!outcome(most)) failed(__FILE__, line, thunkit_error_message());
  if (outcome(most + 1)) failed(__FILE__, line, "one more is accepted");
  if (!strstr(thunkit_error_message(), refusal)) failed(__FILE__, line, thunkit_error_message());
}

// An expression of `n` that holds at `most`, and is refused with these words at one more.
#define LIMIT(most, refusal, ...) check_limit(__LINE__, most, refusal, [&](long n) -> bool { return __VA_ARGS__; })

const char *blank_text(size_t length) {
  static char *text = (char *)malloc((1 << 28) + 2);
  memset(text, ' ', length), text[length] = 0;
  return text;
}

const char *with_number(const char *format, long number) {
  static char text[300];
  return sprintf(text, format, number), text;
}

thunkit_type *record_of(long count) {
  Own byte{thunkit_type_parse("char"), thunkit_type_free};
  Own members{(thunkit_field_description *)calloc(count, sizeof(thunkit_field_description)), +[](thunkit_field_description *all) { free(all); }};
  Own names{(char *)malloc(count * 10), +[](char *all) { free(all); }};
  for (long at = 0; at < count; at++)
    sprintf(names + at * 10, "f%d", int(at)), members.made[at].name = names + at * 10, members.made[at].type = byte;
  thunkit_record record = {members, size_t(count), false, false, 0, 0};
  return thunkit_type_record(&record);
}

bool is_type(thunkit_type *type) { return thunkit_type_free(type), type; }

long first_of(long first, ...) { return first; }

bool calls_with_values(long count) {
  static thunkit_value values[65536];
  for (auto &value : values) value = {THUNKIT_VALUE_INT, 0, {7}};
  long result;
  return thunkit_call_checked(Caller(Parsed("long f(long, ...)")), FUNCTION(first_of), &result, values, count, NULL) && result == 7;
}

}  // namespace

TEST(declarations_have_their_limits) {
  cap(1024);
  LIMIT(1 << 28, "longer than 268435456 bytes", reads(blank_text(n)));
  LIMIT(100, "nested more than 100", reads(Text().add("void f(void) ").repeat(n, "{").repeat(n, "}")));
  // The operand is a level too.
  LIMIT(100, "nested more than 100", reads(Text().add("enum { A = ").repeat(n - 1, "~").add("1 };")));
  LIMIT(100, "more than 100 deep", reads(Text().add("#define M0 int\n").repeat(n - 1, "#define M%1$ld M%2$ld\n").add(with_number("M%ld f();", n - 1))));
  // Each use counts its own name too.
  LIMIT(4096, "more than 4194304 tokens", reads(Text().add("#define M ").repeat(1023, ";").add("\n").repeat(n, "M ")));
  LIMIT(128, "nested more than 128", reads(Text().add("typedef int t0;").repeat(n, "typedef t%2$ld *t%1$ld;")));
  LIMIT(1 << 20, "more than 1048576 fields", is_type(record_of(n)));
  LIMIT(24, "16777216", reads(with_number("struct s { _Alignas(1 << %ld) char c; };", n)));
  LIMIT(65535, "more than 65535", Caller(Parsed(Text().add("void f(int").repeat(n - 1, ", int").add(")"))));
  LIMIT(65535, "at most 65535", calls_with_values(n));
  // Each value counts with its alignment, and so does a result of no size.
  LIMIT((1 << 28) - 2, "268435456 bytes", Caller(Parsed(with_number("void f(struct { char c[%ld]; })", n))));
  LIMIT(5, "64 bits", reads(with_number("enum { A = 1844674407370955161%ldULL };", n)));
}

TEST(classes_have_their_limits) {
  cap(1024);
  LIMIT(255, "more than 255 bases", reads_classes(Text().add("struct C0 { int i; };").repeat(n, "struct C%1$ld : C%2$ld {};")));
  LIMIT(8192, "more than 8192", reads_classes(Text().add("struct C {").repeat(n, "virtual void f%1$ld();").add("};")));
  LIMIT(4096, "more than 4096 classes", reads_classes(Text().repeat(n, "struct C%1$ld { virtual void f(); };")));
}

TEST(the_drop_in_has_its_limit_on_bytes) {
  cap(256);
  ffi_type *elements[] = {&ffi_type_sint8, NULL}, type = {(1 << 28) - 2, 1, FFI_TYPE_STRUCT, elements}, *types = &type;
  ffi_cif cif;
  CHECK(ffi_prep_cif(&cif, FFI_DEFAULT_ABI, 1, &ffi_type_void, &types) == FFI_OK);
  type.size++;
  CHECK(ffi_prep_cif(&cif, FFI_DEFAULT_ABI, 1, &ffi_type_void, &types) == FFI_BAD_TYPEDEF);
}

namespace {

long first_word(long word) { return word; }

// A plan of six arguments, which is another one for each number.
thunkit_signature *numbered(long number) {
  char text[120];
  sprintf(text, "long f(long, int, int, int, struct { char c[%ld]; }, struct { char c[%ld]; })", 17 + number % 256, 17 + number / 256);
  return thunkit_signature_parse(text);
}

// Says whether the plan was compiled.
bool call_numbered(long number, bool compiles) {
  static char bytes[1024];
  Caller caller{Own{numbered(number), thunkit_signature_free}};
  bool is_compiled = compiles && thunkit_caller_compile(caller);
  long result;
  thunkit_call(caller, FUNCTION(first_word), &result, Arguments(number, bytes, bytes, bytes, bytes, bytes));
  CHECK(result == number);
  return is_compiled;
}

void check_kinds_in_full_engine() {
  for (const Kind &kind : KINDS) MUST_WORK(kind.use({5, 600}));
}

}  // namespace

TEST(the_engine_works_on_past_its_caps) {
  cap(512);
  // 32 MiB of leaves, at a page each.
  long number = 0;
  while (call_numbered(number, true)) CHECK(++number <= 8192);
  CHECK(number == 8192);
  check_kinds_in_full_engine();
  // 20 MiB of plans.
  for (uint64_t seen = 0; seen != thunkit_read_counters().seen; call_numbered(++number, false))
    CHECK((seen = thunkit_read_counters().seen) < 50000);
  CHECK(number > 35000);
  for (unsigned form = 10; form < 200; form++) MUST_WORK(use_numbered_signature({form, 2}));
  check_kinds_in_full_engine();
}

TEST(adapters_work_on_past_the_cap_on_fused_slots) {
  cap(256);
  static char bytes[1024];
  for (long number = 0; number < 1100; number++) {
    Own signature{numbered(number), thunkit_signature_free};
    Own recipe{thunkit_recipe_new(signature, signature), thunkit_recipe_free};
    thunkit_recipe_pass(recipe, 0, 1), thunkit_recipe_pass(recipe, 1, 2);
    Own adapter{thunkit_adapter_new(Own{thunkit_plan_new(recipe), thunkit_plan_free}, FUNCTION(first_word)), thunkit_adapter_free};
    long result;
    thunkit_call(Caller(signature), thunkit_adapter_function(adapter), &result, Arguments(bytes, number, bytes, bytes, bytes, bytes));
    CHECK(result == number);
  }
}

TEST(a_frozen_engine_has_its_reserve_and_no_more) {
  cap(256);
  Parsed signature("long f(void)");
  auto handle = [](auto, void *result, void **, void *data) { *(long *)result = (long)data; };
  CHECK(thunkit_reserve_callback_slots(5000));
  thunkit_freeze();
  long count = 0;
  thunkit_callback *last = NULL;
  for (thunkit_callback *made; (made = thunkit_callback_new(signature, handle, (void *)count)); last = made, count++)
    CHECK(((Getter *)thunkit_callback_function(made))() == count && count < 10000);
  CHECK(count >= 5000 && thunkit_error_code() == THUNKIT_ERROR_EXHAUSTED);
  thunkit_callback_free(last);
  CHECK(thunkit_callback_new(signature, handle, NULL));
}

TEST(a_reserve_that_memory_cannot_hold_is_an_error) {
  cap(128);
  CHECK(!thunkit_reserve_callback_slots(SIZE_MAX) && thunkit_error_code() == THUNKIT_ERROR_EXHAUSTED);
  MUST_WORK(use_callback({5, 600}));
}

namespace {

thunkit_remote *libc;
char *zeros;

struct Remote : Own<thunkit_remote_function> {
  Remote(const char *text) : Own(thunkit_remote_function_parse(libc, text), thunkit_remote_function_free) {}
};

// `getpid` looks at none of its arguments, and writes no result.
bool passes(const char *format, long size) {
  return thunkit_remote_call(Remote(with_number(format, size)), zeros, Arguments(*zeros));
}

bool fetches_string(long size) {
  char *handle, *end;
  size_t length = size, room = size + 1, one = 1;
  int letter = 'x';
  need(thunkit_remote_call(Remote("void *calloc(size_t, size_t)"), &handle, Arguments(room, one)));
  need(thunkit_remote_call(Remote("void *memset(void *, int, size_t)"), &end, Arguments(handle, letter, length)));
  const char *text = thunkit_remote_read_text(libc, handle);
  thunkit_remote_call(Remote("void free(void *)"), NULL, Arguments(handle));
  return text && strlen(text) == length;
}

bool calls_back_with(long size) {
  char *handle, *found;
  size_t room = size, one = 1;
  int (*compare)(char *, void *) = [](char *, void *) { return 0; };
  need(thunkit_remote_call(Remote("void *calloc(size_t, size_t)"), &handle, Arguments(room, one)));
  Remote search(with_number("void *bsearch(void *, void *, size_t, size_t, int (*)(const char key[%ld], void *))", size));
  return thunkit_remote_call(search, &found, Arguments(handle, handle, one, one, compare)) && found == handle;
}

// The mebibytes of shared memory that are left after a copy of this size.
long kept_after_copying(size_t size) {
  Own buffer{(char *)calloc(size, 1), +[](char *bytes) { free(bytes); }};
  need(thunkit_remote_call(Remote("void getpid([in] const char bytes[n], size_t n)"), NULL, Arguments(buffer.made, size)));
  Own status{fopen("/proc/self/status", "r"), +[](FILE *file) { fclose(file); }};
  long kibibytes = -1;
  for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "RssShmem: %ld", &kibibytes);
  CHECK(kibibytes >= 0);
  return kibibytes >> 10;
}

}  // namespace

TEST(a_remote_call_has_its_limit_on_values) {
  cap(1024);
  libc = need(thunkit_remote_open("c", NULL)), zeros = (char *)calloc(1, 1 << 20);
  LIMIT(262080, "at most 262080 bytes", passes("void getpid(struct { char c[%ld]; })", n));
  LIMIT(262080, "at most 262080 bytes", passes("struct { char c[%ld]; } getpid(char)", n));
  thunkit_remote_free(libc);
}

TEST(a_helper_has_its_limits_on_strings_and_buffers) {
  cap(2048);
  libc = need(thunkit_remote_open("c", NULL));
  LIMIT((1 << 28) - 1, "more than 268435456 bytes", fetches_string(n));
  LIMIT(1 << 28, "at most 268435456 bytes", calls_back_with(n));
  thunkit_remote_free(libc);
}

TEST(a_remote_library_has_its_limit_on_spare_memory) {
  cap(2048);
  libc = need(thunkit_remote_open("c", NULL));
  CHECK(kept_after_copying(255 << 20) >= 255);
  CHECK(kept_after_copying(257 << 20) < 8);
  thunkit_remote_free(libc);
}

TEST(a_remote_library_has_its_limit_on_threads) {
  // Each has a stack of 8 MiB in the helper.
  cap(32 << 10);
  static pthread_barrier_t has_called, may_end;
  static int refusals;
  libc = need(thunkit_remote_open("c", NULL));
  Remote absolute("int abs(int)");
  auto work = [](void *absolute) -> void * {
    int number = -3, result;
    if (thunkit_remote_call((thunkit_remote_function *)absolute, &result, Arguments(number))) CHECK(result == 3);
    else CHECK(strstr(thunkit_error_message(), "at most 1024 threads") && ++refusals);
    return pthread_barrier_wait(&has_called), pthread_barrier_wait(&may_end), nullptr;
  };
  // This thread is the first.
  static pthread_t threads[1024];
  pthread_attr_t small;
  pthread_attr_init(&small), pthread_attr_setstacksize(&small, 128 << 10);
  pthread_barrier_init(&has_called, NULL, 2), pthread_barrier_init(&may_end, NULL, 1025);
  for (auto &thread : threads) {
    CHECK(refusals == 0 && pthread_create(&thread, &small, work, absolute) == 0);
    pthread_barrier_wait(&has_called);
  }
  CHECK(refusals == 1);
  pthread_barrier_wait(&may_end);
  for (auto thread : threads) pthread_join(thread, NULL);
  thunkit_remote_free(libc);
}

namespace {

// Bytes allocated stand for work, since time depends on the machine. The cap on time catches what they miss.
template <class Work> void check_growth(int line, long usual, Work work) {
  size_t bytes[2];
  double seconds[2];
  for (int is_large = 0; is_large < 2; is_large++) {
    size_t before = bytes_allocated();
    clock_t start = clock();
    MUST_WORK(need(work(is_large ? 10 * usual : usual)));
    bytes[is_large] = bytes_allocated() - before, seconds[is_large] = double(clock() - start) / CLOCKS_PER_SEC;
  }
  fprintf(stderr, "line %d: %.1f times the bytes, %.1f times the time (%.3f s)\n", line, double(bytes[1]) / bytes[0],
          seconds[1] / seconds[0], seconds[1]);
  if (bytes[1] > 25 * bytes[0]) failed(__FILE__, line, "the work grows faster than its size");
}

#define LINEAR(usual, ...) check_growth(__LINE__, usual, [&](long n) -> bool { return __VA_ARGS__; })

bool defines_class(long count) {
  Own all{thunkit_declarations_new(NULL), thunkit_declarations_free};
  need(thunkit_declarations_add_classes(all, Text().add("struct C {").repeat(count, "virtual void f%1$ld();").add("};"), NULL));
  static thunkit_body bodies[8192];
  static char names[8192][8];
  for (int at = 0; at < count; at++) sprintf(names[at], "f%d", at % 8192 + 1), bodies[at].method = names[at], bodies[at].function = abort;
  return Own{thunkit_definition_new(Own{thunkit_declarations_class(all, "C"), thunkit_class_free}, bodies, count, NULL, NULL),
             thunkit_definition_free};
}

bool adapts(long count) {
  Parsed signature(Text().add("void f(int").repeat(count, ", int").add(")"));
  Own recipe{thunkit_recipe_new(signature, signature), thunkit_recipe_free};
  for (long at = 0; at <= count; at++) thunkit_recipe_pass(recipe, at, count - at);
  return Own{thunkit_plan_new(recipe), thunkit_plan_free};
}

bool imports(long count) {
  const char *names[] = {"c", NULL};
  Own all{thunkit_imports_new(names), thunkit_imports_free};
  for (long at = 0; at < count; at++) need(thunkit_imports_function(all, with_number("f%ld", at)));
  return true;
}

bool adds_one_by_one(long count) {
  Own all{thunkit_declarations_new(NULL), thunkit_declarations_free};
  for (long at = 0; at < count; at++) need(thunkit_declarations_add(all, with_number("typedef struct { int i; } t%ld;", at)));
  return true;
}

}  // namespace

TEST(work_grows_in_step_with_its_size) {
  cap(1024);
  LINEAR(5000, reads(Text().repeat(n, "int f%1$ld(int, const char *);")));
  LINEAR(5000, reads(Text().repeat(n, "typedef struct s%1$ld { int i; } t%1$ld;")));
  LINEAR(5000, reads(Text().add("enum {").repeat(n, "E%1$ld,").add("};")));
  LINEAR(5000, reads(Text().repeat(n, "#define M%1$ld 1\n")));
  LINEAR(5000, reads(Text().add("struct s {").repeat(n, "int f%1$ld;").add("};")));
  LINEAR(5000, reads(Text().add("void f(int p").repeat(n, ", [in] char p%1$ld[p]").add(")")));
  LINEAR(5000, adds_one_by_one(n));
  LINEAR(400, reads_classes(Text().repeat(n, "struct C%1$ld { virtual void f(); };")));
  LINEAR(800, defines_class(n));
  LINEAR(5000, adapts(n));
  LINEAR(5000, imports(n));
}
