// Every kind of thunk at once, among threads, forks, signals, exceptions and unloading.
//
// It runs in rounds, each with new threads. Between rounds nothing is in use, so what the process holds must be what
// it held after the warm-up. The seed decides what each thread does, though not how they interleave.
#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

#include <atomic>

#include "kinds.h"

namespace {

constexpr int THREADS = 4, STEPS = 60, WARM_UP_ROUNDS = 2, LEAST_ROUNDS = 5;

struct Random {
  uint64_t state;
  unsigned below(unsigned limit) { return ((state = state * 6364136223846793005 + 1442695040888963407) >> 33) % limit; }
  Trial trial() { return {below(1 << 20), below(4) ? (int)below(20) : 600}; }
};

// What all threads use.
char module_path[40];
thunkit_module *module;
thunkit_overlays *overlays;
thunkit_remote *libc;
thunkit_delayed *value_of_round;
std::atomic<long> module_calls, overlay_calls, computations, signals, forks, steps;

// A child cannot use the loader, or a link, that another thread was using at the fork.
pthread_rwlock_t loading = PTHREAD_RWLOCK_INITIALIZER;

struct Loading {
  Loading(bool is_wanted = true) : is_held(is_wanted) { CHECK(!is_held || pthread_rwlock_rdlock(&loading) == 0); }
  ~Loading() { CHECK(!is_held || pthread_rwlock_unlock(&loading) == 0); }
  bool is_held;
};

template <class T> T *of_module(const char *name) { return (T *)need(thunkit_module_function(module, name)); }
template <class T> T *of_overlays(const char *name) { return (T *)need(thunkit_overlays_function(overlays, name)); }

// Goes through the module and two overlays, one inside the other.
void use_shared_links(Trial trial) {
  static constexpr auto in_b = [](long number) { return of_overlays<Around>("shared_b_around")(twice, number); };
  static constexpr auto in_a = [](long number) { return of_overlays<Around>("shared_a_around")(in_b, number); };
  check_calls({0, trial.laps % 20}, 3, [](long number) { return of_module<Around>("around")(in_a, number); });
  of_module<Getter>("next")(), module_calls++;
  of_overlays<Getter>("shared_a_next")(), overlay_calls++;
  CHECK(of_overlays<Getter>("shared_c_version")() == 1);
}

void reload(Random &random) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  if (pthread_mutex_trylock(&turn)) return;
  long version = 1 + random.below(2);
  replace_file(module_path, version == 1 ? "hooked1.so" : "hooked2.so");
  need(thunkit_module_reload(module, 100));
  CHECK(of_module<Getter>("version")() == version);
  pthread_mutex_unlock(&turn);
}

const Kind &any_kind(Random &random) {
  const Kind &kind = KINDS.first[random.below(KINDS.last - KINDS.first)];
  // A helper takes as long to start as a hundred of the others.
  return kind.use == use_remote && random.below(4) ? any_kind(random) : kind;
}

void fork_and_go_on(Random &random) {
  bool may_load = pthread_rwlock_trywrlock(&loading) == 0;
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(100);
    for (int step = 0; step < 8; step++)
      if (const Kind &kind = any_kind(random); may_load || !kind.runs_loader) MUST_WORK(kind.use(random.trial()));
    if (may_load) MUST_WORK(use_shared_links(random.trial()));
    _exit(0);
  }
  if (may_load) pthread_rwlock_unlock(&loading);
  int status;
  while (waitpid(child, &status, 0) != child) CHECK(errno == EINTR);
  CHECK(status == 0);
  forks++;
}

void step(Random &random) {
  unsigned choice = random.below(100);
  if (choice < 2) return fork_and_go_on(random);
  if (choice < 5) return Loading(), reload(random);
  if (choice < 15) return Loading(), use_shared_links(random.trial());
  if (choice < 20) return check_remote_calls(libc, random.trial());
  if (choice < 25) return CHECK(*(long *)need(thunkit_force(value_of_round)) == 42);
  const Kind &kind = any_kind(random);
  Loading(kind.runs_loader), kind.use(random.trial());
}

// Each kind of thunk that may be a signal handler is one, and calls through the others.
constexpr int SIGNALS[] = {SIGUSR1, SIGUSR2, SIGURG, SIGWINCH};
thunkit_caller *caller;
long (*adapted)(long);
ffi_cif long_cif, handler_cif;

void on_signal(int number, void *expected) {
  int before = errno;
  long given = signals++, result, other;
  thunkit_call(caller, FUNCTION(adapted), &result, Arguments(given));
  ffi_call(&long_cif, FFI_FN(twice), &other, Arguments(given));
  CHECK(number == (intptr_t)expected && result == 2 * given && other == result && errno == before);
}

