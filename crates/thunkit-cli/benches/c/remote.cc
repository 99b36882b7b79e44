// Calls into a helper, beside a child process that is reached by spinning on shared memory, or through pipes.
// The helper opens this same library.
#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thunkit.h>

#include <atomic>
#include <cstring>
#include <string>

#include "timing.h"

extern "C" int add(int a, int b) { return a + b; }
extern "C" int add_through(int (*function)(int, int), int a) { return function(a, 1); }
extern "C" int touch(unsigned char *bytes, size_t size) { return bytes[size - 1] = bytes[0] + 1; }

static int cores[2];

static void pin(pid_t thread, int core) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(core, &set);
  REQUIRE(sched_setaffinity(thread, sizeof set, &set) == 0);
}

static pid_t child(int core, const std::function<void()> &serve) {
  pid_t id = fork();
  if (id == 0) prctl(PR_SET_PDEATHSIG, SIGKILL), pin(0, core), serve(), _exit(0);
  return id;
}

template <class T> void send(int pipe, const T &value) { REQUIRE(write(pipe, &value, sizeof value) == sizeof value); }

static void end(pid_t id) { kill(id, SIGKILL), waitpid(id, nullptr, 0); }

static void relax() {
#if defined __x86_64__ || defined __i386__
  __builtin_ia32_pause();
#endif
}

// Nanoseconds that all the threads of a process have run.
static double cpu_time(pid_t id) {
  std::string folder = "/proc/" + std::to_string(id) + "/task/";
  DIR *threads = opendir(folder.c_str());
  double sum = 0, time;
  while (dirent *entry = readdir(threads))
    if (FILE *file = fopen((folder + entry->d_name + "/schedstat").c_str(), "r"))
      sum += entry->d_name[0] != '.' && fscanf(file, "%lf", &time) == 1 ? time : 0, fclose(file);
  closedir(threads);
  return sum;
}

static void on_failure(const char *message, void *, void *) { fprintf(stderr, "%s\n", message), exit(1); }

