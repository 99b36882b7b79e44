#include "../check.h"
#include <thunkit.h>

template <class Work> static int thrown_by(Work work) {
  try {
    work();
  } catch (int number) {
    return number;
  }
  return 0;
}

TEST(cpp_evaluates_and_throws_through_delayed_values) {
  int number = 1;
  auto locate = [](void *data) { return *static_cast<int *>(data) == 7 ? throw 7 : data; };
  thunkit_delayed *name = thunkit_by_name(locate, &number, nullptr);
  *static_cast<int *>(thunkit_evaluate(thunkit_delayed_wide(name))) = 7;
  CHECK(thrown_by([&] { thunkit_evaluate(thunkit_delayed_wide(name)); }) == 7);

  auto release = [](void *data) { ++*static_cast<int *>(data); };
  thunkit_delayed *need = thunkit_by_need(4, [](void *, void *) -> bool { throw 9; }, &number, release);
  CHECK(thrown_by([&] { thunkit_force(need); }) == 9 && number == 8);
  CHECK(!thunkit_force(need) && strstr(thunkit_error_message(), "poisoned"));
  thunkit_delayed_free(name), thunkit_delayed_free(need);
  CHECK(number == 8);
}
