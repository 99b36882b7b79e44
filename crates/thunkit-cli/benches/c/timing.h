// The method of every benchmark: contestants take turns in one process, and each keeps its best batch.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#define REQUIRE(condition)                                                   \
  do {                                                                       \
    if (!(condition)) {                                                      \
      fprintf(stderr, "%s:%d: wrong: %s\n", __FILE__, __LINE__, #condition); \
      exit(1);                                                               \
    }                                                                        \
  } while (0)

// Hides a value from the optimiser, which also cannot merge code that differs in `Site`.
template <int Site = 0, class T> T opaque(T value) {
  asm volatile("" : "+r"(value) : "i"(Site));
  return value;
}

// Does its job so many times, and checks the result.
using Loop = std::function<void(long)>;

inline double nanoseconds_each(const Loop &loop, long count) {
  auto start = std::chrono::steady_clock::now();
  loop(count);
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / count;
}

// Where the loader puts things is worth a cycle, and memory that the machine has never used is slow. So a benchmark
// runs several times in one folder, and this gives the best that each contestant has done here.
inline std::vector<double> best_so_far(std::vector<double> times) {
  static int races;
  std::string path = "race-" + std::to_string(races++);
  std::ifstream earlier(path);
  for (double &time : times)
    if (double best; earlier >> best) time = std::min(time, best);
  std::ofstream kept(path);
  for (double time : times) kept << time << '\n';
  return times;
}

inline std::vector<double> race(const std::vector<Loop> &loops, long count = 10000, int rounds = 200) {
  std::vector<double> best(loops.size(), INFINITY);
  for (int round = 0; round < rounds; round++)
    for (size_t i = 0; i < loops.size(); i++) best[i] = std::min(best[i], nanoseconds_each(loops[i], count));
  return best_so_far(best);
}

// Rows of times, printed as they come, and then their geometric means.
class Table {
  std::vector<double> logs;
  int rows = 0;

  static void print(const char *name, const std::vector<double> &times) {
    printf("| %s |", name);
    for (double time : times) printf(" %.1f |", time);
    printf("\n");
  }

 public:
  Table(const char *title, const std::vector<const char *> &columns) : logs(columns.size()) {
    printf("\n| %s |", title);
    for (auto column : columns) printf(" %s |", column);
    printf("\n|---|");
    for (size_t i = 0; i < columns.size(); i++) printf("---|");
    printf("\n");
  }

  void add(const char *name, const std::vector<double> &times) {
    print(name, times);
    for (size_t i = 0; i < times.size(); i++) logs[i] += log(times[i]);
    rows++;
  }

  std::vector<double> means() const {
    std::vector<double> means;
    for (double sum : logs) means.push_back(exp(sum / rows));
    print("**geometric mean**", means);
    return means;
  }
};

// The time of a floor or a peer that there is none of.
constexpr double NONE = NAN;

// Adds a row to the table of the benchmark `all`, if that is running.
inline void summary(const char *kind, const char *work, const char *face, double floor, double ours, double theirs, const char *peer) {
  const char *path = getenv("THUNKIT_BENCH_SUMMARY");
  if (!path) return;
  FILE *file = fopen(path, "a");
  REQUIRE(file && fprintf(file, "%s\t%s\t%s\t%f\t%f\t%f\t%s\n", kind, work, face, floor, ours, theirs, peer) > 0 && !fclose(file));
}

inline Loop on_two_threads(Loop loop) {
  return [loop](long count) {
    std::thread other(loop, count);
    loop(count);
    other.join();
  };
}

inline void print_targets_heading() { printf("\n| Work | Measured | Target | |\n|---|---|---|---|\n"); }

inline void at_least(const char *work, double measured, double target, const char *unit) {
  printf("| %s | %.2f%s | at least %g%s | %s |\n", work, measured, unit, target, unit, measured >= target ? "met" : "missed");
}

inline void at_most(const char *work, double measured, double target, const char *unit) {
  printf("| %s | %.2f%s | at most %g%s | %s |\n", work, measured, unit, target, unit, measured <= target ? "met" : "missed");
}

// A target that asks for more than the floor gives does not bind.
inline void faster(const char *work, double ours, double peer, double floor, double target) {
  if (peer / ours >= target || peer / floor >= target) return at_least(work, peer / ours, target, "×");
  printf("| %s | %.2f× | at least %g× | below the floor, which is %.2f× |\n", work, peer / ours, target, peer / floor);
}

inline double resident_bytes() {
  long pages = 0;
  FILE *statm = fopen("/proc/self/statm", "r");
  REQUIRE(statm && fscanf(statm, "%*d %ld", &pages) == 1);
  fclose(statm);
  return double(pages) * getpagesize();
}
