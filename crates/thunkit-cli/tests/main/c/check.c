/* Usage: PROGRAM TEST [hardened] */
#include "check.h"

#ifdef _WIN32
#include <windows.h>
#else
#include "check_linux.h"
#endif

bool is_hardened;

void failed(const char *file, int line, const char *condition) {
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
  _exit(1);
}

int main(int argc, char **argv) {
  char symbol[128];
  snprintf(symbol, sizeof symbol, "test_%s", argv[1]);
#ifdef _WIN32
  void (*test)(void) = (void (*)(void))GetProcAddress(GetModuleHandleA(NULL), symbol);
  CHECK(test && argc == 2);
  test();
#else
  void (*test)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, symbol);
  CHECK(test);
  if (argc > 2) harden();
  alarm(120);
  test();
  /* valgrind keeps its own translations in writable code. */
  CHECK(getenv("THUNKIT_VALGRIND") || count_mappings("?wx?", false) == 0);
  CHECK(count_mappings("??xs", false) == 0);
#endif
  printf("passed\n");
}
