// Usage: link PLAIN HOOKED OVERLAID, which are libraries with a function of that name.
#include <dlfcn.h>
#include <fcntl.h>
#include <thunkit.h>

#include <string>

#include "timing.h"

using Add = int(int, int);
extern "C" Add linked, stubbed;

template <int Site, class F> Loop summing(F add) {
  return [=](long count) {
    auto call = add;
    int sum = 0;
    for (long i = 0; i < count; i++) sum = call(sum, opaque<Site>(1));
    REQUIRE(sum == count);
  };
}

template <int Site> Loop through(thunkit_function function) {
  REQUIRE(function);
  return summing<Site>((Add *)function);
}

static thunkit_declarations *declaring(const std::string &name) {
  thunkit_declarations *declarations = thunkit_declarations_new(NULL);
  REQUIRE(thunkit_declarations_add(declarations, ("int " + name + "(int, int);").c_str()));
  return declarations;
}

static void copy_and_open(const char *path, const std::string &copy) {
  int from = open(path, O_RDONLY), to = open(copy.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0700);
  while (copy_file_range(from, NULL, to, NULL, 1 << 30, 0) > 0) continue;
  REQUIRE(close(from) == 0 && close(to) == 0 && dlopen(copy.c_str(), RTLD_NOW));
}

int main(int, char **argv) {
  const char *names[] = {argv[1], NULL};
  thunkit_module *plain = thunkit_module_open(argv[1], NULL, declaring("plain"));
  thunkit_module *hooked = thunkit_module_open(argv[2], NULL, declaring("hooked"));
  thunkit_overlay_list *list = thunkit_overlay_list_new(1, false);
  thunkit_overlay_list_add(list, argv[3], NULL, declaring("overlaid"));

  Loop plt = summing<0>([](int a, int b) { return linked(a, b); });
  Loop overlay = through<1>(thunkit_overlays_function(thunkit_overlays_new(list), "overlaid"));
  auto calls = race({plt, summing<2>([](int a, int b) { return stubbed(a, b); }),
                     through<3>(thunkit_imports_function(thunkit_imports_new(names), "plain")),
                     through<4>(thunkit_module_function(plain, "plain")),
                     through<5>(thunkit_module_function(hooked, "hooked")), overlay},
                    10000, 2000);
  Table("Call, ns", {"PLT", "stub", "import", "reloadable", "with hooks", "overlay"}).add("`int(int, int)`", calls);
  auto both = race({on_two_threads(plt), on_two_threads(overlay)}, 2000000, 50);
  Table("Two threads, ns", {"PLT", "overlay"}).add("`int(int, int)`", both);

  long copies = 1000L * getpid();
  auto reloads = race({[&](long) { copy_and_open(argv[1], argv[1] + std::to_string(copies++)); },
                       [&](long) { REQUIRE(thunkit_module_reload(plain, 0)); },
                       [&](long) { REQUIRE(thunkit_module_reload(hooked, 0)); }},
                      1, 100);
  Table("Reload, µs", {"copy and `dlopen`", "thunkit", "with hooks"})
      .add("one function", {reloads[0] / 1000, reloads[1] / 1000, reloads[2] / 1000});

  summary("Link", "a bound stub", "command", calls[0], calls[1], NONE, "");
  summary("Link", "a bound import", "C", calls[0], calls[2], NONE, "");
  summary("Link", "a reloadable call", "C", calls[0], calls[3], NONE, "");
  summary("Link", "a call into an overlay", "C", calls[0], calls[5], NONE, "");
  summary("Link", "the same on two threads", "C", both[0], both[1], NONE, "");
  summary("Link", "a reload", "C", reloads[0], reloads[1], NONE, "");

  print_targets_heading();
  at_most("a bound stub, beside a PLT call", calls[1] / calls[0], 1.1, "×");
  at_most("a bound import", calls[2] / calls[0], 1.1, "×");
  at_most("a reloadable call", calls[3] / calls[0], 1.1, "×");
  at_most("a call into a resident overlay", calls[5] / calls[0], 3, "×");
  at_most("the same from two threads", both[1] / both[0], 3, "×");
  at_most("a reload, beside a copy and `dlopen`", reloads[1] / reloads[0], 1.5, "×");
  at_most("the same with hooks", reloads[2] / reloads[0], 1.5, "×");
}
