// Usage: drop_in OURS PEER, both of them a libffi.so.8.

#include "libffi.h"

static double bytes_for_signatures(const auto &library, long count) {
  double before = resident_bytes();
  for (long number = 0; number < count; number++) REQUIRE(Numbered(number).prepare_and_call(library) == 1);
  return resident_bytes() - before;
}

int main(int, char **argv) {
  const auto ours = Libffi<1>::load(argv[1]);
  const auto off = Libffi<2>::load(argv[1], "off");
  const auto peer = Libffi<3>::load(argv[2]);

  Table calls("Call, ns", {"floor", "thunkit", "JIT off", "libffi", "its call plan", "prepare + call", "libffi's"});
  each_signature([&](const char *name, auto &it) {
    calls.add(name, race({it.template calls<0>(it.call_stub, nullptr), ours.calls(it), off.calls(it), peer.calls(it),
                          peer.planned_calls(it), ours.fresh_calls(it), peer.fresh_calls(it)}));
  });
  auto call = calls.means();

  Table closures("Closure, ns", {"floor", "thunkit", "JIT off", "libffi", "make + free", "libffi's"});
  each_signature([&](const char *name, auto &it) {
    it.record.fun = it.handler;
    closures.add(name, race({it.template closure_calls<0>((void *)it.closure_stub), ours.closure_calls(it), off.closure_calls(it),
                             peer.closure_calls(it), ours.closure_lives(it), peer.closure_lives(it)}));
  });
  auto closure = closures.means();

  Table threads("Call on two threads, ns", {"thunkit", "libffi"});
  each_signature([&](const char *name, auto &it) {
    // Two threads would race on what a `void` callee leaves.
    if (it.result_type != type_of<void>())
      threads.add(name, race({on_two_threads(ours.calls(it)), on_two_threads(peer.calls(it))}, 500000, 5));
  });
  auto threaded = threads.means();

  Table others("Many signatures, ns", {"thunkit", "libffi"});
  auto thousand = scattered(1000);
  auto rotating = race({rotation<1>((Call)ours.call, cifs_of(ours, thousand)), rotation<2>((Call)peer.call, cifs_of(peer, thousand))});
  others.add("a thousand in rotation", rotating);
  std::vector<double> first = {first_use(Libffi<4>::load(argv[1])), first_use(peer)};
  others.add("first use", first);

  summary("Call", "ten signatures", "drop-in", call[0], call[1], call[4], "libffi's call plans");
  summary("Call", "prepare and call", "drop-in", NONE, call[5], call[6], "libffi");
  summary("Call", "first use of a signature", "drop-in", NONE, first[0], first[1], "libffi");
  summary("Callback", "ten signatures", "drop-in", closure[0], closure[1], closure[3], "libffi");
  summary("Callback", "make and free", "drop-in", NONE, closure[4], closure[5], "libffi");

  print_targets_heading();
  at_most("hot `ffi_call`, over the floor", call[1] / call[0], 1.3, "×");
  faster("hot `ffi_call`, beside libffi", call[1], call[3], call[0], 10);
  faster("hot `ffi_call`, beside libffi's call plans", call[1], call[4], call[0], 4);
  faster("prepare and call, beside libffi", call[5], call[6], call[0], 4);
  at_most("hot closure call, over the floor", closure[1] / closure[0], 1.3, "×");
  faster("hot closure call, beside libffi", closure[1], closure[3], closure[0], 4);
  at_least("allocate, prepare and free a closure, beside libffi", closure[5] / closure[4], 2, "×");
  faster("call with `THUNKIT_JIT=off`, beside libffi", call[2], call[3], call[0], 2);
  faster("closure call with `THUNKIT_JIT=off`, beside libffi", closure[2], closure[3], closure[0], 2);
  at_least("a thousand signatures in rotation, beside libffi", rotating[1] / rotating[0], 4, "×");
  at_least("two threads at once, beside libffi", threaded[1] / threaded[0], 4, "×");
  at_most("first use of a signature, over libffi's prepare and call", first[0] / first[1], 10, "×");
  at_most("three million distinct signatures", bytes_for_signatures(Libffi<4>::load(argv[1]), 3000000) / 1e6, 64, " MB");
}