int main() {
  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) >= 2);
  for (int core = 0, found = 0; found < 2; core++)
    if (CPU_ISSET(core, &allowed)) cores[found++] = core;
  pin(0, cores[0]);

  // One cache line with a turn, the arguments and the result. The server sleeps in a pipe between batches.
  struct Line { std::atomic<int> turn; int a, b; };
  auto line = (Line *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  int start[2], there[2], back[2];
  REQUIRE(pipe(start) == 0 && pipe(there) == 0 && pipe(back) == 0);
  pid_t spinner = child(cores[1], [&] {
    for (long count; read(start[0], &count, sizeof count) > 0;)
      while (count--) {
        while (line->turn.load(std::memory_order_acquire) != 1) relax();
        line->a = add(line->a, line->b), line->turn.store(0, std::memory_order_release);
      }
  });
  pid_t piper = child(cores[1], [&] {
    for (int pair[2], sum; read(there[0], pair, sizeof pair) > 0;) sum = add(pair[0], pair[1]), send(back[1], sum);
  });
  Loop spinning = [&](long count) {
    int sum = 0;
    send(start[1], count);
    for (long lap = 0; lap < count; lap++) {
      line->a = sum, line->b = 1, line->turn.store(1, std::memory_order_release);
      while (line->turn.load(std::memory_order_acquire) != 0) relax();
      sum = line->a;
    }
    REQUIRE(sum == count);
  };
  Loop pipes = [&](long count) {
    int pair[2] = {0, 1};
    for (long lap = 0; lap < count; lap++) {
      send(there[1], pair);
      REQUIRE(read(back[0], pair, sizeof *pair) > 0);
    }
    REQUIRE(pair[0] == count);
  };

  thunkit_remote *remote = thunkit_remote_open("./libbench.so", nullptr);
  auto parse = [&](const char *text) {
    thunkit_remote_function *function = thunkit_remote_function_parse(remote, text);
    if (!function) on_failure(thunkit_error_message(), nullptr, nullptr);
    return function;
  };
  auto sum_of = parse("int add(int a, int b)"), through = parse("int add_through(int (*)(int, int), int a)");
  auto narrow = (decltype(add) *)thunkit_callback_function(thunkit_remote_narrow(sum_of, on_failure, nullptr));
  // Each of these adds one to a sum.
  auto counting = [](auto step) -> Loop {
    return [=](long count) {
      int sum = 0;
      for (long lap = 0; lap < count; lap++) step(sum);
      REQUIRE(sum == count);
    };
  };
  int one = 1;
  auto local = add;
  Loop calls = counting([&](int &sum) { void *arguments[] = {&sum, &one}; thunkit_remote_call(sum_of, &sum, arguments); });
  Loop narrowed = counting([&](int &sum) { sum = narrow(sum, 1); });
  Loop callbacks = counting([&](int &sum) { void *arguments[] = {&local, &sum}; thunkit_remote_call(through, &sum, arguments); });
  pid_t helper = thunkit_remote_process_id(remote);

  Table table("int(int, int), ns", {"thunkit_remote_call", "narrowed", "with a callback", "pipes", "bare spinning"});
  pin(helper, cores[1]);
  auto two = race({calls, narrowed, callbacks, spinning}, 5000, 100);
  two.insert(two.begin() + 3, race({pipes}, 500, 20)[0]);
  table.add("two cores", two);
  pin(helper, cores[0]), pin(piper, cores[0]);
  auto single = race({calls, narrowed, callbacks, pipes}, 3000, 30);
  single.push_back(NAN);
  table.add("one core", single);
  end(spinner), end(piper), pin(helper, cores[1]);

  size_t size = 64 << 20;
  std::vector<unsigned char> ours(size, 1), copy(size, 1);
  auto shared = (unsigned char *)thunkit_shared_address(thunkit_remote_share(remote, size));
  auto passing = [&](const char *text, unsigned char *bytes) -> Loop {
    return [&, function = parse(text), bytes](long) mutable {
      int last = 0;
      void *arguments[] = {&bytes, &size};
      REQUIRE(thunkit_remote_call(function, &last, arguments) && last == bytes[0] + 1);
    };
  };
  auto copying = [&](long ways) -> Loop {
    return [&, ways](long) {
      memcpy(opaque(copy.data()), ours.data(), size);
      if (ways == 2) memcpy(opaque(ours.data()), opaque(copy.data()), size);
    };
  };
  const char *both = "int touch([in, out] unsigned char bytes[size], size_t size)";
  auto large = race({passing("int touch(const unsigned char bytes[size], size_t size)", ours.data()),
                     passing("int touch([out] unsigned char bytes[size], size_t size)", ours.data()),
                     passing(both, ours.data()), passing(both, shared), copying(1), copying(2)}, 1, 30);
  for (double &time : large) time /= 1000;
  Table("64 MB, µs", {"[in]", "[out]", "[in, out]", "shared", "memcpy", "there and back"}).add("one call", large);

  usleep(100000);
  double before = cpu_time(helper);
  sleep(1);
  double idle = cpu_time(helper) - before;

  summary("Remote", "a call, on two cores", "C", two[4], two[0], two[3], "pipes");
  summary("Remote", "a call, on one core", "C", NONE, single[0], single[3], "pipes");
  summary("Remote", "64 MB in and out", "C", 1000 * large[5], 1000 * large[2], NONE, "");

  print_targets_heading();
  at_most("calls on two cores, against bare spinning", two[0] / two[4], 3, "×");
  at_most("narrowed calls, likewise", two[1] / two[4], 3, "×");
  at_most("calls on one core, against pipes", single[0] / single[3], 1.2, "×");
  at_most("64 MB in, against a memcpy", large[0] / large[4], 1.5, "×");
  at_most("64 MB out, against a memcpy", large[1] / large[4], 1.5, "×");
  at_most("64 MB in and out, against two", large[2] / large[5], 1.5, "×");
  at_most("the helper's CPU time in an idle second", idle, 0, " ns");
}
