/* What a generated file of adapters and adapted.cc know of each other. */
#include <thunkit.h>

#include "cases.h"

/* gcc's va_arg can crash on an aggregate that is aligned to 16 and came in general registers. A typedef's alignment
 * changes only how it reads. */
#ifdef __x86_64__
#undef NEXT
#define NEXT(type) ({ typedef type lax __attribute__((aligned(1))); va_arg(list, lax); })
#endif

struct adapted {
  /* The second's callee is the compiler's wrapper, and its caller calls that or an adapter. */
  struct test target, wanted;
  void (*steps)(thunkit_recipe *);
  void (*tame)(void *result, void **arguments);
  bool has_before, has_after;
  const char *named_convention;
};

extern const struct adapted adapteds[];
extern const char definitions[];

void *constant(unsigned position);
void bind_constant(thunkit_recipe *recipe, unsigned position);
bool is_null_lap(void);
thunkit_handler hook;
