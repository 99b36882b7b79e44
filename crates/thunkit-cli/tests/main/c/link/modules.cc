#include <pthread.h>
#include <setjmp.h>
#include <thunkit.h>

#include <atomic>
#include <string>

#include "../check.h"

#ifdef __linux__
#include <sys/syscall.h>
#endif

#define NAME(name) name
#include "libraries/module.h"

#define OF_MODULE(name) ((decltype(&name))thunkit_module_function(module, #name))
#define OF_OVERLAY(prefix, name) ((decltype(&name))thunkit_overlays_function(overlays, #prefix "_" #name))

static thunkit_module *module;
static thunkit_overlays *overlays;
static std::string path, changes;

static void copy_build(const char *from) {
  static char bytes[1 << 20];
  FILE *in = fopen(from, "rb"), *out = fopen(path.c_str(), "wb");
  CHECK(in && out && fwrite(bytes, 1, fread(bytes, 1, sizeof bytes, in), out) > 0);
  CHECK(fclose(in) == 0 && fclose(out) == 0);
}

static thunkit_declarations *declarations_of(const char *file) {
  char text[4096] = {0};
  FILE *in = fopen(file, "rb");
  CHECK(in && fread(text, 1, sizeof text - 1, in) > 0 && fclose(in) == 0);
  thunkit_declarations *declarations = thunkit_declarations_new(NULL);
  CHECK(thunkit_declarations_add(declarations, text));
  return declarations;
}

static void open_module(const char *build, const char *const *entries) {
  path = "game" + std::to_string(getpid()) + ".so";
  copy_build(build);
  thunkit_declarations *declarations = entries ? NULL : declarations_of("plain.h");
  module = thunkit_module_open(path.c_str(), entries, declarations);
  thunkit_declarations_free(declarations);
  CHECK(module);
}

TEST(a_module_is_reloaded_by_hand_and_by_a_watcher) {
  static std::atomic<int> reported, failures;
  const char *entries[] = {"version", NULL};
  open_module("plain1.so", entries);
  auto current = OF_MODULE(version);
  copy_build("plain2.so");
  CHECK(current() == 1 && thunkit_module_reload(module, 0) && current() == 2 && current == OF_MODULE(version));
  copy_build("a.so");
  CHECK(!thunkit_module_reload(module, 0) && thunkit_error_code() == THUNKIT_ERROR_SYMBOL);
  CHECK(current() == 2 && thunkit_module_version(module) == 2 && thunkit_module_unload_old_copies(module) == 1);
  CHECK(!OF_MODULE(add) && !thunkit_module_open("plain1.so", NULL, NULL));

  auto report = [](uint64_t version, const char *error, void *) { error ? failures++ : reported = version; };
  thunkit_watcher *watcher = thunkit_module_watch(module, report, NULL);
  CHECK(watcher);
  copy_build("plain.h");
  while (!failures) usleep(1000);
  copy_build("plain1.so");
  while (reported != 3) usleep(1000);
  CHECK(current() == 1);
  thunkit_watcher_free(watcher);
  thunkit_module_unload(module);
  CHECK(remove(path.c_str()) == 0);
}

static void check_hand_over() {
  static std::atomic<bool> is_done;
  static std::atomic<int> calls;
  open_module("hooked1.so", NULL);
  pthread_t threads[2];
  auto work = [](void *) -> void * {
    for (auto next = OF_MODULE(add); !is_done; calls++) next();
    return NULL;
  };
  for (auto &thread : threads) CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
  while (calls < 100) usleep(1000);
  for (int lap = 0; lap < 20; lap++) {
    copy_build(lap % 2 ? "hooked1.so" : "hooked2.so");
    CHECK(thunkit_module_reload(module, 60) && OF_MODULE(version)() == 2 - lap % 2);
  }
  is_done = true;
  for (auto thread : threads) pthread_join(thread, NULL);
  CHECK(OF_MODULE(add)() == calls + 1);
  thunkit_module_unload(module);
  CHECK(remove(path.c_str()) == 0);
}

TEST(state_is_handed_over_under_calling_threads) { check_hand_over(); }

