// Times adapters beside the wrappers that the compiler writes, and beside a libffi closure that calls ffi_call.
#include <thunkit.h>

#include "libffi.h"

#define OUT_OF_LINE static __attribute__((noinline, noipa))
#define MS __attribute__((ms_abi))

static const char *peer_path;
static const Libffi<1> &peer() {
  static auto library = Libffi<1>::load(peer_path);
  return library;
}

OUT_OF_LINE long three(long a, long b, long c) { return a - b + c; }
OUT_OF_LINE MS long three_ms(long a, long b, long c) { return a - b + c; }
OUT_OF_LINE long offset_target(char *a, long b, long c) { return (long)a - b + c; }
OUT_OF_LINE char *pointer_result(long a, long b, long c) { return (char *)(a - b + c); }
OUT_OF_LINE long mixed(double a, int b, float c) { return a - b + c; }
OUT_OF_LINE long nine(long a, long b, long c, long, long, long, long, long h, long i) { return a - b + c + h - i; }
OUT_OF_LINE long by_address(const long *a, const long *b, const long *c) { return *a - *b + *c; }
OUT_OF_LINE void hook(const thunkit_signature *, void *, void **arguments, void *) { *(long *)arguments[0] += 1; }

static long constant = 7;

// A libffi closure's handler, which has it easy: it only passes its three arguments on.
static void relay(ffi_cif *, void *result, void **arguments, void *cif) { peer().call((ffi_cif *)cif, (void (*)())three, result, arguments); }

static void *libffi_adapter(ffi_abi outer, ffi_closure **made = nullptr) {
  static ffi_type *types[] = {type_of<long>(), type_of<long>(), type_of<long>()};
  static ffi_cif *inner = peer().prepare(3, types[0], types), microsoft;
  if (outer != FFI_DEFAULT_ABI) REQUIRE(peer().prep_cif(&microsoft, outer, 3, types[0], types) == FFI_OK);
  void *code;
  auto closure = (ffi_closure *)peer().closure_alloc(sizeof(ffi_closure), &code);
  REQUIRE(peer().prep_closure_loc(closure, outer == FFI_DEFAULT_ABI ? inner : &microsoft, relay, inner, code) == FFI_OK);
  if (made) *made = closure;
  return code;
}

template <int Site, class F> static Loop calls(F *function, long expected) {
  return [=](long count) {
    long total = 0;
    for (long i = 0; i < count; i++) total += opaque<Site>(function)(30, 20, 5);
    REQUIRE(total == count * expected);
  };
}

#define THREE "long f(long a, long b, long c)"

static thunkit_recipe *recipe(const char *target, const char *wanted = THREE) {
  return thunkit_recipe_new(thunkit_signature_parse(target), thunkit_signature_parse(wanted));
}

static Table *table;

template <int Site, class F> static std::vector<double> row(const char *name, F *wrapper, void *adapter, ffi_abi abi = FFI_DEFAULT_ABI) {
  long expected = wrapper(30, 20, 5);
  auto times = race({calls<3 * Site>(wrapper, expected), calls<3 * Site + 1>((F *)adapter, expected), calls<3 * Site + 2>((F *)libffi_adapter(abi), 15)});
  table->add(name, times);
  return times;
}

static void *adapt(thunkit_recipe *recipe, auto target) {
  auto function = thunkit_adapter_function(thunkit_adapter_new(thunkit_plan_new(recipe), (thunkit_function)target));
  REQUIRE(function);
  return (void *)function;
}

#define WRAPPER(body) +[](long a, long b, long c) -> long { body; }
static MS long from_microsoft(long a, long b, long c) { return three(a, b, c); }

static thunkit_caller *caller;
static thunkit_function chain;

static void count_down(const thunkit_signature *, void *result, void **arguments, void *, thunkit_tail *tail) {
  long left = *(long *)arguments[0] - 1;
  if (left < 0) *(long *)result = 1;
  else thunkit_tail_call(tail, caller, chain, (arguments[0] = &left, arguments));
}

