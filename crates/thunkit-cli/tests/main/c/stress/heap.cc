#include "heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

static long countdown = -1;
static size_t least_to_fail;
static __thread size_t total;

void fail_allocation(long spared, size_t least) { least_to_fail = least, countdown = spared; }
bool stop_failing_allocations() { return __atomic_exchange_n(&countdown, -1, __ATOMIC_RELAXED) < 0; }
size_t bytes_allocated() { return total; }

static bool is_granted(size_t size) {
  total += size;
  bool is_counted = __atomic_load_n(&countdown, __ATOMIC_RELAXED) >= 0 && size >= least_to_fail;
  if (!is_counted || __atomic_fetch_sub(&countdown, 1, __ATOMIC_RELAXED) != 0) return true;
  return errno = ENOMEM, false;
}

extern "C" {
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

void *malloc(size_t size) noexcept { return is_granted(size) ? __libc_malloc(size) : NULL; }
void *calloc(size_t count, size_t size) noexcept { return is_granted(count * size) ? __libc_calloc(count, size) : NULL; }

// To shrink never fails.
void *realloc(void *old, size_t size) noexcept {
  return size <= malloc_usable_size(old) || is_granted(size) ? __libc_realloc(old, size) : NULL;
}

int posix_memalign(void **memory, size_t alignment, size_t size) noexcept {
  return is_granted(size) && (*memory = __libc_memalign(alignment, size)) ? 0 : ENOMEM;
}
}
