/* Stands in for `cc -E`, whose own system calls are not thunkit's to list. */
#include <unistd.h>

int main(void) {
  static const char TEXT[] = "int from_header(void);\n";
  for (char input[256]; read(0, input, sizeof input) > 0;) continue;
  return write(1, TEXT, sizeof TEXT - 1) < 0;
}
