#include "shorthand.h"

#ifdef __GLIBC__
#include <malloc.h>
static size_t bytes_in_use() { return mallinfo2().uordblks + mallinfo2().hblkhd; }
#else
#include <windows.h>
static size_t bytes_in_use() {
  size_t total = 0;
  for (PROCESS_HEAP_ENTRY entry{}; HeapWalk(GetProcessHeap(), &entry);) total += entry.wFlags & PROCESS_HEAP_ENTRY_BUSY ? entry.cbData : 0;
  return total;
}
#endif

// Throws many times, and checks that the heap is as it was.
template <class Work> static void throws_without_leaking(Work work) {
  size_t before = 0;
  for (int lap = 0; lap < 600; lap++) {
    if (lap == 2) before = bytes_in_use();
    try {
      work(lap);
      CHECK(false);
    } catch (int) {
    }
  }
  CHECK(bytes_in_use() < before + 100000);
}

static int numbers[5000];
static void spoil_and_throw(int *x, int) { x[0] = 1, throw 1; }
static int *evaluate_or_throw() { return numbers[1] ? throw 2 : numbers; }

TEST(large_copies_are_freed_when_an_exception_passes) {
  auto recipe = recipe_of("void f([copy] int x[5000], int y)", "void f(int *x, [name] int y)");
  auto adapted = (void (*)(int *, thunkit_wide))finish(recipe, (void *)spoil_and_throw, false);
  throws_without_leaking([&](int lap) { numbers[1] = lap % 2, adapted(numbers, {(thunkit_function)evaluate_or_throw, nullptr}); });
  CHECK(numbers[0] == 0);
}

struct Large { int numbers[5000]; };
static void take_and_throw(Large) { throw 3; }

static void name_and_maybe_throw(const thunkit_signature *, void *, void **arguments, void *caller, thunkit_tail *tail) {
  void *values[] = {numbers};
  CHECK(thunkit_tail_call(tail, (thunkit_caller *)caller, (thunkit_function)take_and_throw, values));
  if (*(int *)arguments[0] % 2) throw 4;
}

TEST(exceptions_pass_through_tail_calls) {
  auto caller = thunkit_caller_new(thunkit_signature_parse("struct large { int numbers[5000]; }; void f(struct large)"));
  auto callback = thunkit_callback_new_with_tail_calls(thunkit_signature_parse("void f(int)"), name_and_maybe_throw, caller);
  throws_without_leaking((void (*)(int))thunkit_callback_function(callback));
}
