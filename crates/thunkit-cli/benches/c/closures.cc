// Times bound C functions and nested functions beside libffi and gcc's trampolines.
#include <thunkit.h>

#include "libffi.h"

using Compare = int (*)(void *, void *);
using Eight = long (*)(long, long, long, long, long, long, long, long);
extern "C" long stack_entries(long), libgcc_entries(long), ours_entries(long);
extern "C" void stack_lend(int factor, void (*work)(Compare, Eight));

static int factor = 2;
static const char *peer_path;

template <class R, class... A> struct Case {
  static R work(int factor, A... a) {
    if constexpr (sizeof...(A) == 2) return factor * (... < a);
    else return factor * (... + a);
  }
  static R direct(A... a) { return work(factor, a...); }
  static R first(int *context, A... a) { return work(*context, a...); }
  static R last(A... a, int *context) { return work(*context, a...); }

  template <size_t... I> static void handler(ffi_cif *, void *result, void **arguments, void *context) {
    *(ffi_arg *)result = work(*(int *)context, *(A *)arguments[I]...);
  }

  template <size_t... I> static std::vector<double> times(const char *text, R (*trampoline)(A...), std::index_sequence<I...>) {
    static auto peer = Libffi<1>::load(peer_path);
    static ffi_type *types[] = {type_of<A>()...};
    void *code;
    auto closure = (ffi_closure *)peer.closure_alloc(sizeof(ffi_closure), &code);
    REQUIRE(peer.prep_closure_loc(closure, peer.prepare(sizeof...(A), type_of<R>(), types), handler<I...>, &factor, code) == FFI_OK);
    auto bind = [&](auto function, thunkit_position position) {
      return thunkit_closure_function(thunkit_bind(thunkit_signature_parse(text), (thunkit_function)function, &factor, position));
    };
    auto calls = []<int Site>(auto function) -> Loop {
      return [=](long count) {
        long total = 0;
        for (long i = 0; i < count; i++) total += opaque<Site>((R(*)(A...))function)(A(I)...);
        REQUIRE(total == count * work(2, A(I)...));
      };
    };
    return race({calls.template operator()<0>(direct), calls.template operator()<1>(bind(last, THUNKIT_CONTEXT_LAST)),
                 calls.template operator()<2>(bind(first, THUNKIT_CONTEXT_FIRST)), calls.template operator()<3>(trampoline),
                 calls.template operator()<4>(code)});
  }
};

// What gcc writes to bind a context that is in a variable. It is the floor where arguments must move.
template <bool IsFirst> static long moved(long a, long b, long c, long d, long e, long f, long g, long h) {
  using Own = Case<long, long, long, long, long, long, long, long, long>;
  return IsFirst ? opaque(Own::first)(&factor, a, b, c, d, e, f, g, h) : opaque(Own::last)(a, b, c, d, e, f, g, h, &factor);
}

template <bool IsFirst> static void moved_calls(long count) {
  long total = 0;
  for (long i = 0; i < count; i++) total += opaque(moved<IsFirst>)(0, 1, 2, 3, 4, 5, 6, 7);
  REQUIRE(total == 56 * count);
}

static void with_trampolines(Compare compare, Eight eight) {
  Table table("Bound function, ns", {"direct", "context last", "context first", "gcc's stack trampoline", "libffi"});
  auto few = Case<int, void *, void *>::times("int f(void *, void *)", compare, std::make_index_sequence<2>());
  auto many = Case<long, long, long, long, long, long, long, long, long>::times(
      "long f(long, long, long, long, long, long, long, long)", eight, std::make_index_sequence<8>());
  auto floors = race({moved_calls<false>, moved_calls<true>});
  table.add("`int (void *, void *)`", few);
  table.add("8 `long`s", many);

  auto entries = [](long (*loop)(long)) -> Loop { return [=](long count) { REQUIRE(loop(count) == 2 * count); }; };
  auto nested = race({entries(ours_entries), entries(libgcc_entries), entries(stack_entries)}, 2000);
  Table("Nested function, ns", {"thunkit", "libgcc's heap", "gcc's stack"}).add("enter the parent, and one call", nested);

  summary("Closure", "2 arguments", "C", few[0], few[1], few[3], "gcc's stack trampoline");
  summary("Closure", "8 arguments", "C", floors[0], many[1], many[3], "gcc's stack trampoline");
  summary("Closure", "8 arguments, context first", "C", floors[1], many[2], many[4], "libffi");
  summary("Closure", "make and call a nested function", "C", NONE, nested[0], nested[1], "libgcc");

  print_targets_heading();
  for (int first : {0, 1}) {
    auto name = [&](const char *rest) { return std::string(first ? "context first, " : "context last, ") + rest; };
    faster(name("2 arguments, beside gcc's trampoline").c_str(), few[1 + first], few[3], few[0], 2);
    faster(name("8 arguments, beside gcc's trampoline").c_str(), many[1 + first], many[3], floors[first], 2);
    faster(name("2 arguments, beside libffi").c_str(), few[1 + first], few[4], few[0], 4);
    faster(name("8 arguments, beside libffi").c_str(), many[1 + first], many[4], floors[first], 4);
  }
  at_least("a nested function, beside libgcc's heap trampolines", nested[1] / nested[0], 5, "×");
}

int main(int, char **arguments) {
  peer_path = arguments[1];
  stack_lend(2, with_trampolines);
}
