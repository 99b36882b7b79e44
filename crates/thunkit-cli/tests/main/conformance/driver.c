/* Usage: driver CASES.so once|hot|full [REFERENCE.so]
 *
 * Gives each test random values, and compares every bit that is not padding. Each value ends where its
 * page does, so touching one byte too many is a fault. "hot" repeats each check until it is compiled, and
 * "full" fills the plan table first.
 *
 * REFERENCE.so has the same cases from another compiler. A case on which the two compilers cannot call each
 * other, or one compiler cannot call itself, is printed as disputed, and not run. */
#include "driver.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

#define LARGEST (1 << 16)
#define RESULT MOST_ARGUMENTS

static const struct test *test;
bool is_checking_compilers;
static const char *activity = "preparing";
static int repeats = 1;
static unsigned seen, answered;

/* By position, with the result last. */
static struct {
  const struct type *type;
  unsigned char *page_end, *mask, *expected;
} values[MOST_ARGUMENTS + 1];
static void *arguments[MOST_ARGUMENTS];

void fail(const char *format, ...) {
  va_list list;
  if (is_checking_compilers) give_up();
  va_start(list, format);
  fprintf(stderr, "%s\n%s: ", test ? test->prototype : "", activity);
  vfprintf(stderr, format, list);
  fprintf(stderr, "\n");
  _Exit(1);
}

static void crashed(int cause) { fail("a crash, with code %#x", cause); }

void fill(void *bytes, size_t count) { memset(bytes, 0xff, count); }

static void compare(unsigned position, const unsigned char *value) {
  for (size_t at = 0; at < values[position].type->size; at++)
    if ((value[at] ^ values[position].expected[at]) & values[position].mask[at])
      fail("byte %zu of value %u (%s; %u is the result) is %#x, not %#x", at, position, values[position].type->name,
           RESULT, value[at], values[position].expected[at]);
}

static long long widened(unsigned position) {
  int spare = 64 - 8 * values[position].type->size;
  uint64_t bits = *(uint64_t *)values[position].expected << spare;
  return values[position].type->is_signed ? (int64_t)bits >> spare : (int64_t)(bits >> spare);
}

void see(unsigned position, const void *value) {
  compare(position, value);
  seen++;
}

void see_integer(unsigned position, long long value) {
  if (value != widened(position)) fail("argument %u is %lld, not %lld", position, value, widened(position));
  seen++;
}

void *answer(void) {
  _Alignas(16) char aligned, *volatile address = &aligned;
  if ((uintptr_t)address % 16) fail("the stack is misaligned");
  answered++;
  return values[RESULT].expected;
}

static bool is_misaligned(void *value, size_t align) {
#if defined __aarch64__ || defined _WIN32
  /* gcc aligns what it passes by address to no more than the stack. */
  if (align > 16) align = 16;
#endif
  return (uintptr_t)value % align;
}

void handle(void *result, void **arguments) {
  for (unsigned at = 0; at < test->count; at++) {
    if (is_misaligned(arguments[at], values[at].type->align)) fail("argument %u is misaligned", at);
    see(at, arguments[at]);
  }
  if (is_misaligned(result, test->result->align)) fail("the result is misaligned");
  memcpy(result, answer(), test->result->size);
}

static void check_aftermath(void) {
  if (seen != test->count || answered != 1) fail("the target ran %u times, and saw %u arguments", answered, seen);
  seen = answered = 0;
  for (unsigned at = 0; at < test->count; at++) compare(at, arguments[at]);
#if defined __x86_64__ || defined __i386__
  unsigned short status;
  __asm__ volatile("fnstsw %0" : "=m"(status));
  if (status & 0x3840) fail("the x87 stack is unbalanced");
#endif
}

/* Memory for the result that differs from it in every bit, after one byte that must not change. */
static unsigned char *spoilt_result(size_t size) {
  unsigned char *result = values[RESULT].page_end - size;
  for (size_t at = 0; at < size; at++) result[at] = ~values[RESULT].expected[at];
  result[-1] = 0x5a;
  return result;
}

