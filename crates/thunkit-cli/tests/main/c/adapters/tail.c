#include "shorthand.h"

static thunkit_function callback_of(const char *text, thunkit_tail_handler *handler, void *data) {
  return thunkit_callback_function(thunkit_callback_new_with_tail_calls(thunkit_signature_parse(text), handler, data));
}

static thunkit_caller *caller_of(const char *text) { return thunkit_caller_new(thunkit_signature_parse(text)); }

typedef struct { void *address; double sum; long more[3]; } landing;
#define LANDING "typedef struct { void *address; double sum; long more[3]; } landing;"

#define STRAIGHT(name, convention, text)                                                                              \
  static NOINLINE convention landing name##_end(double b, long a) { return (landing){__builtin_return_address(0), a - b, {0}}; } \
  static NOINLINE void *name##_site(convention landing (*function)(double, long)) {                                   \
    volatile landing result = function(0.5, 3);                                                                       \
    return result.sum == 2.5 ? result.address : NULL;                                                                 \
  }                                                                                                                   \
  static void name##_handler(const thunkit_signature *signature, void *result, void **arguments, void *caller, thunkit_tail *tail) { \
    (void)signature, (void)result;                                                                                    \
    CHECK(thunkit_tail_call(tail, caller, abort, arguments) && thunkit_tail_call(tail, caller, (thunkit_function)name##_end, arguments)); \
  }                                                                                                                   \
  static void name(void) {                                                                                            \
    thunkit_function callback = callback_of(LANDING text, name##_handler, caller_of(LANDING text));                   \
    HOT CHECK(name##_site(AS(name##_end, callback)) == name##_site(name##_end) && name##_site(name##_end));           \
  }
#define TEXT(...) #__VA_ARGS__
#define EXPANDED(...) TEXT(__VA_ARGS__)
STRAIGHT(native, , "landing f(double, long)")
STRAIGHT(second, MS_ABI, EXPANDED(MS_ABI landing f(double, long)))

#ifdef __i386__
STRAIGHT(third, __attribute__((regparm(3))), "__attribute__((regparm(3))) landing f(double, long)")
#else
#define third native
#endif

TEST(a_tail_call_returns_straight_to_the_first_caller) { native(), second(), third(); }

/* Four states of growing size take turns, and each checks the words that it was given. */
static const int WORDS[] = {0, 9, 40, 700};
static thunkit_function states[4];
static thunkit_caller *callers[4];
static char *lowest, *highest;

static void step(const thunkit_signature *signature, void *result, void **arguments, void *data, thunkit_tail *tail) {
  int own = (int)(intptr_t)data, left = *(int *)arguments[0] - 1, next = (left * 7 + left / 5) % 4;
  long words[700];
  char *depth = __builtin_frame_address(0);
  (void)signature;
  lowest = !lowest || depth < lowest ? depth : lowest, highest = depth > highest ? depth : highest;
  for (int i = 0; i < WORDS[own]; i++) CHECK(((long *)arguments[1])[i] == left + 1 + i);
  if (left < 0) return (void)(*(double *)result = 1.25);
  for (int i = 0; i < WORDS[next]; i++) words[i] = left + i;
  CHECK(thunkit_tail_call(tail, callers[next], states[next], (void *[]){&left, words}));
  memset(words, 0, sizeof words);
}

static thunkit_function chain_by(const char *convention) {
  for (int i = 0; i < 4; i++) {
    char text[120];
    sprintf(text, "typedef struct { long words[%d]; } all; %s double f(int%s)", WORDS[i] + !i, convention, i ? ", all" : "");
    states[i] = callback_of(text, step, (void *)(intptr_t)i), callers[i] = caller_of(text);
    if (i % 2) states[i] = finish(recipe_of(text, text), states[i], true);
  }
  return states[0];
}

TEST(a_chain_that_needs_more_stack_does_not_grow) {
  CHECK(((double (*)(int))chain_by(""))(30000) == 1.25 && ((MS_ABI double (*)(int))chain_by(EXPANDED(MS_ABI)))(30000) == 1.25);
  CHECK(highest - lowest < 40000);
}
