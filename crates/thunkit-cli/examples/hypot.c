/* cc hypot.c $(pkg-config --cflags --libs thunkit) */
#include <stdio.h>
#include <thunkit.h>

int main(void) {
  thunkit_library *library = thunkit_library_open("m");
  thunkit_signature *signature = thunkit_signature_parse("double hypot(double x, double y);");
  thunkit_function hypot = thunkit_library_function(library, signature);
  thunkit_caller *caller = thunkit_caller_new(signature);
  if (!hypot || !caller) {
    fprintf(stderr, "%s\n", thunkit_error_message());
    return 1;
  }

  double x = 3, y = 4, result;
  void *arguments[] = {&x, &y};
  thunkit_call(caller, hypot, &result, arguments);
  printf("%g\n", result);

  thunkit_caller_free(caller);
  thunkit_signature_free(signature);
  thunkit_library_free(library);
  return 0;
}
