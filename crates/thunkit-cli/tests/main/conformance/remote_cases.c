/* The end of a file of cases that is built twice: as the helper's library, and with CALLER as the program
 * that opens it. Each side checks what it sees against values that it made itself. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RESULT 64
#define LARGEST (1 << 16)

static const struct test *test;
static _Alignas(64) unsigned char expected[RESULT + 1][LARGEST], result[LARGEST];
static void *arguments[RESULT];
static unsigned sightings;

#define fail(...) (fprintf(stderr, "%s\n", test->prototype), fprintf(stderr, __VA_ARGS__), _Exit(1))

static const struct type *type_at(unsigned position) { return position == RESULT ? test->result : test->arguments[position]; }

void see(unsigned position, const void *value) {
  static _Alignas(64) unsigned char mask[LARGEST];
  const struct type *type = type_at(position);
  type->mask(memset(mask, 0, type->size));
  for (size_t at = 0; at < type->size; at++)
    if ((((const unsigned char *)value)[at] ^ expected[position][at]) & mask[at])
      fail("byte %zu of value %u (%s; %u is the result) is wrong\n", at, position, type->name, RESULT);
  sightings++;
}

void see_integer(unsigned position, long long value) { see(position, &value); }
void *answer(void) { return sightings++, expected[RESULT]; }
void *relay(void *reader) { return reader; }
void fill(void *bytes, size_t count) { memset(bytes, 0xff, count); }

/* Other tests compare the layouts. */
const char *see_type(const char *name, size_t size, size_t align) { return name; }
void see_field(const char *type, const char *field, size_t offset) {}
void see_bits(const char *type, const char *field, const void *value, size_t size) {}

static void choose(unsigned position, unsigned number) {
  const struct setter *setter = setters;
  while (setter->type != type_at(position)) setter++;
  state = number * 100 + position;
  setter->set(memset(expected[position], 0, setter->type->size));
}

/* Makes a test's values, and gives its callee. */
void *prepare(unsigned number) {
  test = &tests[number];
  for (unsigned at = 0; at < test->count; at++) choose(at, number), arguments[at] = expected[at];
  choose(RESULT, number);
  return test->callee;
}

/* How many values this side has checked or given since it was last asked. */
unsigned take_sightings(void) {
  unsigned count = sightings;
  return sightings = 0, count;
}

static void *spoilt_result(void) {
  for (size_t at = 0; at < test->result->size; at++) result[at] = ~expected[RESULT][at];
  return result;
}

void call_and_check(void (*function)(void)) {
  test->caller(function, spoilt_result(), arguments);
  see(RESULT, result);
}

#ifdef CALLER
#include <thunkit.h>

#define MUST(outcome) ({ __auto_type made = (outcome); if (!made) fail("%s\n", thunkit_error_message()); made; })

static thunkit_remote *remote;
static thunkit_declarations *sides[2];

/* The function of some text. It is NULL if a type in it is refused. */
static thunkit_remote_function *bind(const char *text, bool has_tail, void *handle) {
  thunkit_signature *signatures[2];
  for (int side = 0; side < 2; side++) {
    const thunkit_type *tail[RESULT];
    MUST(thunkit_declarations_add(sides[side], text));
    signatures[side] = MUST(thunkit_declarations_signature(sides[side], NULL));
    if (!has_tail) continue;
    for (unsigned at = test->named; at < test->count; at++)
      tail[at - test->named] = MUST(thunkit_declarations_type(sides[side], test->arguments[at]->name));
    signatures[side] = MUST(thunkit_signature_with_variadic_arguments(signatures[side], tail, test->count - test->named));
  }
  thunkit_remote_function *function = thunkit_remote_function_new(remote, signatures[0], signatures[1], handle);
  const char *why = thunkit_error_message();
  MUST(function || strstr(why, "field of the union") || strstr(why, "variadic callback") || strstr(why, "elements here"));
  return function;
}

static void expect_sightings(unsigned ours, unsigned theirs) {
  unsigned count;
  MUST(thunkit_remote_call(bind("unsigned take_sightings(void)", false, NULL), &count, NULL));
  if (take_sightings() != ours || count != theirs) fail("a side did not see every value\n");
}

static void on_failure(const char *message, void *result, void *data) { fail("%s\n", message); }

int main(int argc, char **argv) {
  test = tests;
  remote = MUST(thunkit_remote_open(argv[1], NULL));
  for (int side = 0; side < 2; side++) {
    sides[side] = MUST(thunkit_declarations_new(side ? thunkit_remote_target(remote) : NULL));
    MUST(thunkit_declarations_add(sides[side], definitions));
  }
  for (unsigned number = 0; tests[number].prototype; number++) {
    void *ours = prepare(number), *theirs;
    MUST(thunkit_remote_call(bind("void *prepare(unsigned)", false, NULL), &theirs, (void *[]){&number}));
    thunkit_remote_function *function = bind(test->prototype, test->named, theirs);
    if (!function) {
      printf("%s\n", thunkit_error_message());
      continue;
    }
    MUST(thunkit_remote_call(function, spoilt_result(), arguments));
    see(RESULT, result);
    expect_sightings(1, test->count + 1);
    if (test->named != test->count || !test->named) {
      call_and_check(thunkit_callback_function(MUST(thunkit_remote_narrow(function, on_failure, NULL))));
      expect_sightings(1, test->count + 1);
    }
    if (!test->named) {
      char text[4096], *name = strstr(test->prototype, "callee");
      snprintf(text, sizeof text, "typedef %.*s back%u%s; void back_%u(back%u *f) __asm__(\"call_and_check\");",
               (int)(name - test->prototype), test->prototype, number, strchr(name, '('), number, number);
      MUST(thunkit_remote_call(bind(text, false, NULL), NULL, (void *[]){&ours}));
      expect_sightings(test->count + 1, 1);
    }
    printf("agreed\n");
  }
  thunkit_remote_close(remote);
}
#endif
