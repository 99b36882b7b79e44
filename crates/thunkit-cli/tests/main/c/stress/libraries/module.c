/* A library to import, reload and evict. It is built with VERSION, NAME() and perhaps HOOKS. */
#include <thunkit.h>

static long count;
static size_t padding;

long NAME(version)(void) { return VERSION; }
long NAME(next)(void) { return __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED); }
long NAME(around)(long (*inside)(long), long number) { return inside(number) + 1; }

/* Adds so many bytes to the state that it saves. */
void NAME(pad)(size_t bytes) { padding = bytes; }

#ifdef HOOKS
void thunkit_module_save(thunkit_state_writer *write, void *sink) {
  static char zeros[1 << 16];
  write(sink, &count, sizeof count);
  for (size_t written = 0; written < padding; written += sizeof zeros) write(sink, zeros, sizeof zeros);
}

bool thunkit_module_restore(const void *state, size_t size) {
  count = *(const long *)state, padding = size - sizeof count;
  return true;
}
#endif
