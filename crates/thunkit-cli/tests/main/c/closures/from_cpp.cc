// g++ cannot set the static chain, so it splits or narrows a wide pointer.
#include "../check.h"

#include <thunkit.h>

// Adds the chain to its argument, and calls `thrower` if that is 0.
extern "C" void add_chain(void);
extern "C" void thrower() { throw 5; }
#if defined _WIN32
asm(".text; add_chain: lea (%rcx, %r10), %rax; test %ecx, %ecx; jz thrower; ret");
#elif defined __x86_64__
asm(".text; add_chain: lea (%rdi, %r10), %rax; test %rdi, %rdi; jz thrower@PLT; ret");
#elif defined __i386__
extern "C" __attribute__((visibility("hidden"))) void near_thrower() { thrower(); }
asm(".text; add_chain: mov 4(%esp), %eax; test %eax, %eax; jz near_thrower; add %ecx, %eax; ret");
#else
asm(".text; .p2align 2; add_chain: cbz x0, 1f; add x0, x0, x18; ret; 1: b thrower");
#endif

TEST(cpp_splits_and_narrows_and_throws_through_both) {
  thunkit_wide wide = {add_chain, (void *)42};
  thunkit_signature *signature = thunkit_signature_parse("long f(long, long, long, long, long, long)");
  auto narrow = (long (*)(long))thunkit_closure_function(thunkit_wide_narrow(wide));
  auto split = (long (*)(long, long, long, long, long, long, void *))thunkit_closure_function(
      thunkit_wide_split(signature, THUNKIT_CONTEXT_LAST));
  HOT {
    int caught = 0;
    CHECK(narrow(5) == 47 && split(5, 0, 0, 0, 0, 0, &wide) == 47);
    try { narrow(0); } catch (int thrown) { caught += thrown; }
    try { split(0, 0, 0, 0, 0, 0, &wide); } catch (int thrown) { caught += thrown; }
    CHECK(caught == 10);
  }
}
