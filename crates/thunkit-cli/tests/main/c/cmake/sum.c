/* Prints 5, by a call through thunkit, on any system. */
#include <stdio.h>
#include <thunkit.h>

static int add(int a, int b) { return a + b; }

int main(void) {
  thunkit_caller *caller = thunkit_caller_new(thunkit_signature_parse("int add(int a, int b)"));
  if (!caller) return 1;
  int a = 2, b = 3, sum;
  thunkit_call(caller, (thunkit_function)add, &sum, (void *[]){&a, &b});
  printf("%d\n", sum);
  return 0;
}
