#include "shorthand.h"

static int variable, evaluations;
static int *evaluate(void) { return evaluations++, &variable; }
#define PLACE(wide) THUNKIT_WIDE_CALL(int *(*)(void), wide, ())

/* Each adds 1 twice, and gives 10 * what it then has + what the caller's variable has meanwhile. */
static int by_value(int x) { return (x + 2) * 10 + variable; }
static int by_address(int *x) { return ++*x, ++*x, *x * 10 + variable; }
static int by_wide(thunkit_wide x) { return ++*PLACE(x), ++*PLACE(x), *PLACE(x) * 10 + variable; }

TEST(every_mode_converts_to_every_other) {
  enum { VALUE, REFERENCE, COPY, NAME, NEED };
  const char *modes[] = {"value", "reference", "copy", "name", "need"};
  void *targets[] = {by_value, by_address, by_address, by_wide, by_wide};
  for (int from = VALUE; from <= NEED; from++)
    for (int to = VALUE; to <= NEED; to++) {
      char target[40], wanted[40];
      sprintf(target, "int f([%s] int x)", modes[to]), sprintf(wanted, "int f([%s] int x)", modes[from]);
      thunkit_function code = thunkit_adapter_function(thunkit_adapter_new(thunkit_plan_new(recipe_of(target, wanted)), targets[to]));
      bool reaches_caller = from != VALUE && to != VALUE;
      /* A caller by need promises to evaluate once, and this one does not, so passing it on shows. */
      int expected_evaluations = from < NAME ? 0 : to == NAME || (from == NEED && to == NEED) ? 3 : 1;
      CHECK(code);
      HOT {
        variable = 1, evaluations = 0;
        int result = from == VALUE  ? AS(by_value, code)(variable)
                     : from < NAME ? AS(by_address, code)(&variable)
                                   : AS(by_wide, code)((thunkit_wide){(thunkit_function)evaluate, NULL});
        CHECK(result == (reaches_caller && to != COPY ? 33 : 31));
        CHECK(variable == (reaches_caller ? 3 : 1) && evaluations == expected_evaluations);
      }
    }
}

static double *original;
static void scale(long rows, int columns, double *x, double *y, const double *factor, double *absent) {
  CHECK(x != original && y != original && x != y && !absent);
  for (long i = 0; i < rows * columns; i++) x[i] *= *factor;
  y[0] = -1;
  CHECK(original[0] == 1);
}

TEST(copies_are_private_and_written_back_left_to_right) {
  static const double read_only = 3;
  thunkit_recipe *recipe = recipe_of(
      "void f(long rows, int columns, [in, out, copy] double x[rows * columns], [copy] double y[1], [copy] const double factor, [copy] double z)",
      "void f([reference] short rows, double *x, const double *factor, double *z)");
  thunkit_recipe_bind(recipe, 1, &(thunkit_value){THUNKIT_VALUE_INT, 0, {4}});
  thunkit_recipe_pass(recipe, 2, 1), thunkit_recipe_pass(recipe, 3, 1);
  void (*adapted)(short *, double *, const double *, double *) = (void *)finish(recipe, scale, false);
  original = malloc(2401 * sizeof *original);
  HOT {
    for (int i = 0; i <= 4 * lap; i++) original[i] = 1;
    errno = 77;
    adapted(&(short){lap}, original, &read_only, NULL);
    CHECK(errno == 77 && original[0] == -1 && (!lap || (original[4 * lap - 1] == 3 && original[4 * lap] == 1)));
  }
}
