/* Remote libraries through thunkit.h. */
#include "../check.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <thunkit.h>

#define SAYS(text) (strstr(thunkit_error_message(), text) != NULL)
#define PARSE(text) thunkit_remote_function_parse(libc, text)

static thunkit_remote *libc;

static void open_libc(void) {
  libc = thunkit_remote_open("c", NULL);
  if (!libc) failed(__FILE__, __LINE__, thunkit_error_message());
}

static int remote_pid(void) {
  int pid = 0;
  thunkit_remote_function *function = PARSE("int getpid(void)");
  thunkit_remote_call(function, &pid, NULL);
  thunkit_remote_function_free(function);
  return pid;
}

TEST(strings_handles_and_errno_cross) {
  open_libc();
  CHECK(remote_pid() == thunkit_remote_process_id(libc) && remote_pid() != getpid());
  CHECK(strstr(thunkit_remote_target(libc), "-linux-gnu"));

  const char *types[] = {"long", "const char *"}, *format = "%ld %s", *word = "apples";
  thunkit_remote_function *variadic = PARSE("int asprintf([out] char **text, const char *format, ...)");
  thunkit_remote_function *print = thunkit_remote_function_with_variadic_arguments(variadic, types, 2);
  CHECK(thunkit_signature_count(thunkit_remote_function_signature(print)) == 4);
  char *handle, **place = &handle, bytes[3];
  long count = -5;
  int length;
  CHECK(thunkit_remote_call(print, &length, (void *[]){&place, &format, &count, &word}) && length == 9);
  CHECK(!strcmp(thunkit_remote_out_text(0), "-5 apples") && !thunkit_remote_text());
  CHECK(thunkit_remote_write(libc, handle, "+", 1) && thunkit_remote_read(libc, handle, bytes, 3) && !memcmp(bytes, "+5 ", 3));
  CHECK(!strcmp(thunkit_remote_read_text(libc, handle), "+5 apples"));
  CHECK(thunkit_remote_call(PARSE("void free(void *)"), NULL, (void *[]){&handle}));

  int bad = -1;
  CHECK(thunkit_remote_call(PARSE("int close(int)"), &length, (void *[]){&bad}) && length == -1 && errno == EBADF);
  thunkit_value number = {THUNKIT_VALUE_INT, 0, {ENOENT}};
  CHECK(thunkit_remote_call_checked(PARSE("char *strerror(int)"), &handle, &number, 1, &length) && length == 0);
  CHECK(!strcmp(thunkit_remote_text(), strerror(ENOENT)));

  thunkit_signature *signature = thunkit_signature_parse("int f(int)");
  thunkit_remote_function *absolute = thunkit_remote_function_new(libc, signature, signature, thunkit_remote_symbol(libc, "abs"));
  CHECK(thunkit_remote_call(absolute, &length, (void *[]){&bad}) && length == 1);

  thunkit_shared *shared = thunkit_remote_share(libc, 100);
  char *memory = thunkit_shared_address(shared);
  CHECK(thunkit_remote_call(PARSE("char *strcpy(char *to, const char *from)"), &handle, (void *[]){&memory, &word}));
  CHECK(handle == memory && !strcmp(memory, "apples"));
  thunkit_shared_free(shared);
}

static int compare(const int *a, const int *b) { return *a - *b; }

static void on_failure(const char *message, void *result, void *failures) {
  CHECK(!strcmp(message, "`atoi` failed: the helper was killed by SIGSEGV") && *(int *)result == 0);
  CHECK(thunkit_error_code() == THUNKIT_ERROR_HELPER);
  *(int *)result = -++*(int *)failures;
}

TEST(narrowed_functions_call_back_and_survive_a_crash) {
  open_libc();
  int numbers[700], failures = 0, signal;
  CHECK(!thunkit_remote_narrow(PARSE("int atoi(const char *)"), NULL, NULL) && SAYS("`on_failure` is NULL"));
  int (*parse)(const char *) = (int (*)(const char *))thunkit_callback_function(
      thunkit_remote_narrow(PARSE("int atoi(const char *)"), on_failure, &failures));
  __typeof__(qsort) *sort = (__typeof__(qsort) *)thunkit_callback_function(thunkit_remote_narrow(
      PARSE("void qsort(void base[.size * .n], size_t n, size_t size, int (*)(const int a[1], const int b[1]))"),
      on_failure, &failures));
  CHECK(parse("12") == 12 && thunkit_remote_fate(libc, NULL) == THUNKIT_FATE_RUNNING);
  CHECK(parse(NULL) == -1 && thunkit_remote_fate(libc, &signal) == THUNKIT_FATE_SIGNAL && signal == SIGSEGV);
  CHECK(thunkit_remote_process_id(libc) == 0 && thunkit_remote_restart(libc));
  thunkit_remote_close(libc);
  HOT CHECK(parse("34") == 34);
  for (int at = 0; at < 700; at++) numbers[at] = at * 37 % 700;
  sort(numbers, 700, sizeof *numbers, (int (*)(const void *, const void *))compare);
  for (int at = 0; at < 700; at++) CHECK(numbers[at] == at);
}

