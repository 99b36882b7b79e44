/* Binding a context, and splitting a wide pointer, for each way in which a context can move the arguments. */
#include "../check.h"

#include <thunkit.h>

#define OPEN(...) __VA_ARGS__
#define TEXT(...) #__VA_ARGS__
#define EXPANDED_TEXT(...) TEXT(__VA_ARGS__)
#define TYPES                                  \
  typedef struct { long a, b; } pair;          \
  typedef struct { long a[5]; } large;         \
  typedef struct { double a; long b; } mixed;  \
  typedef struct { long a; } __attribute__((aligned(128))) aligned;
TYPES

static long seven = 7;

/* Binds `first` and `last`, and splits a wide pointer to `plain`. The context is 7, and `plain` has it built in. */
#define CASE(name, convention, result, parameters, arguments, value, is_right)                                 \
  static convention result name##_first(long *context, OPEN parameters) { long k = *context; return value; }   \
  static convention result name##_last(OPEN parameters, long *context) { long k = *context; return value; }    \
  static convention result name##_plain parameters { long k = 7; return value; }                               \
  static void name(void) {                                                                                     \
    thunkit_signature *signature = thunkit_signature_parse(EXPANDED_TEXT(TYPES convention result f parameters)); \
    thunkit_wide wide = {(thunkit_function)name##_plain, NULL};                                                \
    thunkit_closure *closures[] = {                                                                            \
        thunkit_bind(signature, (thunkit_function)name##_first, &seven, THUNKIT_CONTEXT_FIRST),                \
        thunkit_bind(signature, (thunkit_function)name##_last, &seven, THUNKIT_CONTEXT_LAST),                  \
        thunkit_wide_narrow(wide),                                                                             \
        thunkit_wide_split(signature, THUNKIT_CONTEXT_FIRST),                                                  \
        thunkit_wide_split(signature, THUNKIT_CONTEXT_LAST),                                                   \
    };                                                                                                         \
    thunkit_signature_free(signature);                                                                         \
    HOT for (int i = 0; i < 5; i++) {                                                                          \
      thunkit_function code = thunkit_closure_function(closures[i]);                                           \
      CHECK(code);                                                                                             \
      result r = i < 3    ? ((__typeof__(&name##_plain))code)arguments                                         \
                 : i == 3 ? ((__typeof__(&name##_first))code)((long *)&wide, OPEN arguments)                   \
                          : ((__typeof__(&name##_last))code)(OPEN arguments, (long *)&wide);                   \
      CHECK(is_right);                                                                                         \
    }                                                                                                          \
    for (int i = 0; i < 5; i++) thunkit_closure_free(closures[i]);                                             \
  }

#define FIVE long a, long b, long c, long d, long e
#define DIGITS (a * 10000 + b * 1000 + c * 100 + d * 10 + e)

CASE(one, , long, (int a), (-1), a * k, r == -7)
CASE(floats, , double, (double a, float b, mixed c), (1, 2, (mixed){3, 4}), a + b * c.a + c.b * k, r == 35)
CASE(five, , long, (FIVE), (1, 2, 3, 4, 5), DIGITS * k, r == 12345 * 7)
CASE(six, , long, (FIVE, long f), (1, 2, 3, 4, 5, 6), DIGITS * k + f, r == 12345 * 7 + 6)
CASE(in_memory, , large, (long a, large b), (1, (large){{[4] = 2}}), ((large){{a, b.a[4], [4] = k}}), r.a[0] == 1 && r.a[1] == 2 && r.a[4] == 7)
CASE(spilled_pair, , long, (pair a, pair b, pair c), ((pair){1, 2}, (pair){3, 4}, (pair){5, 6}), a.b + b.a * c.a + c.b * k, r == 59)
CASE(skipped_pair, , long, (FIVE, pair f), (1, 2, 3, 4, 5, (pair){6, 8}), DIGITS * k + f.a * f.b, r == 12345 * 7 + 48)
CASE(over_aligned, , long, (FIVE, long f, long g, aligned h), (1, 2, 3, 4, 5, 6, 8, (aligned){9}), DIGITS * k + f * g + h.a, r == 12345 * 7 + 57)
CASE(twelve, , long double, (FIVE, char f, long double g, short h, large i, float j, long l, int m),
     (1, 2, 3, 4, 5, 6, 0.5L, 8, (large){{[4] = 9}}, 10, 11, 12), DIGITS * k + f * g + h * i.a[4] + j * l + m, r == 12345 * 7 + 197)
CASE(nine, , long, (FIVE, long f, long g, long h, long i), (1, 2, 3, 4, 5, 6, 8, 9, 10), DIGITS * k + f * g + h * i, r == 12345 * 7 + 138)
CASE(win_two, MS_ABI, double, (long a, double b), (2, 0.5), a * k + b, r == 14.5)
CASE(win_five, MS_ABI, pair, (FIVE), (1, 2, 3, 4, 5), ((pair){DIGITS, k}), r.a == 12345 && r.b == 7)

TEST(a_context_is_added_first_or_last_to_any_signature) {
  one(), floats(), five(), six(), in_memory(), spilled_pair(), skipped_pair(), over_aligned(), twelve();
  nine(), win_two(), win_five();
}

static long free_own_closure(thunkit_closure **own, FIVE, long f) {
  thunkit_closure_free(*own);
  return DIGITS + f;
}

TEST(a_bound_function_frees_its_own_closure) {
  HOT {
    thunkit_signature *signature = thunkit_signature_parse(lap % 2 ? "long f(long, long, long, long, long, long)"
                                                                   : "long f([copy] int, long, long, long, long, long)");
    thunkit_closure *own = thunkit_bind(signature, (thunkit_function)free_own_closure, &own, THUNKIT_CONTEXT_FIRST);
    thunkit_signature_free(signature);
    CHECK(((long (*)(FIVE, long))thunkit_closure_function(own))(1, 2, 3, 4, 5, 6) == 12351);
  }
}

TEST(what_cannot_be_bound_is_refused) {
  thunkit_signature *variadic = thunkit_signature_parse("int f(int, ...)"), *plain = thunkit_signature_parse("void f(void)");
  CHECK(!thunkit_bind(variadic, abort, NULL, THUNKIT_CONTEXT_LAST) && strstr(thunkit_error_message(), "variadic"));
  CHECK(!thunkit_bind(plain, abort, NULL, (thunkit_position)2) && strstr(thunkit_error_message(), "thunkit_position"));
  CHECK(!thunkit_bind(plain, NULL, NULL, THUNKIT_CONTEXT_LAST) && strstr(thunkit_error_message(), "`function`"));
}

TEST(reserved_closures_need_no_system_call) {
  thunkit_wide wide = {(thunkit_function)one_plain, &wide};
  CHECK(thunkit_reserve_closure_slots(3000));
  thunkit_freeze();
  CHECK(thunkit_bind(thunkit_signature_parse("long f(long, long, long, long, long, long)"), abort, NULL, THUNKIT_CONTEXT_FIRST));
  for (int i = 0; i < 3000; i++) CHECK(((long (*)(int))thunkit_closure_function(thunkit_wide_narrow(wide)))(i) == 7 * i);
}
