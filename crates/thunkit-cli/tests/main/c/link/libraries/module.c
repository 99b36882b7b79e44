/* Built with VERSION, NAME() and perhaps HOOKS. */
#include "module.h"

#include <stdint.h>
#include <thunkit.h>

static int count;

int NAME(version)(void) { return VERSION; }
int NAME(add)(void) { return __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED); }

int NAME(around)(void (*inside)(void)) {
  inside();
  return NAME(add)();
}

long double NAME(many)(int a, int b, int c, int d, int e, int f, int g, int h, int i, double j) {
  return a + b + c + d + e + f + 100 * g + 1000 * h + 10000 * i + j;
}

struct large NAME(large)(struct large value, int more) {
  value.words[0] += value.words[1499] + more;
  return value;
}

int NAME(aligned)(struct aligned a, int b, struct aligned c) {
  uintptr_t address = (uintptr_t)&c;
  __asm__("" : "+r"(address));
#ifdef __x86_64__
  if (address % 64) return -1;
#endif
  return 100 * a.value + 10 * b + c.value;
}

#ifdef HOOKS
void thunkit_module_save(thunkit_state_writer *write, void *sink) { write(sink, &count, sizeof count); }

bool thunkit_module_restore(const void *state, size_t size) {
  count = *(const int *)state;
  return size == sizeof count && (uintptr_t)state % 16 == 0;
}
#endif
