/* The library that stubs are made from. NEWER adds a version of `answer`, and OLDER lacks `recent`. */

int sample_variable = 3;
__thread int sample_own;
static int is_ready;

int first_answer(void) { return 1; }
#ifdef NEWER
int second_answer(void) { return 2; }
__asm__(".symver first_answer, answer@V1; .symver second_answer, answer@@V2");
#else
__asm__(".symver first_answer, answer@@V1");
#endif

#ifndef OLDER
int recent(void) { return 5; }
#endif

int ready(void) { return is_ready; }
static int (*choose(void))(void) { return first_answer; }
int chosen(void) __attribute__((ifunc("choose")));

void while_starting(void) __attribute__((weak));

__attribute__((constructor)) static void start(void) {
  if (while_starting) while_starting();
  is_ready = 1;
}
