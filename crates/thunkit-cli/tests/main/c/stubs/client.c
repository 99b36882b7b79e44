/* Prints what the function that its argument names gives, or else whether each is there. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

int answer(void), recent(void), chosen(void);
bool thunkit_stubs_available(int (*)(void));

int main(int argc, char **argv) {
  if (dlopen("libsample.so.1", RTLD_LAZY | RTLD_NOLOAD)) return 3;
  if (argc == 1) return printf("%d %d\n", thunkit_stubs_available(answer), thunkit_stubs_available(recent)), 0;
  int (*function)(void) = !strcmp(argv[1], "answer") ? answer : !strcmp(argv[1], "recent") ? recent : chosen;
  int first = function();
  printf("%d %d\n", first, function());
}
