// Usage: sizes OURS PEER, both of them a libffi.so.8. Times the extremes, through thunkit.h and the drop-in.
#include <thunkit.h>

#include <string>

#include "libffi.h"

static const Libffi<1> *ours;
static const Libffi<2> *peer;

// Each has the columns of `Table`: the floor, thunkit.h, the drop-in and libffi.
static void report(Table &table, const char *kind, const char *work, std::vector<double> times, const char *peer_name = "libffi") {
  table.add((std::string(kind) + ": " + work).c_str(), times);
  summary(kind, work, "C", times[0], times[1], times[3], peer_name);
  if (!std::isnan(times[2])) summary(kind, work, "drop-in", times[0], times[2], times[3], peer_name);
}

// libffi's call plans, unless they are slower than its plain calls.
static void report_calls(Table &table, const char *work, std::vector<double> times) {
  bool is_planned = times[4] < times[3];
  report(table, "Call", work, {times[0], times[1], times[2], times[3 + is_planned]}, is_planned ? "libffi's call plans" : "libffi");
}

static void *callback(thunkit_signature *signature, Handler handler) {
  return (void *)thunkit_callback_function(thunkit_callback_new(signature, (thunkit_handler *)(void *)handler, nullptr));
}

// gcc's wrapper from System V to Microsoft's convention, and what libffi needs for that.
template <class> struct Microsoft;
template <class R, class... A> struct Microsoft<R(A...)> {
  static __attribute__((ms_abi, noipa)) R callee(A... arguments) { return Signature<R(A...)>::callee(arguments...); }
  static R wrapper(A... arguments) { return callee(arguments...); }

  // libffi replaces the pointers to arguments that it copies, so they cannot be used twice. A closure's are fresh.
  static void *by_libffi(Signature<R(A...)> &it) {
    auto inner = new ffi_cif;
    void *code;
    auto closure = (ffi_closure *)peer->closure_alloc(sizeof(ffi_closure), &code);
    auto relay = [](ffi_cif *, void *result, void **arguments, void *cif) { peer->call((ffi_cif *)cif, (void (*)())callee, result, arguments); };
    REQUIRE(peer->prep_cif(inner, FFI_GNUW64, it.COUNT, it.result_type, it.types) == FFI_OK);
    REQUIRE(peer->prep_closure_loc(closure, peer->prepare(it), relay, inner, code) == FFI_OK);
    return code;
  }
};

template <class F> static void size(Table &table, const char *work, std::string parameters, bool has_threads = false) {
  auto &it = *new Signature<F>;
  auto parse = [&](const char *attribute) {
    return thunkit_signature_parse(("struct page { long words[512]; }; " + (attribute + ("long f(" + parameters + ")"))).c_str());
  };
  auto timed = [&](std::vector<Loop> loops) {
    for (auto &loop : loops) loop = has_threads ? on_two_threads(loop) : loop;
    return has_threads ? race(loops, 1000000, 10) : race(loops, 2000);
  };
  it.record.fun = it.handler;
  report_calls(table, work, timed({it.template calls<0>(it.call_stub, nullptr), it.template calls<3>((Call)(void *)thunkit_call, thunkit_caller_new(parse(""))),
                                   ours->calls(*new Signature<F>), peer->calls(*new Signature<F>), peer->planned_calls(*new Signature<F>)}));
  report(table, "Callback", work, timed({it.template closure_calls<0>((void *)it.closure_stub), it.template closure_calls<3>(callback(parse(""), it.handler)),
                                         ours->closure_calls(it), peer->closure_calls(it)}));
  thunkit_plan *plan = thunkit_plan_new(thunkit_recipe_new(parse("__attribute__((ms_abi)) "), parse("")));
  auto adapter = thunkit_adapter_function(thunkit_adapter_new(plan, (thunkit_function)Microsoft<F>::callee));
  auto adapted = timed({it.template closure_calls<4>((void *)Microsoft<F>::wrapper), it.template closure_calls<5>((void *)adapter),
                        it.template closure_calls<6>(Microsoft<F>::by_libffi(it))});
  report(table, "Adapter", work, {adapted[0], adapted[1], NONE, adapted[2]});
}

