// Usage: declarations PEER, a libffi.so.8. Times thunkit.h.

#include <thunkit.h>

#include <string>

#include "libffi.h"

static const char STRUCTS[] =
    "typedef struct { double x, y; } Pair; typedef struct { int n; float f; double d; } Mixed;"
    "typedef struct { long a, b, c, d, e; } Big;";

// `int(int, int)` as a prototype, after the structs if it needs them.
static std::string prototype(std::string type) {
  bool has_struct = std::any_of(type.begin(), type.end(), isupper);
  return (has_struct ? STRUCTS : "") + type.insert(type.find('('), " function");
}

static void text_to_result(const char *text, void (*callee)(), void *result, void **arguments) {
  thunkit_signature *signature = thunkit_signature_parse(text);
  thunkit_caller *caller = thunkit_caller_new(signature);
  REQUIRE(caller);
  thunkit_call(caller, callee, result, arguments);
  thunkit_caller_free(caller), thunkit_signature_free(signature);
}

// Prototypes that the engine has never seen. The mean and not the best, so that page faults count.
static std::vector<double> first_results(const auto &peer) {
  auto signatures = scattered(20000);
  std::vector<std::string> texts;
  for (auto &signature : signatures) texts.push_back(signature.prototype());
  auto ours = [&](long) {
    long result;
    for (auto &text : texts) {
      text_to_result(text.c_str(), (void (*)())Numbered::callee, &result, Numbered::arguments);
      REQUIRE(result == 1);
    }
  };
  return {nanoseconds_each(ours, texts.size()), first_use(peer)};
}

int main(int, char **argv) {
  const auto peer = Libffi<1>::load(argv[1]);
  Table calls("From C, ns", {"floor", "`thunkit_call`", "libffi", "callback's floor", "callback", "text to result", "libffi's prepare + call", "its call plan", "its closure"});
  each_signature([&](const char *name, auto &it) {
    std::string text = prototype(name);
    thunkit_signature *signature = thunkit_signature_parse(text.c_str());
    thunkit_callback *callback = thunkit_callback_new(signature, (thunkit_handler *)(void *)it.handler, nullptr);
    REQUIRE(callback);
    it.record.fun = it.handler;
    auto times = race({it.template calls<0>(it.call_stub, nullptr), it.template calls<2>((Call)(void *)thunkit_call, thunkit_caller_new(signature)),
                       peer.calls(it), it.template closure_calls<0>((void *)it.closure_stub),
                       it.template closure_calls<2>((void *)thunkit_callback_function(callback))});
    auto from_text = [&](long count) {
      typename std::remove_reference_t<decltype(it)>::Stored result[2] = {};
      while (count--) text_to_result(text.c_str(), (void (*)())it.callee, result, it.pointers);
      it.check(result[0]);
    };
    for (double time : race({from_text, peer.fresh_calls(it)}, 200)) times.push_back(time);
    for (double time : race({peer.planned_calls(it), peer.closure_calls(it)})) times.push_back(time);
    calls.add(name, times);
  });
  auto mean = calls.means();
  Table others("A new signature, ns", {"text to result", "libffi's prepare + call"});
  auto first = first_results(peer);
  others.add("20,000 different prototypes", first);

  summary("Call", "ten signatures", "C", mean[0], mean[1], mean[7], "libffi's call plans");
  summary("Callback", "ten signatures", "C", mean[3], mean[4], mean[8], "libffi");
  summary("Declaration", "from text to a result", "C", NONE, mean[5], mean[6], "libffi, from types");

  print_targets_heading();
  at_most("raw call from C, over the floor", mean[1] / mean[0], 1.3, "×");
  faster("raw call from C, beside libffi", mean[1], mean[2], mean[0], 10);
  at_most("text to result, over libffi's prepare and call", mean[5] / mean[6], 50, "×");
  at_most("the same for signatures never seen", first[0] / first[1], 50, "×");
}