TEST(options_and_mistakes_are_checked) {
  CHECK(!thunkit_remote_call(thunkit_remote_function_parse(thunkit_remote_open("nothing", NULL), "int f(void)"), NULL, NULL));
  CHECK(thunkit_error_code() == THUNKIT_ERROR_LIBRARY && SAYS("cannot open `nothing`"));
  CHECK(!thunkit_remote_open("c", &(thunkit_remote_options){.timeout = -1}) && SAYS("-1 seconds"));
  CHECK(!thunkit_remote_open("c", &(thunkit_remote_options){.target = "vax"}) && SAYS("unknown target"));
  CHECK(!thunkit_remote_open("c", &(thunkit_remote_options){.helper = "absent"}) && SAYS("./absent"));
  CHECK(!thunkit_remote_open("c", &(thunkit_remote_options){.runner = (const char *[]){"false", NULL}}) && SAYS("status 1"));
  CHECK(thunkit_error_code() == THUNKIT_ERROR_HELPER);
  open_libc();
  thunkit_remote_function *pause = PARSE("int pause(void)");
  CHECK(thunkit_remote_set_timeout(libc, 0.02) && !thunkit_remote_call(pause, NULL, NULL) && SAYS("`pause` timed out"));
  CHECK(thunkit_remote_fate(libc, NULL) == THUNKIT_FATE_TIMEOUT);
  thunkit_remote_function_free(pause), thunkit_remote_close(libc);
  CHECK(wait(NULL) == -1 && errno == ECHILD);
}

static void use_the_parents(void) {
  CHECK(!PARSE("int abs(int)") && SAYS("parent process's"));
  CHECK(thunkit_remote_restart(libc) && remote_pid() == thunkit_remote_process_id(libc));
  thunkit_remote_close(libc);
}

TEST(a_fork_and_closed_streams_leave_the_channel_alone) {
  char errors[256];
  int output = dup(1), length;
  close(0), close(1);
  open_libc();
  const char *noise = "noise";
  CHECK(thunkit_remote_call(PARSE("int puts(const char *)"), &length, (void *[]){&noise}));
  dup2(output, 1);
  CHECK(in_child(use_the_parents, errors) == 0 && remote_pid() == thunkit_remote_process_id(libc));
}

static int go[2], child;

/* Lets the child run, while the numbers are in the helper. */
static int compare_after_the_child(const int *a, const int *b) {
  int status;
  if (child) CHECK(close(go[1]) == 0 && waitpid(child, &status, 0) == child && status == 0);
  child = 0;
  return *a - *b;
}

TEST(the_child_of_a_fork_leaves_its_parents_buffers_alone) {
  open_libc();
  thunkit_remote_function *length = PARSE("size_t strlen(const char *)");
  thunkit_remote_function *sort = PARSE("void qsort(int base[n], size_t n, size_t, int (*)(const int a[1], const int b[1]))");
  int numbers[] = {3, 1, 2}, *base = numbers, status;
  size_t count = 3, size = sizeof *numbers;
  const char *noise = "a string as long as the numbers";
  CHECK(pipe(go) == 0);
  child = fork();
  if (child == 0) {
    close(go[1]);
    _exit(read(go[0], &status, 1) != 0 || thunkit_remote_call(length, NULL, (void *[]){&noise}));
  }
  int (*comparator)(const int *, const int *) = compare_after_the_child;
  CHECK(thunkit_remote_call(sort, NULL, (void *[]){&base, &count, &size, &comparator}));
  CHECK(numbers[0] == 1 && numbers[1] == 2 && numbers[2] == 3);
}

TEST(the_helper_has_none_of_the_programs_files_on_an_old_kernel) {
  int file = dup2(1, 100), request = F_GETFD, flags = 0;
  forbid(SYS_close_range, ENOSYS);
  open_libc();
  CHECK(thunkit_remote_call(PARSE("int fcntl(int, int)"), &flags, (void *[]){&file, &request}));
  CHECK(file == 100 && flags == -1 && errno == EBADF);
}

TEST(the_helper_dies_with_its_parent) {
  int ends[2], helper, status;
  CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && pipe(ends) == 0);
  pid_t parent = fork();
  if (parent == 0) {
    open_libc();
    helper = remote_pid();
    CHECK(write(ends[1], &helper, sizeof helper) == sizeof helper);
    thunkit_remote_call(PARSE("int pause(void)"), NULL, NULL);
    _exit(1);
  }
  close(ends[1]);
  CHECK(read(ends[0], &helper, sizeof helper) == sizeof helper);
  /* A stopped helper cannot notice anything for itself. */
  CHECK(kill(helper, SIGSTOP) == 0 && kill(parent, SIGKILL) == 0 && waitpid(parent, NULL, 0) == parent);
  CHECK(waitpid(helper, &status, 0) == helper && WTERMSIG(status) == SIGKILL);
}