static void hundred_arguments(Table &table) {
  std::string parameters;
  for (int i = 0; i < 25; i++) parameters += std::string(i ? ", " : "") + "int, double, void *, long";
  [&]<size_t... I>(std::index_sequence<I...>) {
    size<long(std::tuple_element_t<I % 4, std::tuple<int, double, void *, long>>...)>(table, "100 arguments", parameters);
  }(std::make_index_sequence<100>());
}

static void ten_thousand_signatures(Table &table) {
  auto signatures = scattered(10000);
  std::vector<void *> callers, cifs = cifs_of(*peer, signatures), plans;
  for (auto &it : signatures) callers.push_back(thunkit_caller_new(thunkit_signature_parse(it.prototype().c_str())));
  for (void *cif : cifs) plans.push_back(peer->call_plan_alloc((ffi_cif *)cif));
  auto times = race({rotation<0>((Call)(void *)thunkit_call, callers), rotation<1>((Call)ours->call, cifs_of(*ours, signatures)),
                     rotation<2>((Call)peer->call, cifs), rotation<3>((Call)peer->call_plan_invoke, plans)}, 50000);
  times.insert(times.begin(), NONE);
  report_calls(table, "10,000 signatures in turn", times);
}

using Add = Signature<int(int, int)>;

struct Crowd { double making, calling, bytes; };

// Makes a million thunks that return their last argument, keeps them, and calls each in turn.
static Crowd crowd(auto make) {
  std::vector<int (*)(int, int)> thunks(1000000, nullptr);
  double before = resident_bytes();
  double making = nanoseconds_each([&](long) { for (auto &thunk : thunks) thunk = (int (*)(int, int))make(); }, thunks.size());
  making = best_so_far({making})[0];
  double calling = race({[&](long) { for (auto thunk : thunks) REQUIRE(thunk(1, 2) == 2); }}, thunks.size(), 5)[0];
  return {making, calling, (resident_bytes() - before) / thunks.size()};
}

static Crowd closures_of(const auto &library) {
  return crowd([&, cif = library.prepare(*new Add)] {
    void *code;
    auto closure = (ffi_closure *)library.closure_alloc(sizeof(ffi_closure), &code);
    REQUIRE(closure && library.prep_closure_loc(closure, cif, Add::handler, nullptr, code) == FFI_OK);
    return code;
  });
}

static void a_million_thunks(Table &table) {
  thunkit_signature *signature = thunkit_signature_parse("int f(int, int)");
  thunkit_recipe *swapping = thunkit_recipe_new(signature, signature);
  thunkit_recipe_pass(swapping, 0, 1);
  auto first = (thunkit_function) + [](int first, int) { return first; };
  Crowd theirs = closures_of(*peer), drop_in = closures_of(*ours), none = {NONE, NONE, NONE};
  Crowd callbacks = crowd([&] { return callback(signature, Add::handler); });
  Crowd bound = crowd([&] { return thunkit_closure_function(thunkit_closure_new(signature, (thunkit_function)Add::callee, nullptr, THUNKIT_CONTEXT_LAST)); });
  Crowd adapters = crowd([&, plan = thunkit_plan_new(swapping)] { return thunkit_adapter_function(thunkit_adapter_new(plan, first)); });
  for (auto [kind, c, other] : {std::tuple{"Callback", callbacks, drop_in}, {"Closure", bound, none}, {"Adapter", adapters, none}}) {
    report(table, kind, "make a million", {NONE, c.making, other.making, theirs.making});
    report(table, kind, "call a million in turn", {NONE, c.calling, other.calling, theirs.calling});
  }
  Table("A million, bytes each", {"callback", "closure", "adapter", "the drop-in's", "libffi's"})
      .add("resident", {callbacks.bytes, bound.bytes, adapters.bytes, drop_in.bytes, theirs.bytes});
  print_targets_heading();
  at_most("each of a million closures of the drop-in", drop_in.bytes, 100, " bytes");
}

int main(int, char **argv) {
  ours = new auto(Libffi<1>::load(argv[1])), peer = new auto(Libffi<2>::load(argv[2]));
  Table table("ns", {"floor", "`thunkit.h`", "drop-in", "libffi"});
  size<long()>(table, "no argument", "void");
  size<long(long)>(table, "one argument", "long");
  hundred_arguments(table);
  size<long(Page)>(table, "a 4 KB struct", "struct page");
  size<long(double, unsigned, void *)>(table, "on two threads", "double, unsigned, void *", true);
  ten_thousand_signatures(table);
  a_million_thunks(table);
}
