// Each system call and each allocation fails in turn, in a process of its own that has not used thunkit yet.
// thunkit must give the right results or an error, and must work at the next attempt.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>

#include "faults.h"
#include "heap.h"

namespace {

// Enough calls for promotion.
Trial trial = {5, 600};

// The status of a child whose work ended before the turn came.
constexpr int NOTHING_FAILED = 3;

// What the next child does.
void (*use)(Trial);
long turn;
bool fails_for_good, is_file_gone, only_interrupts;

// Where there are hundreds of turns, only one in STRIDE is taken. SEED says which.
long stride = 1;
void take_some_turns() { stride = atoi(getenv("STRIDE")); }

// Gives each turn to a child, and says whether there was any.
bool take_turns(const char *name, void (*child)(), bool (*is_excused)(const char *errors) = NULL) {
  for (long taken = 0;; taken++) {
    turn = taken == 0 ? 0 : 1 + (taken - 1) * stride + strtoull(getenv("SEED"), NULL, 10) % stride;
    char errors[256];
    alarm(120);
    int status = in_child(child, errors);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NOTHING_FAILED) return taken > 0;
    if (status == 0 || (is_excused && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT && is_excused(errors))) continue;
    fprintf(stderr, "%s, turn %ld%s: status %#x\n%s\n", name, turn, fails_for_good ? " and on" : "", status, errors);
    CHECK(status == 0);
  }
}

void check_attempts(bool (*stop_failing)()) {
  bool has_worked = works([] { use(trial); }), has_failed = stop_failing();
  if (!has_failed) CHECK(has_worked), _exit(NOTHING_FAILED);
  CHECK(has_worked || !only_interrupts);
  MUST_WORK(use(trial));
}

// System calls. A filter hands each to a thread that has no filter, which lets it go on or answers with an error.

int listener;
sem_t is_listening;
std::atomic<bool> is_armed, has_failed;

bool is_chosen(int number) {
  // A signal can cut these short even on a local file.
  if (only_interrupts) return number == SYS_copy_file_range || number == SYS_fallocate;
  // Linux frees a descriptor even if `close` fails, but a filter does not, and starting a helper waits for that.
  return number != SYS_close || use != use_remote;
}

void *supervise(void *) {
  sem_wait(&is_listening);
  for (long seen = 0;;) {
    seccomp_notif call = {};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;
    seccomp_notif_resp answer = {call.id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    // Only the engine uses `open`. glibc and Rust use `openat`.
    if (is_file_gone && call.data.nr == SYS_open) {
      answer = {call.id, 0, -ENOENT, 0};
    } else if (is_armed && is_chosen(call.data.nr) && (seen++ == turn || (has_failed && fails_for_good))) {
      answer = {call.id, 0, only_interrupts ? -EINTR : -ENOMEM, 0};
      has_failed = true;
    }
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
}

void listen_to_system_calls() {
  // These cannot fail, or are what a message, a lock or the end of a thread is made of.
  // If `recvfrom` is refused, Rust's `Command::spawn` waits for the helper to end.
  constexpr unsigned SPARED[] = {SYS_futex,  SYS_exit,   SYS_exit_group, SYS_rt_sigreturn,    SYS_rt_sigprocmask,
                                 SYS_getpid, SYS_gettid, SYS_getppid,    SYS_sched_yield,     SYS_clock_gettime,
                                 SYS_brk,    SYS_rseq,   SYS_write,      SYS_clock_nanosleep, SYS_set_robust_list,
                                 SYS_tgkill, SYS_kill,   SYS_arch_prctl, SYS_set_tid_address, SYS_recvfrom};
  constexpr unsigned COUNT = sizeof SPARED / sizeof *SPARED;
  sock_filter rules[COUNT + 3] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (unsigned at = 0; at < COUNT; at++) rules[1 + at] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SPARED[at], uint8_t(COUNT - at), 0);
  rules[COUNT + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
  rules[COUNT + 2] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  sock_fprog program = {COUNT + 3, rules};
  pthread_t thread;
  CHECK(sem_init(&is_listening, 0, 0) == 0 && pthread_create(&thread, NULL, supervise, NULL) == 0);
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
  CHECK(listener >= 0 && sem_post(&is_listening) == 0);
}

void fail_a_system_call() {
  // malloc then needs only `brk`. Its failures have a test of their own.
  CHECK(mallopt(M_ARENA_MAX, 1) && mallopt(M_MMAP_MAX, 0));
  listen_to_system_calls();
  is_armed = true;
  check_attempts([] { return is_armed = false, has_failed.load(); });
}

bool fail_each_system_call(const Kind &kind) {
  use = kind.use;
  fails_for_good = true, take_turns(kind.name, fail_a_system_call);
  return fails_for_good = false, take_turns(kind.name, fail_a_system_call);
}

// Allocations.

size_t least_to_fail;

void fail_an_allocation() {
  fail_allocation(turn, least_to_fail);
  check_attempts(stop_failing_allocations);
}

// Above the engine, the end of the process is a documented answer, if it comes with a message.
bool is_for_small_allocation(const char *errors) {
  size_t size;
  return (sscanf(errors, "memory allocation of %zu bytes failed", &size) == 1 && size < 1 << 17) ||
         strstr(errors, "no memory for") || strstr(errors, "cannot allocate memory for thread-local data") ||
         strstr(errors, "failed to register TLS destructor");
}

}  // namespace

TEST(each_system_call_of_the_engine_fails) {
  for (const Kind &kind : KINDS)
    if (!kind.runs_loader) CHECK(fail_each_system_call(kind) || kind.use == use_delayed_value);
}

TEST(each_system_call_fails_once_the_librarys_file_is_gone) {
  is_file_gone = true;
  for (const char *name : (const char *[]){"callback", "bound_closure", "drop_in_closure"})
    CHECK(fail_each_system_call(kind_named(name)));
}

TEST(each_system_call_of_a_link_fails) {
  take_some_turns();
  for (const Kind &kind : KINDS)
    if (kind.runs_loader && kind.use != use_remote) CHECK(fail_each_system_call(kind));
}

TEST(each_system_call_of_a_remote_library_fails) {
  take_some_turns();
  CHECK(fail_each_system_call(kind_named("remote")));
}

TEST(an_interrupted_system_call_is_made_again) {
  only_interrupts = true;
  for (const char *name : (const char *[]){"module", "remote"})
    use = kind_named(name).use, CHECK(take_turns(name, fail_a_system_call));
}

TEST(each_allocation_of_the_drop_in_fails) {
  for (const char *name : (const char *[]){"drop_in_call", "drop_in_closure"})
    use = kind_named(name).use, CHECK(take_turns(name, fail_an_allocation));
}

TEST(each_allocation_above_the_engine_fails) {
  take_some_turns();
  trial.laps = 2;
  // `stacker` asks once for a thread's stack, and frees the answer twice if glibc had no memory for it.
  MUST_WORK(use_deep_delayed_value(trial));
  for (const Kind &kind : KINDS)
    use = kind.use, CHECK(take_turns(kind.name, fail_an_allocation, is_for_small_allocation));
}

void fail_each_large_allocation(const char *name, void (*work)(Trial)) {
  use = work, least_to_fail = 1 << 20;
  CHECK(take_turns(name, fail_an_allocation));
}
