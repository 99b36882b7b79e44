// Virtual calls through each base of one class. With PEERS, this is the library of what is called.
#define CLASSES                                        \
  struct A { long a; virtual long first(long) = 0; };  \
  struct B { long b; virtual long second(long) = 0; }; \
  struct C : A, B { long c; };
CLASSES

extern "C" {
A *new_in_cpp(), *new_with_thunk(), *new_in_rust();
long plain_first(C *, long), plain_second(C *, long), second_for_base(B *, long);
}

#ifdef PEERS

struct InCpp : C {
  long first(long number) override { return number + c; }
  long second(long number) override { return number - c; }
};

// g++ copies a small method into its thunk. This thunk jumps through a pointer, as a slot does: the floor.
static long (*volatile apart)(C *, long) = plain_second;

struct WithThunk : InCpp {
  long second(long number) override { return apart(this, number); }
};

static A *with_one(C *object) { return object->c = 1, object; }
A *new_in_cpp() { return with_one(new InCpp); }
A *new_with_thunk() { return with_one(new WithThunk); }

long plain_first(C *self, long number) { return number + self->c; }
long plain_second(C *self, long number) { return number - self->c; }
long second_for_base(B *self, long number) { return number - static_cast<C *>(self)->c; }

#else

#include <thunkit.h>

#include "timing.h"

#define QUOTED(...) #__VA_ARGS__
#define TEXT(...) QUOTED(__VA_ARGS__)

// Each contestant has a call site of its own, which sees one target.
template <int Site, class Call> Loop loop(long step, Call call) {
  return [=](long count) {
    long sum = 0;
    for (long i = 0; i < count; i++) sum = call(opaque<Site>(sum));
    REQUIRE(sum == step * count);
  };
}

template <int Site> Loop by_first(A *a) {
  return loop<Site>(1, [=](long n) { return opaque(a)->first(n); });
}

template <int Site> Loop by_second(A *a) {
  return loop<Site>(-1, [b = static_cast<B *>(static_cast<C *>(a))](long n) { return opaque(b)->second(n); });
}

// The caller loads the table, as a virtual call does, and adjusts `this` itself.
template <int Site> Loop by_offset(long step, void *base, const thunkit_offset_entry *const *table) {
  return loop<Site>(step, [=](long n) {
    const thunkit_offset_entry &entry = (*opaque(table))[0];
    return ((long (*)(void *, long))entry.function)((char *)base + entry.adjustment, n);
  });
}

template <int Site> Loop by_member_pointer(long step, C *object, long (C::*const *pointer)(long)) {
  return loop<Site>(step, [=](long n) { return (object->**opaque(pointer))(n); });
}

template <int Site> Loop by_thunkit(long step, C *object, thunkit_virtual *method) {
  return loop<Site>(step, [=](long n) {
    void *arguments[] = {&n};
    long result;
    thunkit_virtual_call(method, object, &result, arguments);
    return result;
  });
}

int main() {
  thunkit_declarations *declarations = thunkit_declarations_new(nullptr);
  REQUIRE(thunkit_declarations_add_classes(declarations, TEXT(CLASSES), nullptr));
  thunkit_class *c = thunkit_declarations_class(declarations, "C");
  thunkit_body bodies[] = {{"first", (thunkit_function)plain_first, nullptr, nullptr, {}},
                           {"second", (thunkit_function)plain_second, nullptr, nullptr, {}}};
  thunkit_definition *definition = thunkit_definition_new(c, bodies, 2, nullptr, nullptr);
  C *made = (C *)thunkit_object_new(definition), *cpp = (C *)new_in_cpp();
  bodies[1] = {"second", (thunkit_function)second_for_base, nullptr, nullptr, THUNKIT_FOR_BASE};
  C *direct = (C *)thunkit_object_new(thunkit_definition_new(c, bodies, 2, nullptr, nullptr));
  A *rust = new_in_rust(), *jumping = new_with_thunk();
  REQUIRE(made && direct && thunkit_definition_size(definition) == sizeof(C));
  made->c = direct->c = 1;
  const thunkit_offset_entry *tables[] = {thunkit_definition_offset_table(definition, "A", nullptr),
                                          thunkit_definition_offset_table(definition, "B", nullptr)};
  long (C::*pointers[])(long) = {&A::first, &B::second};

  auto times = race({by_first<0>(cpp), by_second<1>(cpp), by_first<2>(rust), by_second<3>(rust), by_first<4>(made),
                     by_second<5>(made), by_offset<6>(1, (A *)made, tables), by_offset<7>(-1, (B *)made, tables + 1),
                     by_member_pointer<8>(1, cpp, pointers), by_member_pointer<9>(-1, cpp, pointers + 1),
                     by_thunkit<10>(1, cpp, thunkit_virtual_new(c, "first")),
                     by_thunkit<11>(-1, cpp, thunkit_virtual_new(c, "second")), by_first<12>(jumping),
                     by_second<13>(jumping), by_first<14>(direct), by_second<15>(direct)},
                    10000, 1000);
  Table table("A call, in ns", {"first base", "second base"});
  const char *names[] = {"g++ class", "Rust type", "run-time class, adjustor thunks", "run-time class, table of offsets",
                         "g++ class, pointer to member", "g++ class, thunkit_virtual_call",
                         "g++ thunk to a function pointer", "run-time class, functions for their bases"};
  for (size_t row = 0; row < 8; row++) table.add(names[row], {times[2 * row], times[2 * row + 1]});

  summary("C++ object", "a call through the second base", "Rust", times[1], times[3], NONE, "");
  summary("C++ object", "a call through the first base", "C", times[0], times[4], NONE, "");
  summary("C++ object", "a call through the second base", "C", times[1], times[5], NONE, "");
  summary("C++ object", "the same, by a table of offsets", "C", times[9], times[7], NONE, "");
  summary("C++ object", "a call into C++", "C", times[1], times[11], NONE, "");

  print_targets_heading();
  at_most("Rust type, first base", times[2] / times[0], 1.1, "×");
  at_most("Rust type, second base", times[3] / times[1], 1.1, "×");
  at_most("run-time class, first base", times[4] / times[0], 1.3, "×");
  at_most("run-time class, second base", times[5] / times[1], 1.3, "×");
  at_most("the same, beside g++'s thunk to a function pointer", times[5] / times[13], 1.3, "×");
  at_most("the same, with a function for its base", times[15] / times[1], 1.3, "×");
}

#endif
