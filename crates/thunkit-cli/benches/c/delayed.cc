// Times delayed values in thunkit.h, beside what a C++ program has.
#include <thunkit.h>

#include <future>

#include "timing.h"

static long one = 1;
static void *locate(void *data) { return data; }
static bool compute(void *value, void *data) { return *(long *)value = *(long *)data, true; }

template <class Use> static Loop uses(Use use) {
  return [=](long count) {
    long sum = 0;
    for (long i = 0; i < count; i++) sum += use();
    REQUIRE(sum == count);
  };
}

int main() {
  auto deferred = [] { return std::async(std::launch::deferred, [] { return *opaque(&one); }).share(); };
  thunkit_wide name = thunkit_delayed_wide(thunkit_by_name(locate, &one, nullptr));
  thunkit_delayed *forced = thunkit_by_need(sizeof(long), compute, &one, nullptr);
  auto times = race({
      uses([] { return *(long *)opaque(locate)(&one); }),
      uses([=] { return *(long *)thunkit_evaluate(name); }),
      uses([] {
        thunkit_delayed *value = thunkit_by_need(sizeof(long), compute, &one, nullptr);
        long result = *(long *)thunkit_force(value);
        return thunkit_delayed_free(value), result;
      }),
      uses([=] { return deferred().get(); }),
      uses([=] { return *(long *)thunkit_force(forced); }),
      uses([future = deferred()] { return future.get(); }),
  });
  Table("Delayed value, ns", {"a call with a context", "a use by name", "make, force and free", "`std::shared_future`'s", "read", "its read"}).add("a `long`", times);
  summary("Delayed value", "a use by name", "C", times[0], times[1], NONE, "");
  summary("Delayed value", "make, force and free", "C", NONE, times[2], times[3], "`std::shared_future`");
  summary("Delayed value", "read a forced value", "C", times[0], times[4], times[5], "`std::shared_future`");
}
