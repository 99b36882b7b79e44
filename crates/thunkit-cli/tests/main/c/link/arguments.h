/* Checks that a first call keeps its arguments and errno, for imports and for stubs. The functions are missing,
 * so that the handler can spoil every register. */
#include <stdarg.h>

#include "../check.h"

typedef void (*function)(void);
struct large {
  long long words[9];
};

static double mixed(int a, double b, int c, double d, int e, double f, int g, double h, int i, double j, int k,
                    double l, int m, double n, int o, double p, int q, double r) {
  CHECK(errno == 77 && a == 1 && c == 3 && e == 5 && g == 7 && i == 9 && k == 11 && m == 13 && o == 15 && q == 17);
  CHECK(b == 2 && d == 4 && f == 6 && h == 8 && j == 10 && l == 12 && n == 14 && p == 16);
  return r;
}

static double variadic(int count, ...) {
  double sum = 0;
  va_list list;
  va_start(list, count);
  while (count--) sum = 10 * sum + va_arg(list, double);
  va_end(list);
  return sum;
}

static struct large by_address(struct large value) {
  value.words[0] += value.words[8];
  return value;
}

#if defined __x86_64__
#include <immintrin.h>
/* These give the static chain, and the count of vector arguments. */
__asm__(".text; chained: mov %r10, %rax; ret; counted: movzbl %al, %eax; ret");
extern char chained[] __attribute__((visibility("hidden"))), counted[] __attribute__((visibility("hidden")));

__attribute__((target("avx"))) static double wide(__m256d a, __m256d b) { return 10 * a[3] + b[2]; }
__attribute__((target("avx512f"))) static double widest(__m512d a, __m512d b) { return 10 * a[7] + b[4]; }

__attribute__((target("avx"))) static double call_wide(function f) {
  return ((__typeof__(&wide))f)((__m256d){1, 2, 3, 4}, (__m256d){5, 6, 7, 8});
}

__attribute__((target("avx512f"))) static double call_widest(function f) {
  return ((__typeof__(&widest))f)((__m512d){1, 2, 3, 4, 5, 6, 7, 8}, (__m512d){1, 2, 3, 4, 5, 6, 7, 8});
}

static void spoil(void) {
  __asm__ volatile(".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10; xor %%\\r, %%\\r; .endr" ::
                       : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10");
  if (__builtin_cpu_supports("avx"))
    __asm__ volatile("vzeroupper; .irp n, 0, 1, 2, 3, 4, 5, 6, 7; pxor %%xmm\\n, %%xmm\\n; .endr" ::
                         : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7");
}
#define OWN(X) X(chained) X(counted) X(wide) X(widest)

static void check_own(function (*find)(const char *)) {
  static char marker;
  CHECK(__builtin_call_with_static_chain(((void *(*)(void))find("chained"))(), &marker) == &marker);
#ifndef _WIN32
  CHECK(((int (*)(int, ...))find("counted"))(0, 1.0, 2.0, 3.0) == 3);
  if (__builtin_cpu_supports("avx")) CHECK(call_wide(find("wide")) == 47);
  if (__builtin_cpu_supports("avx512f")) CHECK(call_widest(find("widest")) == 85);
#else
  (void)call_wide, (void)call_widest;
#endif
}
#elif defined __aarch64__
#include <sys/auxv.h>
#define HAS_SVE (getauxval(AT_HWCAP) & HWCAP_SVE)
/* `call_widest` passes bytes of 3 in z7 and a full p3, and `widest` adds them up. */
__asm__(
    ".text; .arch_extension sve; chained: mov x0, x18; ret\n"
    "widest: uaddv d0, p3, z7.b; fmov x0, d0; cntb x1; sub x0, x0, x1, lsl 1; sub x0, x0, x1; ret\n"
    "call_widest: mov z7.b, 3; ptrue p3.b; mov x16, x0; br x16");
extern char chained[] __attribute__((visibility("hidden"))), widest[] __attribute__((visibility("hidden")));
long call_widest(function) __attribute__((visibility("hidden")));

static void spoil(void) {
  if (HAS_SVE) __asm__ volatile(".arch_extension sve; pfalse p3.b");
  __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7; mov x\\n, 0; movi d\\n, 0; .endr; mov x8, 0; mov x18, 0" ::
                       : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x18", "v0", "v1", "v2", "v3", "v4",
                         "v5", "v6", "v7");
}
#define OWN(X) X(chained) X(widest)

static void check_own(function (*find)(const char *)) {
  static char marker;
  CHECK(__builtin_call_with_static_chain(((void *(*)(void))find("chained"))(), &marker) == &marker);
  if (HAS_SVE) CHECK(call_widest(find("widest")) == 0);
}
#else
__attribute__((regparm(3))) static int in_registers(int a, int b, int c) { return 100 * a + 10 * b + c; }
typedef float vector __attribute__((vector_size(16)));
static float wide(vector a, vector b) { return 10 * a[3] + b[2]; }

static void spoil(void) {
  __asm__ volatile("xor %%ecx, %%ecx; xor %%edx, %%edx; pxor %%xmm0, %%xmm0; pxor %%xmm1, %%xmm1" ::
                       : "ecx", "edx", "xmm0", "xmm1");
}
#define OWN(X) X(in_registers) X(wide)

static void check_own(function (*find)(const char *)) {
  CHECK(((__typeof__(&in_registers))find("in_registers"))(1, 2, 3) == 123);
  CHECK(((__typeof__(&wide))find("wide"))((vector){1, 2, 3, 4}, (vector){5, 6, 7, 8}) == 47);
}
#endif

#define EVERY(X) X(mixed) X(variadic) X(by_address) OWN(X)

/* For a symbol that is `absent_` and one of those names. */
static function stand_in(const char *symbol) {
  function found = NULL;
#define MATCH(name) if (!strcmp(symbol, "absent_" #name)) found = (function)name;
  EVERY(MATCH)
  errno = 5;
  spoil();
  return found;
}

static void check_arguments(function (*find)(const char *)) {
  for (int lap = 0; lap < 2; lap++) {
    function first = find("mixed");
    errno = 77;
    CHECK(((__typeof__(&mixed))first)(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18) == 18);
    CHECK(((__typeof__(&variadic))find("variadic"))(9, 1., 2., 3., 4., 5., 6., 7., 8., 9.) == 123456789);
    CHECK(((__typeof__(&by_address))find("by_address"))((struct large){{1, [8] = 2}}).words[0] == 3);
    check_own(find);
  }
}