void install_handlers() {
  static ffi_type *one_long = &ffi_type_slong, *one_int = &ffi_type_sint;
  CHECK(ffi_prep_cif(&long_cif, FFI_DEFAULT_ABI, 1, one_long, &one_long) == FFI_OK);
  CHECK(ffi_prep_cif(&handler_cif, FFI_DEFAULT_ABI, 1, &ffi_type_void, &one_int) == FFI_OK);
  caller = need(thunkit_caller_new(Parsed("long f(long)")));
  thunkit_recipe *recipe = thunkit_recipe_new(Parsed("long f([value] long)"), Parsed("long f(long)"));
  adapted = (long (*)(long))need(thunkit_adapter_function(thunkit_adapter_new(thunkit_plan_new(recipe), FUNCTION(twice))));

  Parsed handler("void f(int)");
  auto handle = [](auto, void *, void **all, void *expected) { on_signal(argument<int>(all, 0), expected); };
  void *code;
  ffi_closure *closure = (ffi_closure *)need(ffi_closure_alloc(sizeof *closure, &code));
  CHECK(ffi_prep_closure_loc(closure, &handler_cif, handle, (void *)SIGUSR2, code) == FFI_OK);
  thunkit_value bound = {THUNKIT_VALUE_POINTER, 0, {SIGWINCH}};
  recipe = thunkit_recipe_new(Parsed("void f(int, void *)"), handler);
  thunkit_recipe_bind(recipe, 1, &bound);
  thunkit_function handlers[] = {
      thunkit_callback_function(thunkit_callback_new(handler, handle, (void *)SIGUSR1)),
      FUNCTION(code),
      thunkit_closure_function(thunkit_closure_new(handler, FUNCTION(on_signal), (void *)SIGURG, THUNKIT_CONTEXT_LAST)),
      thunkit_adapter_function(thunkit_adapter_new(thunkit_plan_new(recipe), FUNCTION(on_signal))),
  };
  for (int index = 0; index < 4; index++) {
    struct sigaction action = {};
    action.sa_handler = (void (*)(int))need(handlers[index]);
    // The others make system calls fail with EINTR.
    action.sa_flags = index % 2 ? SA_RESTART : 0;
    CHECK(sigaction(SIGNALS[index], &action, NULL) == 0);
  }
}

void open_shared() {
  sprintf(module_path, "soak%d.so", getpid());
  replace_file(module_path, "hooked1.so");
  module = open_module(module_path);
  overlays = open_overlays("shared_");
  libc = need(thunkit_remote_open("c", NULL));
}

void run_round(Random &random) {
  static std::atomic<int> running;
  auto work = [](void *seed) -> void * {
    Random own = {(uint64_t)seed};
    for (int left = STEPS; left--; steps++) MUST_WORK(step(own));
    return running--, nullptr;
  };
  auto compute = [](void *value, void *) { return usleep(2000), computations++, *(long *)value = 42, true; };
  Own value{value_of_round = thunkit_by_need(sizeof(long), compute, NULL, NULL), thunkit_delayed_free};
  pthread_t threads[THREADS];
  running = THREADS, computations = 0;
  for (auto &thread : threads) CHECK(pthread_create(&thread, NULL, work, (void *)(uint64_t)random.below(1u << 31)) == 0);
  // How many signals there are depends on time, so they have numbers of their own.
  for (Random own = random; running; usleep(100)) pthread_kill(threads[own.below(THREADS)], SIGNALS[own.below(4)]);
  for (auto thread : threads) CHECK(pthread_join(thread, NULL) == 0);

  // No call was lost in a reload or an eviction.
  CHECK(of_module<Getter>("next")() == ++module_calls && of_overlays<Getter>("shared_a_next")() == ++overlay_calls);
  CHECK(computations <= 1);
  thunkit_module_unload_old_copies(module);
  thunkit_overlays_trim(overlays);
  CHECK(thunkit_overlays_resident_count(overlays) == 1);
  // With no thread in the loader, a child can use everything.
  fork_and_go_on(random);
}

long resident_kib(int process) {
  char path[40];
  long pages;
  sprintf(path, "/proc/%d/statm", process);
  Own file{fopen(path, "r"), +[](FILE *file) { fclose(file); }};
  CHECK(fscanf(file, "%*d %ld", &pages) == 1);
  return pages * (getpagesize() / 1024);
}

struct Holdings {
  long resident = (malloc_trim(0), resident_kib(getpid())), helper = resident_kib(thunkit_remote_process_id(libc));
  long heap = (mallinfo2().uordblks + mallinfo2().hblkhd) / 1024, mappings = count_mappings("????", false);
  long descriptors = 0;

  Holdings() {
    Own folder{opendir("/proc/self/fd"), +[](DIR *folder) { closedir(folder); }};
    while (readdir(folder)) descriptors++;
  }

  void print(const char *when) const {
    fprintf(stderr, "%s: %ld KiB resident, %ld KiB of heap, %ld mappings, %ld descriptors; the helper has %ld KiB\n", when,
            resident, heap, mappings, descriptors, helper);
  }

  // The margins are for what is kept up to a peak: leaves, blocks of slots, lanes, and glibc's stacks and arenas.
  bool is_near(const Holdings &warm) const {
    return resident <= warm.resident + 8192 && helper <= warm.helper + 2048 && heap <= warm.heap + 128 &&
           mappings <= warm.mappings + 48 && descriptors == warm.descriptors;
  }
};

double now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

void soak(Random random, double seconds) {
  double end = now() + seconds;
  install_handlers(), open_shared();
  for (const Kind &kind : KINDS) kind.use({0, 600});
  for (int round = 0; round < WARM_UP_ROUNDS; round++) run_round(random);
  Holdings warm;
  warm.print("warm");
  for (int round = WARM_UP_ROUNDS; round < LEAST_ROUNDS || now() < end; round++) {
    alarm(120);
    run_round(random);
    if (Holdings held; !held.is_near(warm)) held.print("grown"), CHECK(held.is_near(warm));
  }
  Holdings().print("last");
  fprintf(stderr, "%ld steps, %ld signals, %ld forks, %ld reloads\n", +steps, +signals, +forks,
          (long)thunkit_module_version(module) - 1);
  CHECK(signals > 0 && forks > 0);
  thunkit_remote_free(libc), thunkit_overlays_free(overlays), thunkit_module_unload(module);
  CHECK(unlink(module_path) == 0 && wait(NULL) == -1 && errno == ECHILD);
}

}  // namespace

TEST(soak) { MUST_WORK(soak({strtoull(getenv("SEED"), NULL, 10)}, atof(getenv("SECONDS")))); }
