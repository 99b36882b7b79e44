#include "../check.h"

#include <thunkit.h>

#define AS(type, function) ((__typeof__(type) *)(function))
#define NOINLINE __attribute__((noinline, noipa))

static inline thunkit_recipe *recipe_of(const char *target, const char *wanted) {
  return thunkit_recipe_new(thunkit_signature_parse(target), thunkit_signature_parse(wanted));
}

static inline thunkit_function finish(thunkit_recipe *recipe, void *target, bool is_jump) {
  thunkit_plan *plan = thunkit_plan_new(recipe);
  if (!plan) fprintf(stderr, "%s\n", thunkit_error_message());
  CHECK(plan && thunkit_plan_is_jump(plan) == is_jump);
  return thunkit_adapter_function(thunkit_adapter_new(plan, (thunkit_function)target));
}