// Room for one of a.so, which has hooks, and b.so.
static void open_overlays(const char *third = NULL) {
  auto on_change = [](thunkit_overlay_change change, const char *path, size_t count, size_t bytes, void *) {
    CHECK(count == thunkit_overlays_resident_count(overlays) && bytes == thunkit_overlays_resident_bytes(overlays));
    changes += {"+-!"[change], path[strlen(path) - 4]};
  };
  thunkit_overlay_list *list = thunkit_overlay_list_new(1, false);
  thunkit_overlay_list_handlers(list, on_change, NULL, NULL);
  for (std::string name : {"a", "b"}) {
    thunkit_declarations *declarations = declarations_of((name + ".h").c_str());
    thunkit_overlay_list_add(list, (name + ".so").c_str(), NULL, declarations);
    const char *entries[] = {"unique_add", NULL};
    thunkit_declarations_add(declarations, "int unique_add(void);");
    if (third && name == "b") thunkit_overlay_list_add(list, third, entries, declarations);
    thunkit_declarations_free(declarations);
  }
  overlays = thunkit_overlays_new(list);
  thunkit_overlay_list_free(list);
  CHECK(overlays);
}

TEST(an_overlay_gets_arguments_of_any_size_and_alignment) {
  static struct large value;
  value.words[0] = 1, value.words[1499] = 20;
  open_overlays();
  for (int lap = 0; lap < 2; lap++) {
    errno = 77;
    CHECK(OF_OVERLAY(a, many)(1, 2, 3, 4, 5, 6, 7, 8, 9, 0.5) == 98721.5L && errno == 77);
    CHECK(OF_OVERLAY(a, large)(value, 300).words[0] == 321);
#ifndef _WIN32
    CHECK(OF_OVERLAY(a, aligned)({1}, 2, {3}) == 123);
#endif
  }
  thunkit_overlays_free(overlays);
  thunkit_overlay_list *list = thunkit_overlay_list_new(1, true);
  CHECK(!thunkit_overlay_list_add(list, "a.so", NULL, NULL) && !thunkit_overlays_new(list));
  CHECK(strstr(thunkit_error_message(), "`declarations` is NULL"));
  thunkit_overlay_list_free(list);
}

static void check_exceptions() {
  open_overlays();
  try {
    OF_OVERLAY(a, add)();
    OF_OVERLAY(a, around)([] { OF_OVERLAY(b, around)([] { throw 7; }); });
    CHECK(false);
  } catch (int) {
    CHECK(changes == "+a+b" && thunkit_overlays_resident_count(overlays) == 2);
  }
  thunkit_overlays_trim(overlays);
  CHECK(OF_OVERLAY(b, add)() == 1 && OF_OVERLAY(a, add)() == 2 && OF_OVERLAY(b, add)() == 1);
  CHECK(changes == "+a+b-b-a+b-b+a-a+b");
  thunkit_overlays_free(overlays);
}

TEST(an_exception_leaves_overlays_and_a_missing_import) {
  check_exceptions();
  const char *names[] = {"nowhere", NULL};
  thunkit_imports *imports = thunkit_imports_new(names);
  auto refuse = [](const char *, const char *, const char *, void *) -> thunkit_function { throw 8; };
  thunkit_imports_on_missing(imports, refuse, NULL);
  try {
    thunkit_imports_function(imports, "f")();
    CHECK(false);
  } catch (int thrown) {
    CHECK(thrown == 8);
  }
  thunkit_imports_free(imports);
}

#ifdef __linux__
TEST(longjmp_pins_an_overlay_and_ending_a_thread_does_not) {
  static jmp_buf out;
  open_overlays();
  pthread_t thread;
  auto work = [](void *) -> void * { return OF_OVERLAY(b, around)([] { pthread_exit(NULL); }), &out; };
  CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
  if (!setjmp(out)) OF_OVERLAY(a, around)([] { longjmp(out, 1); });
  CHECK(OF_OVERLAY(b, add)() == 1 && OF_OVERLAY(a, add)() == 1 && changes == "+b-b+a+b");
  thunkit_overlays_free(overlays);
}

TEST(an_inline_static_makes_an_overlay_stuck) {
  open_overlays("./u.so");
  auto next = (int (*)())thunkit_overlays_function(overlays, "unique_add");
  CHECK(next() == 1 && OF_OVERLAY(a, add)() == 1 && next() == 2 && OF_OVERLAY(b, add)() == 1);
  CHECK(changes == "+u!u+a-a+b" && thunkit_overlays_resident_count(overlays) == 2);
  thunkit_overlays_free(overlays);
}

TEST(counted_calls_work_where_membarrier_is_refused) {
  forbid(SYS_membarrier, ENOSYS);
  check_hand_over();
  check_exceptions();
}
#endif
