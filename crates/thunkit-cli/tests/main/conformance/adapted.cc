// Usage: adapted once|hot|full
//
// Calls each wrapper and its adapter with the same random values. What the hooks, the target and the caller see
// goes in a log, and the two logs must be equal. It also checks the callee-saved registers, the static chain, and
// an exception from the target.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <string>

extern "C" {
#include "adapted.h"
#include "registers.h"
}

constexpr unsigned MOST = 64, RESULT = MOST, LARGEST = 1 << 16;

static const adapted *test;
static std::string seen;
static bool is_throwing;
static int lap, unwound;
alignas(64) static unsigned char given[MOST + 1][LARGEST], constants[MOST][LARGEST], returned[LARGEST];

[[noreturn]] static void fail(const char *what) {
  fprintf(stderr, "%s\nas %s\n%s: %s\n", test->target.prototype, test->wanted.prototype, test->named_convention ?: "", what);
  _Exit(1);
}

template <class T> static T must(T made) { return made ? made : (fail(thunkit_error_message()), made); }

static const unsigned char *mask_of(const type *type) {
  alignas(64) static unsigned char mask[LARGEST];
  memset(mask, 0, type->size), type->mask(mask);
  return mask;
}

static void note(const type *type, const void *value) {
  auto mask = mask_of(type);
  for (size_t at = 0; at < type->size; at++) seen += ((const unsigned char *)value)[at] & mask[at];
}

static void choose(const type *type, unsigned char *value) {
  auto mask = mask_of(type);
  for (size_t at = 0; at < type->size; at++) value[at] = rand() >> 3 & (mask[at] == 1 ? 1 : 0xff);
}

void fill(void *bytes, size_t count) { memset(bytes, 0xff, count); }
void see(unsigned position, const void *value) { note(test->target.arguments[position], value); }
void see_integer(unsigned, long long value) { seen += std::to_string(value); }
void *constant(unsigned position) { return constants[position]; }
bool is_null_lap() { return lap % 2; }

void *answer() {
  alignas(16) char aligned, *volatile address = &aligned;
  if ((uintptr_t)address % 16) fail("the stack is misaligned");
  if (is_throwing) throw 42;
  spoil_registers();
  return given[RESULT];
}

void bind_constant(thunkit_recipe *recipe, unsigned position) {
  thunkit_value value = {THUNKIT_VALUE_BYTES, test->target.arguments[position]->size};
  choose(test->target.arguments[position], constants[position]);
  value.as.bytes = constants[position];
  thunkit_recipe_bind(recipe, position, &value);
}

// Notes all that it sees, and flips a bit of each argument, or else of the result.
void hook(const thunkit_signature *, void *result, void **arguments, void *) {
  auto flip = [](const type *type, void *value) { note(type, value), type->size && (*(char *)value ^= mask_of(type)[0] & 1); };
  for (unsigned at = 0; at < test->target.count; at++)
    result ? note(test->target.arguments[at], arguments[at]) : flip(test->target.arguments[at], arguments[at]);
  if (result) flip(test->target.result, result);
  spoil_registers();
}

static void count_unwinding(const thunkit_signature *, void *, void **, void *data) { ++*(int *)data; }

static thunkit_declarations *declarations;

static thunkit_signature *signature_of(const struct test &test) {
  must(thunkit_declarations_add(declarations, test.prototype));
  thunkit_signature *declared = must(thunkit_declarations_signature(declarations, NULL));
  const thunkit_type *types[MOST];
  for (unsigned at = test.named; at < test.count; at++) types[at] = thunkit_declarations_type(declarations, test.arguments[at]->name);
  return test.named ? must(thunkit_signature_with_variadic_arguments(declared, types + test.named, test.count - test.named)) : declared;
}

static const char *convention_of(const struct test &test) { return test.is_microsoft ? SECOND_CONVENTION : NULL; }