int main(int, char **arguments) {
  peer_path = arguments[1];
  table = new Table("Adapter, ns", {"gcc's wrapper", "thunkit", "libffi"});
  thunkit_value seven = {THUNKIT_VALUE_INT, 0, {7}};
  thunkit_recipe *rotated = recipe(THREE), *bound = recipe(THREE), *moved = recipe("long f(char *, long, long)"),
                 *result = recipe("char *f(long, long, long)", "char *f(long, long, long)"), *hooked = recipe(THREE),
                 *spilled = recipe("long f(long, long, long, long, long, long, long, long, long)");
  thunkit_recipe_pass(rotated, 2, 0);
  thunkit_recipe_bind(bound, 0, &seven), thunkit_recipe_drop(bound, 2);
  thunkit_recipe_offset(moved, 0, 16, false);
  thunkit_recipe_offset_result(result, 16, true);
  thunkit_recipe_hooks(hooked, hook, hook, nullptr, nullptr);
  for (int to = 0; to < 9; to++) thunkit_recipe_pass(spilled, to, to % 3);

  row<0>("rotates three arguments", WRAPPER(return three(b, c, a)), adapt(rotated, three));
  row<1>("binds the first", WRAPPER((void)c; return three(constant, a, b)), adapt(bound, three));
  row<2>("offsets the first", WRAPPER(return offset_target((char *)a + 16, b, c)), adapt(moved, offset_target));
  row<3>("converts three", WRAPPER(return mixed(a, b, c)), adapt(recipe("long f(double, int, float)"), mixed));
  row<4>("System V to Microsoft", WRAPPER(return three_ms(a, b, c)), adapt(recipe("__attribute__((ms_abi)) " THREE), three_ms));
  row<5>("Microsoft to System V", from_microsoft, adapt(recipe(THREE, "__attribute__((ms_abi)) " THREE), three), FFI_WIN64);
  row<6>("repeats onto the stack", WRAPPER(return nine(a, b, c, a, b, c, a, b, c)), adapt(spilled, nine));
  row<7>("offsets the result", WRAPPER(char *r = pointer_result(a, b, c); return r ? (long)r + 16 : 0), adapt(result, pointer_result));
  row<8>("two hooks", WRAPPER(void *p[3]; p[0] = &a; p[1] = &b; p[2] = &c; hook(0, 0, p, 0); long r = three(a, b, c); hook(0, &r, p, 0); return r),
         adapt(hooked, three));
  auto means = table->means();

  table = new Table("After a plan's first 32 adapters, ns", {"gcc's wrapper", "thunkit", "libffi"});
  thunkit_recipe *to_microsoft = recipe("__attribute__((ms_abi)) " THREE);
  for (int i = 0; i < 32; i++) adapt(rotated, three), adapt(to_microsoft, three_ms);
  auto later = row<10>("rotates three arguments", WRAPPER(return three(b, c, a)), adapt(rotated, three));
  row<11>("System V to Microsoft", WRAPPER(return three_ms(a, b, c)), adapt(to_microsoft, three_ms));

  table = new Table("Fortran by value, ns", {"gcc's wrapper", "thunkit", "libffi"});
  auto routine = thunkit_adapter_function(thunkit_fortran_adapter(thunkit_signature_parse(THREE), (thunkit_function)by_address));
  auto fortran = row<9>("three scalars", WRAPPER(return by_address(&a, &b, &c)), (void *)routine);

  thunkit_plan *plan = thunkit_plan_new(bound);
  auto making = race({[&](long count) { while (count--) thunkit_adapter_free(thunkit_adapter_new(plan, (thunkit_function)three)); },
                      [](long count) { for (ffi_closure *closure; count--; peer().closure_free(closure)) libffi_adapter(FFI_DEFAULT_ABI, &closure); }});
  Table("Make and free, ns", {"thunkit", "libffi"}).add("an adapter of a known plan, or a closure", making);

  thunkit_signature *signature = thunkit_signature_parse(THREE);
  caller = thunkit_caller_new(signature), chain = thunkit_callback_function(thunkit_callback_with_tail_calls(signature, count_down, nullptr));
  auto step = race({[](long count) { REQUIRE(((decltype(&three))chain)(count, 0, 0) == 1); },
                    calls<99>((decltype(&three))libffi_adapter(FFI_DEFAULT_ABI), 15)});
  Table("Tail call from a handler, ns", {"thunkit", "a libffi closure and `ffi_call`, which take stack"}).add("one step", step);

  summary("Adapter", "nine recipes", "C", means[0], means[1], means[2], "libffi");
  summary("Adapter", "a jump, after a plan's first 32", "C", later[0], later[1], later[2], "libffi");
  summary("Adapter", "Fortran by value", "C", fortran[0], fortran[1], fortran[2], "libffi");
  summary("Adapter", "make and free", "C", NONE, making[0], making[1], "libffi");
  summary("Tail call", "from a handler", "C", NONE, step[0], step[1], "libffi, which takes stack");

  print_targets_heading();
  at_most("an adapter, beside gcc's wrapper", means[1] / means[0], 1.3, "×");
  faster("an adapter, beside libffi", means[1], means[2], means[0], 8);
  at_least("making one, beside libffi", making[1] / making[0], 1, "×");
  at_most("a Fortran call by value, beside gcc's wrapper", fortran[1] / fortran[0], 1.3, "×");
}
