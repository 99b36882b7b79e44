// Libraries: opened, imported, reloaded, overlaid and remote. Each is unloaded again.
#include <pthread.h>

#include "kinds.h"

static thunkit_function refuse(const char *, const char *, const char *, void *) { throw Refused(); }

static void check_around(Trial trial, thunkit_function around) {
  check_calls(trial, 1, [&](long number) { return ((Around *)need(around))(twice, number); });
}

void use_library(Trial trial) {
  Own library{thunkit_library_open("./plain.so"), thunkit_library_free};
  check_around(trial, FUNCTION(thunkit_library_symbol(library, "around")));
}

void use_import(Trial trial) {
  const char *names[] = {"./plain.so", NULL};
  Own imports{thunkit_imports_new(names), thunkit_imports_free};
  need(thunkit_imports_on_missing(imports, refuse, NULL));
  check_around(trial, thunkit_imports_function(imports, "around"));
}

struct Entries : Own<thunkit_declarations> {
  Entries(const char *prefix) : Own(thunkit_declarations_new(NULL), thunkit_declarations_free) {
    char text[200];
    sprintf(text, "long %sversion(void), %snext(void), %saround(long (*)(long), long); void %spad(size_t);", prefix,
            prefix, prefix, prefix);
    need(thunkit_declarations_add(made, text));
  }
};

thunkit_module *open_module(const char *path) { return need(thunkit_module_open(path, NULL, Entries(""))); }

void use_module(Trial trial) {
  for (int has_hooks = 0; has_hooks < 2; has_hooks++) {
    Own module{open_module(has_hooks ? "hooked1.so" : "plain.so"), thunkit_module_unload};
    auto next = (Getter *)need(thunkit_module_function(module, "next"));
    CHECK(next() == 1);
    // A reload that fails changes nothing.
    bool is_reloaded = thunkit_module_reload(module, 0.02);
    CHECK(next() == (is_reloaded && !has_hooks ? 1 : 2) && thunkit_module_version(module) == 1u + is_reloaded);
    check_around(trial, thunkit_module_function(module, "around"));
    need(is_reloaded);
    CHECK(thunkit_module_unload_old_copies(module) == 1);
  }
}

thunkit_overlays *open_overlays(const char *set) {
  Own list{thunkit_overlay_list_new(1, false), thunkit_overlay_list_free};
  thunkit_overlay_list_handlers(list, NULL, refuse, NULL);
  for (char letter = 'a'; letter <= 'c'; letter++) {
    char path[24], prefix[24];
    sprintf(path, "%s%c.so", set, letter), sprintf(prefix, "%s%c_", set, letter);
    thunkit_overlay_list_add(list, path, NULL, Entries(prefix));
  }
  return need(thunkit_overlays_new(list));
}

void use_overlays(Trial trial) {
  // Overlays are loaded in place, so two sets of the same files would share their state.
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  Own held{(pthread_mutex_lock(&turn), &turn), +[](pthread_mutex_t *turn) { pthread_mutex_unlock(turn); }};
  Own overlays{open_overlays(""), thunkit_overlays_free};
  auto next = (Getter *)need(thunkit_overlays_function(overlays, "a_next"));
  long first = next();
  check_around(trial, thunkit_overlays_function(overlays, "b_around"));
  CHECK(next() == first + 1);
}

void replace_file(const char *path, const char *build) {
  char temporary[80];
  sprintf(temporary, "%s.new", path);
  CHECK(link(build, temporary) == 0 && rename(temporary, path) == 0);
  // If both were names of one file already, they still are.
  unlink(temporary);
}

struct Remote : Own<thunkit_remote_function> {
  Remote(const thunkit_remote *libc, const char *text)
      : Own(thunkit_remote_function_parse(libc, text), thunkit_remote_function_free) {}
};

static int compare(const int *a, const int *b) { return *a - *b; }

void check_remote_calls(const thunkit_remote *libc, Trial trial) {
  Remote parse(libc, "int atoi(const char *)");
  for (int lap = 0, result; lap < trial.laps && lap < 3; lap++) {
    char digits[16], *text = digits;
    sprintf(digits, "%d", trial.laps + lap);
    need(thunkit_remote_call(parse, &result, Arguments(text)));
    CHECK(result == trial.laps + lap);
  }

  Remote sort(libc, "void qsort(int base[n], size_t n, size_t size, int (*)(const int a[1], const int b[1]))");
  int numbers[] = {3, 1, 2}, *base = numbers;
  size_t count = 3, size = sizeof(int);
  auto comparator = compare;
  need(thunkit_remote_call(sort, NULL, Arguments(base, count, size, comparator)));
  CHECK(numbers[0] == 1 && numbers[1] == 2 && numbers[2] == 3);
}

void use_remote(Trial trial) {
  Own libc{thunkit_remote_open("c", NULL), thunkit_remote_free};
  check_remote_calls(libc, trial);

  Own shared{thunkit_remote_share(libc, 100), thunkit_shared_free};
  char *memory = strcpy((char *)thunkit_shared_address(shared), "shared"), *copy, letter;
  need(thunkit_remote_call(Remote(libc, "char *strdup(const char *)"), &copy, Arguments(memory)));
  need(thunkit_remote_write(libc, copy, "S", 1) && thunkit_remote_read(libc, copy, &letter, 1));
  CHECK(letter == 'S' && !strcmp(need(thunkit_remote_read_text(libc, copy)), "Shared"));

  need(thunkit_remote_restart(libc));
  check_remote_calls(libc, trial);
}