void check_call(const char *how, void (*call)(void *, void **), bool is_widened) {
  is_widened &= test->result->is_integer && test->result->size < 8;
  activity = how;
  for (int lap = 0; lap < repeats; lap++) {
    unsigned char *result = spoilt_result(is_widened ? 8 : test->result->size);
    call(result, arguments);
    check_aftermath();
    compare(RESULT, result);
    if (result[-1] != 0x5a) fail("the byte before the result changed");
    if (is_widened && *(long long *)result != widened(RESULT)) fail("the result is not widened");
  }
  call(NULL, arguments);
  check_aftermath();
}

void check_callback(const char *how, void (*function)(void)) {
  activity = how;
  for (int lap = 0; lap < repeats; lap++) {
    unsigned char *result = spoilt_result(test->result->size);
    test->caller(function, result, arguments);
    check_aftermath();
    compare(RESULT, result);
  }
}

static void choose_value(unsigned position, const struct type *type) {
  if (type->size >= LARGEST) fail("%s is too large for the driver", type->name);
  values[position].type = type;
  memset(values[position].mask, 0, type->size);
  type->mask(values[position].mask);
  /* Bits of padding are random too, but for the upper ones of a _Bool. */
  for (size_t at = 0; at < type->size; at++)
    values[position].expected[at] = random() >> 8 & (values[position].mask[at] == 1 ? 1 : 0xff);
  if (position != RESULT)
    arguments[position] = memcpy(values[position].page_end - type->size, values[position].expected, type->size);
}

static void choose_values(void) {
  for (unsigned at = 0; at < test->count; at++) choose_value(at, test->arguments[at]);
  choose_value(RESULT, test->result);
  QUIETEN(test->result, values[RESULT].expected);
}

static unsigned long call_each_other(void *other) {
  const struct test *own = test, *reference = other;
  if (own->result->size != reference->result->size) return 1;
  for (unsigned at = 0; at < own->count; at++)
    if (own->arguments[at]->size != reference->arguments[at]->size) return 1;
  for (int side = 0; side < 16; side++) {
    test = side % 2 ? own : reference;
    choose_values();
    check_callback("one compiler calling the other", (side % 2 ? reference : own)->callee);
  }
  return 0;
}

static bool is_disputed(const struct test *reference) {
  const struct test *own = test;
  is_checking_compilers = true;
  bool has_failed = fails(call_each_other, (void *)reference);
  test = own, is_checking_compilers = false, seen = answered = 0;
  return has_failed;
}

int main(int argc, char **argv) {
  const char *reference = argv[argc > 3 ? 3 : 1];
  const struct test *tests = load(argv[1], "tests"), *references = load(reference, "tests");
  for (unsigned at = 0; at <= RESULT; at++) {
    unsigned char *pages = map_before_guard(3 * LARGEST);
    values[at].mask = pages, values[at].expected = pages + LARGEST, values[at].page_end = pages + 3 * LARGEST;
  }
  catch_crashes();
  if (!strcmp(argv[2], "hot")) repeats = 520;
  if (!strcmp(argv[2], "full")) fill_plan_table();

  activity = "layout";
  define_types(load(reference, "definitions"));
  for (void (**layout)(void) = load(reference, "layouts"); *layout; layout++) (*layout)();

  for (test = tests; test->prototype; test++) {
    /* What is disputed is the same on each tier, and slow to find under an emulator. */
    const char *verdicts = getenv("VERDICTS");
    if (verdicts ? verdicts[test - tests] == 'd' : is_disputed(&references[test - tests])) {
      printf("disputed: %s\n", test->prototype);
      continue;
    }
    choose_values();
    activity = "preparing";
    run_test(test);
    printf("agreed\n");
  }
}
