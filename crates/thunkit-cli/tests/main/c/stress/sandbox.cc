// Work under a filter that kills for any system call but those in ALLOWED, which is a list of numbers.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "kinds.h"

namespace {

// Makes malloc take its memory now, so that each later system call is thunkit's.
void fill_heap() {
  CHECK(mallopt(M_ARENA_MAX, 1) && mallopt(M_MMAP_MAX, 0) && mallopt(M_TRIM_THRESHOLD, 1 << 30));
  void *volatile memory = malloc(64 << 20);
  free(memory);
}

void enter_sandbox() {
  sock_filter rules[256] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  unsigned short count = 1;
  auto allow = [&](unsigned number) {
    CHECK(count < 250);
    rules[count++] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
    rules[count++] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  };
  allow(SYS_exit_group);
  for (char *next = getenv("ALLOWED"); *next;) allow(strtoul(next, &next, 10));
  rules[count++] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
  sock_fprog program = {count, rules};
  rlimit no_core = {0, 0};
  CHECK(setrlimit(RLIMIT_CORE, &no_core) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

// A filter is the thread's, so one that started earlier can play the build tool.
char watched[40];
sem_t is_watching, is_reloaded;

void *rebuild(void *) { return sem_wait(&is_watching), replace_file(watched, "hooked2.so"), nullptr; }

void use_watcher() {
  Own module{open_module(watched), thunkit_module_unload};
  auto report = [](uint64_t, const char *error, void *) { CHECK(!error && sem_post(&is_reloaded) == 0); };
  Own watcher{thunkit_module_watch(module, report, NULL), thunkit_watcher_free};
  sem_post(&is_watching), sem_wait(&is_reloaded);
  CHECK(((Getter *)thunkit_module_function(module, "version"))() == 2);
}

void use_missing_names() {
  CHECK(!thunkit_library_open("absent") && !thunkit_library_symbol(Own{thunkit_library_open("m"), thunkit_library_free}, "hypto"));
  CHECK(strstr(thunkit_error_message(), "hypot"));
}

void use_header() {
  Own declarations{thunkit_declarations_new(NULL), thunkit_declarations_free};
  need(thunkit_declarations_add_header(declarations, "any.h", NULL));
  Own signature{thunkit_declarations_signature(declarations, "from_header"), thunkit_signature_free};
}

void use_failing_helper() {
  Own libc{thunkit_remote_open("c", NULL), thunkit_remote_free};
  Own pause{thunkit_remote_function_parse(libc, "int pause(void)"), thunkit_remote_function_free};
  Own read{thunkit_remote_function_parse(libc, "size_t strnlen([in] char bytes[n], size_t n)"), thunkit_remote_function_free};
  static char bytes[4 << 20] = "four";
  char *start = bytes;
  size_t size = sizeof bytes, length;
  CHECK(need(thunkit_remote_call(read, &length, Arguments(start, size))) && length == 4);
  CHECK(thunkit_remote_set_timeout(libc, 0.01) && !thunkit_remote_call(pause, NULL, NULL));
  CHECK(thunkit_remote_fate(libc, NULL) == THUNKIT_FATE_TIMEOUT);
}

void call_freed_closure() {
  thunkit_function code = thunkit_closure_function(Own{thunkit_wide_narrow({[] {}, watched}), thunkit_closure_free});
  code();
}

void use(const char *name) {
  if (!strcmp(name, "watcher")) return use_watcher();
  if (!strcmp(name, "missing_names")) return use_missing_names();
  if (!strcmp(name, "header")) return use_header();
  if (!strcmp(name, "failing_helper")) return use_failing_helper();
  if (!strcmp(name, "freed")) return call_freed_closure();
  kind_named(name).use({5, 600});
}

}  // namespace

// WORK lists what to use. It ends with no further system call, and so does not print `passed`.
TEST(sandboxed) {
  fill_heap();
  if (getenv("WITHOUT_FILE")) forbid(SYS_open, ENOENT);
  if (strstr(getenv("WORK"), "watcher")) {
    pthread_t thread;
    sprintf(watched, "watched%d.so", getpid());
    replace_file(watched, "hooked1.so");
    CHECK(sem_init(&is_watching, 0, 0) == 0 && sem_init(&is_reloaded, 0, 0) == 0);
    CHECK(pthread_create(&thread, NULL, rebuild, NULL) == 0);
  }
  if (getenv("FROZEN")) CHECK(thunkit_reserve_callback_slots(100) && thunkit_reserve_slots(100)), thunkit_freeze();
  // The unwinder's first use wakes a futex.
  CHECK(!works([] { throw Refused(); }));
  char *work = strdup(getenv("WORK"));
  enter_sandbox();
  for (char *name; (name = strsep(&work, " "));) MUST_WORK(use(name));
  _exit(0);
}
