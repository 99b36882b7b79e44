// Adapters, delayed values and C++ objects.
#include "kinds.h"

struct Recipe : Own<thunkit_recipe> {
  Recipe(const char *target, const char *wanted)
      : Own(thunkit_recipe_new(Parsed(target), Parsed(wanted)), thunkit_recipe_free) {}
};

struct Adapter : Own<thunkit_adapter> {
  Adapter(thunkit_recipe *recipe, thunkit_function target)
      : Own(thunkit_adapter_new(::Own{thunkit_plan_new(recipe), thunkit_plan_free}, target), thunkit_adapter_free) {}
};

static MS_ABI long microsoft(double bound, long number) { return twice(number) + bound; }
static long bound_first(long bound, long number) { return twice(number) + bound; }

void use_plain_adapter(Trial trial) {
  thunkit_value bound = {THUNKIT_VALUE_INT, 0, {trial.form}};
  Recipe framed("__attribute__((ms_abi)) long f(double, long)", "long f(int)"), jump("long f(long, long)", "long f(int)");
  need(thunkit_recipe_bind(framed, 0, &bound) && thunkit_recipe_bind(jump, 0, &bound));
  check_calls(trial, trial.form, (long (*)(int))thunkit_adapter_function(Adapter(framed, FUNCTION(microsoft))));
  check_calls(trial, trial.form, (long (*)(int))thunkit_adapter_function(Adapter(jump, FUNCTION(bound_first))));
}

void use_hooked_adapter(Trial trial) {
  struct Counts {
    int before, unwound;
  } counts = {};
  Recipe recipe("long f(long)", "long f(long)");
  need(thunkit_recipe_hooks(
      recipe, [](auto, void *, void **, void *counts) { ((Counts *)counts)->before++; },
      [](auto, void *result, void **, void *) { *(long *)result += 3; },
      [](auto, void *, void **, void *counts) { ((Counts *)counts)->unwound++; }, &counts));
  check_calls(trial, 3, (long (*)(long))thunkit_adapter_function(Adapter(recipe, FUNCTION(twice))));
  CHECK(counts.before == trial.laps + 1 && counts.unwound == 1);
}

static long by_modes(long *copy, thunkit_wide by_name, thunkit_wide by_need, long *number) {
  copy[99]++;
  return twice(*number) + *(long *)thunkit_evaluate(by_name) + *(long *)thunkit_evaluate(by_need);
}

void use_passing_modes(Trial trial) {
  Recipe recipe("long f([copy] long copy[100], [name] long a, [need] long b, [reference] long number)",
                "long f(long *copy, long a, [name] long b, long number)");
  Adapter adapter(recipe, FUNCTION(by_modes));
  long copied[100] = {}, variable = 20;
  Own name{thunkit_by_name_of(&variable), thunkit_delayed_free};
  auto code = (long (*)(long *, long, thunkit_wide, long))thunkit_adapter_function(adapter);
  check_calls(trial, 21, [&](long number) { return code(copied, 1, thunkit_delayed_wide(name), number); });
  CHECK(copied[99] == trial.laps);
}

void use_delayed_value(Trial trial) {
  long number, runs = 0;
  auto locate = [](void *number) -> void * { return *(long *)number = twice(*(long *)number), number; };
  Own name{thunkit_by_name(locate, &number, NULL), thunkit_delayed_free};
  check_calls(trial, 0, [&](long given) { return number = given, *(long *)thunkit_evaluate(thunkit_delayed_wide(name)); });

  auto compute = [](void *value, void *runs) { return *(long *)value = 40 + ++*(long *)runs, true; };
  Own value{thunkit_by_need(sizeof(long), compute, &runs, NULL), thunkit_delayed_free};
  CHECK(*(long *)need(thunkit_force(value)) == 41 && *(long *)thunkit_evaluate(thunkit_delayed_wide(value)) == 41);
}

// Each level takes 200 KiB of stack, so that the deepest are on a new piece.
static bool count_down(void *value, void *left) {
  volatile char ballast[200 << 10];
  ballast[0] = 1;
  if (!left) return true;
  thunkit_delayed *below = thunkit_by_need(sizeof(long), count_down, (char *)left - 1, NULL);
  long *counted = (long *)thunkit_force(below);
  if (counted) *(long *)value = *counted + ballast[0];
  return thunkit_delayed_free(below), counted;
}

void use_deep_delayed_value(Trial) {
  Own value{thunkit_by_need(sizeof(long), count_down, (void *)50, NULL), thunkit_delayed_free};
  CHECK(*(long *)need(thunkit_force(value)) == 50);
}

// Each is defined in C++ too, as a program that derives from it has it.
struct Left {
  virtual long left(long number) { return number; }
};
struct Right {
  virtual ~Right() {}
  virtual long right(long number) { return number; }
};

static long left_body(void *, long number) { return twice(number) + 1; }

void use_object(Trial trial) {
  Own all{thunkit_declarations_new(NULL), thunkit_declarations_free};
  need(thunkit_declarations_add_classes(all,
                                        "struct Left { virtual long left(long); };"
                                        "struct Right { virtual ~Right(); virtual long right(long); };"
                                        "struct Both : Left, Right {};",
                                        NULL));
  Own both{thunkit_declarations_class(all, "Both"), thunkit_class_free};
  auto right_body = [](auto, void *result, void **all, void *) { *(long *)result = twice(argument<long>(all, 1)) + 2; };
  thunkit_body bodies[] = {{"left", FUNCTION(left_body), NULL, NULL, THUNKIT_FOR_WHOLE},
                           {"right", NULL, right_body, NULL, THUNKIT_FOR_WHOLE}};
  int ended = 0;
  Own definition{thunkit_definition_new(both, bodies, 2, [](void *, void *ended) { ++*(int *)ended; }, &ended),
                 thunkit_definition_free};
  Own method{thunkit_virtual_new(both, "right"), thunkit_virtual_free};
  Left *left = (Left *)need(thunkit_object_new(definition));
  Right *right = dynamic_cast<Right *>(left);
  CHECK(right);
  check_calls(trial, 1, [&](long number) { return left->left(number); });
  check_calls(trial, 2, [&](long number) { return right->right(number); });
  check_calls(trial, 2, [&](long number) {
    long result;
    return thunkit_virtual_call(method, left, &result, Arguments(number)), result;
  });
  delete right;
  CHECK(ended == 1);
}
