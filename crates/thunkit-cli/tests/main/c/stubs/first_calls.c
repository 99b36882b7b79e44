#include <pthread.h>

#include "../link/arguments.h"

#define DECLARE(name) void absent_##name(void);
EVERY(DECLARE)

function thunkit_stubs_missing(const char *library, const char *symbol, const char *reason) {
  CHECK(!strcmp(library, "lib nowhere@%s.so") && strstr(reason, library));
  return stand_in(symbol);
}

static function find(const char *wanted) {
#define FIND(name) if (!strcmp(wanted, #name)) return absent_##name;
  EVERY(FIND)
  return NULL;
}

TEST(arguments) { check_arguments(find); }

int ready(void);

void while_starting(void) {
  CHECK(ready() == 0);
  usleep(100000);
}

static void *call_after(void *microseconds) {
  usleep((uintptr_t)microseconds);
  CHECK(ready() == 1);
  return NULL;
}

TEST(threads) {
  pthread_t threads[8];
  for (uintptr_t i = 0; i < 8; i++) CHECK(!pthread_create(&threads[i], NULL, call_after, (void *)(i / 4 * 40000)));
  for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
}
