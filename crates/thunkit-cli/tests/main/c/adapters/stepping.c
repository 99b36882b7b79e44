/* A profiler's signal may land on any instruction. The trap flag sends one after each. */
#include "shorthand.h"

#if defined __linux__ && (defined __i386__ || defined __x86_64__)
#include <dlfcn.h>
#include <signal.h>
#include <ucontext.h>
#include <unwind.h>

#ifdef __i386__
#define REG_IP REG_EIP
#else
#define REG_IP REG_RIP
#endif
enum { TRAP_FLAG = 0x100 };

static void *volatile wanted;
static volatile int steps, lost;
static volatile bool is_stepping;

static _Unwind_Reason_Code look(struct _Unwind_Context *context, void *found) {
  *(bool *)found = (void *)_Unwind_GetIP(context) == wanted;
  return *(bool *)found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void on_trap(int number __attribute__((unused)), siginfo_t *info __attribute__((unused)), void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (is_stepping ? TRAP_FLAG : 0);
  /* A slot or a compiled leaf has no unwind data, and no symbols. */
  Dl_info place;
  bool found = false;
  _Unwind_Backtrace(look, &found);
  if (!dladdr((void *)registers[REG_IP], &place) || !strstr(place.dli_fname, "libthunkit")) return;
  steps++;
  if (found) return;
  lost++;
  fprintf(stderr, "lost at %#tx\n", (char *)registers[REG_IP] - (char *)place.dli_fbase);
}

#define STEPPER(name, type, use)             \
  static NOINLINE int name(void *function) { \
    wanted = __builtin_return_address(0);    \
    is_stepping = true;                      \
    raise(SIGTRAP);                          \
    int result = AS(type, function) use;     \
    is_stepping = false;                     \
    return result;                           \
  }

struct triple { int a, b, c; };
static NOINLINE int plain(int a, int b, int c) { return a + b + c; }
static MS_ABI int other(int a, int b, int c) { return a + b + c; }
static MS_ABI int other_with_context(int a, int b, int c, void *context) { return a + b + c + !!context; }
STEPPER(step_plain, plain, (1, 2, 3))
STEPPER(step_other, other, (1, 2, 3))
STEPPER(step_triple, struct triple(int), (1).a)

static void six(const thunkit_signature *signature __attribute__((unused)), void *result,
                void **arguments __attribute__((unused)), void *data __attribute__((unused))) {
  *(int *)result = 6;
}

static void *callback(const char *text) {
  return (void *)thunkit_callback_function(thunkit_callback_new(thunkit_signature_parse(text), six, NULL));
}

TEST(a_backtrace_is_whole_from_every_instruction_of_a_frame) {
#ifdef __i386__
  const char *second = "int __attribute__((stdcall)) f(int, int, int)";
#else
  const char *second = "int __attribute__((ms_abi)) f(int, int, int)";
#endif
  const char *first = "int f(int, int, int)";
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
  CHECK(step_plain(callback(first)) == 6);
  CHECK(step_other(callback(second)) == 6);
  CHECK(step_triple(callback("struct triple { int a, b, c; } f(int)")) == 6);
  thunkit_closure *bound =
      thunkit_bind(thunkit_signature_parse(second), (thunkit_function)other_with_context, NULL, THUNKIT_CONTEXT_LAST);
  CHECK(step_other((void *)thunkit_closure_function(bound)) == 6);
  CHECK(step_other((void *)finish(recipe_of(first, second), (void *)plain, false)) == 6);
  CHECK(step_plain((void *)finish(recipe_of(second, first), (void *)other, false)) == 6);
  CHECK(steps > 100 && lost == 0);
}
#endif