static std::string observe(thunkit_function function, void **arguments) {
  seen.clear();
  watched = function;
  test->wanted.caller(watch_registers, returned, arguments);
  seen += std::to_string(FREED);
  note(test->wanted.result, returned);
  for (unsigned at = 0; at < test->wanted.count; at++) note(test->wanted.arguments[at], arguments[at]);
  return seen;
}

static void check(int laps) {
  thunkit_signature *target = signature_of(test->target);
  thunkit_function callee = note_chain;
  const char *inner = convention_of(test->target);
  chain_target = test->target.callee;
  if (test->named_convention) {
    thunkit_recipe *recipe = thunkit_recipe_new(target, target);
    thunkit_recipe_conventions(recipe, inner, test->named_convention);
    callee = must(thunkit_adapter_function(thunkit_adapter_new(thunkit_plan_new(recipe), callee)));
    inner = test->named_convention;
  }
  thunkit_recipe *recipe = thunkit_recipe_new(target, signature_of(test->wanted));
  bool sets_chain = rand() % 4 == 0 && !test->named_convention && !strstr(test->target.prototype, "call)") && !strstr(test->target.prototype, "regparm");
  thunkit_recipe_conventions(recipe, inner, convention_of(test->wanted));
  thunkit_recipe_hooks(recipe, test->has_before ? hook : NULL, test->has_after ? hook : NULL, test->has_after ? count_unwinding : NULL, &unwound);
  if (sets_chain) thunkit_recipe_chain(recipe, &lap);
  test->steps(recipe);
  thunkit_plan *plan = must(thunkit_plan_new(recipe));
  // A plan's first adapters have fused slots, and later ones shared slots, which are promoted.
  for (int used = 0; laps > 2 && used < 32; used++) thunkit_adapter_free(thunkit_adapter_new(plan, callee));
  thunkit_adapter *adapter = must(thunkit_adapter_new(plan, callee));
  puts(thunkit_plan_is_jump(plan) ? "jump" : "frame");
  thunkit_recipe_free(recipe), thunkit_plan_free(plan);

  void *arguments[MOST];
  std::string expected;
  for (lap = 0; lap < laps; lap++) {
    if (lap < 2 || lap >= laps - 2) {
      for (unsigned at = 0; at < test->wanted.count; at++) choose(test->wanted.arguments[at], (unsigned char *)(arguments[at] = given[at]));
      choose(test->target.result, given[RESULT]);
      QUIETEN(test->target.result, given[RESULT]);
      test->tame(given[RESULT], arguments);
      expected = observe(test->wanted.callee, arguments);
    }
    seen_chain = NULL;
    if (observe(thunkit_adapter_function(adapter), arguments) != expected) fail("the adapter differs from the wrapper");
    if (const char *fault = check_registers(test->wanted.is_microsoft)) fail(fault);
    if (sets_chain && seen_chain != &lap) fail("the static chain is wrong");
  }

#ifdef _WIN32
  // gcc gives a System V function no unwind data here.
  if (test->target.is_microsoft) return thunkit_adapter_free(adapter);
#endif
  is_throwing = true, unwound = 0;
  bool is_caught = false;
  PIN_REGISTERS;
  try {
    test->wanted.caller(thunkit_adapter_function(adapter), returned, arguments);
  } catch (int) {
    is_caught = true;
  }
  if (!ARE_REGISTERS_PINNED) fail("an exception lost a register");
  if (!is_caught || unwound != test->has_after) fail("an exception did not pass as it should");
  is_throwing = false;
  thunkit_adapter_free(adapter);
}

int main(int, char **words) {
  test = adapteds;
  declarations = thunkit_declarations_new(NULL);
  must(thunkit_declarations_add(declarations, definitions));
  for (int size = 17; !strcmp(words[1], "full") && size < 100000; size++) {
    thunkit_signature *signature = thunkit_signature_parse(("struct { char bytes[" + std::to_string(size) + "]; } f(void)").c_str());
    thunkit_caller_free(must(thunkit_caller_new(signature))), thunkit_signature_free(signature);
  }
  for (; test->target.prototype; test++) check(strcmp(words[1], "hot") ? 2 : 520);
}
