// Calls, callbacks, closures and tail calls, through thunkit.h and ffi.h.
#include "kinds.h"

struct Mixed {
  double real;
  long whole;
};
#define MIXED "typedef struct { double real; long whole; } mixed; long f(mixed, float, long)"

static long mix(Mixed mixed, float real, long number) { return twice(number) + mixed.real * real + mixed.whole; }

void use_call(Trial trial) {
  Caller caller{Parsed(MIXED)};
  Mixed mixed = {1.5, trial.form};
  float real = 4;
  check_calls(trial, 6 + mixed.whole, [&](long number) {
    long result;
    return thunkit_call(caller, FUNCTION(mix), &result, Arguments(mixed, real, number)), result;
  });

  char text[32];
  thunkit_value values[] = {{THUNKIT_VALUE_POINTER, 0, {(int64_t)text}},
                            {THUNKIT_VALUE_POINTER, 0, {(int64_t) "%d"}},
                            {THUNKIT_VALUE_INT, 0, {trial.laps}}};
  Caller print{Parsed("int sprintf(char *, const char *, ...)")};
  need(thunkit_call_checked(print, FUNCTION(sprintf), NULL, values, 3, NULL));
  CHECK(atoi(text) == trial.laps);
}

static void handle_mixed(const thunkit_signature *, void *result, void **all, void *) {
  *(long *)result = mix(argument<Mixed>(all, 0), argument<float>(all, 1), argument<long>(all, 2));
}

void use_callback(Trial trial) {
  Own callback{thunkit_callback_new(Parsed(MIXED), handle_mixed, NULL), thunkit_callback_free};
  auto code = (decltype(&mix))thunkit_callback_function(callback);
  check_calls(trial, 9, [&](long number) { return code({1.5, 3}, 4, number); });
}

// One of many plans, so that some are made and promoted while other things go on.
void use_numbered_signature(Trial trial) {
  size_t size = 1 + trial.form % 200;
  char text[80], bytes[200] = {};
  sprintf(text, "long f(struct { char bytes[%zu]; }, long)", size);
  bytes[size - 1] = 5;
  auto handle = [](const thunkit_signature *, void *result, void **all, void *size) {
    *(long *)result = twice(argument<long>(all, 1)) + ((char *)all[0])[*(size_t *)size - 1];
  };
  Parsed signature(text);
  Caller caller{signature};
  Own callback{thunkit_callback_new(signature, handle, &size), thunkit_callback_free};
  check_calls(trial, 5, [&](long number) {
    long result;
    return thunkit_call(caller, thunkit_callback_function(callback), &result, Arguments(bytes, number)), result;
  });
}

static long context_first(long *context, long number) { return twice(number) + *context; }

static long context_on_stack(long a, long b, long c, long d, long e, long f, long number, long *context) {
  return twice(number) + a + b + c + d + e + f + *context;
}

void use_bound_closure(Trial trial) {
  long context = trial.form;
  Own first{thunkit_closure_new(Parsed("long f(long)"), FUNCTION(context_first), &context, THUNKIT_CONTEXT_FIRST),
            thunkit_closure_free};
  check_calls(trial, context, (long (*)(long))thunkit_closure_function(first));

  Parsed seven("long f(long, long, long, long, long, long, long)");
  Own last{thunkit_closure_new(seven, FUNCTION(context_on_stack), &context, THUNKIT_CONTEXT_LAST), thunkit_closure_free};
  auto code = (long (*)(long, long, long, long, long, long, long))thunkit_closure_function(last);
  check_calls(trial, 21 + context, [&](long number) { return code(1, 2, 3, 4, 5, 6, number); });
}

// The code of a wide pointer. It passes the static chain on as a second argument.
extern "C" long add_environment(long number, long *environment) { return twice(number) + *environment; }
extern "C" void wide_code();
__asm__(".pushsection .text\nwide_code: mov %r10, %rsi\njmp add_environment@PLT\n.popsection");

void use_wide_pointer(Trial trial) {
  long environment = trial.form;
  thunkit_wide wide = {wide_code, &environment};
  Own narrow{thunkit_wide_narrow(wide), thunkit_closure_free};
  check_calls(trial, environment, (long (*)(long))thunkit_closure_function(narrow));

  Own split{thunkit_wide_split(Parsed("long f(long)"), THUNKIT_CONTEXT_LAST), thunkit_closure_free};
  auto code = (long (*)(long, thunkit_wide *))thunkit_closure_function(split);
  check_calls(trial, environment, [&](long number) { return code(number, &wide); });
}

// Too large to be kept in the frame while the handler returns.
struct Large {
  long words[200];
};

static long after_tail(Large large, long number) { return twice(number) + large.words[199]; }

void use_tail_call(Trial trial) {
  auto handle = [](const thunkit_signature *, void *, void **all, void *caller, thunkit_tail *tail) {
    Large large = {};
    large.words[199] = 11;
    need(thunkit_tail_call(tail, (thunkit_caller *)caller, FUNCTION(after_tail), Arguments(large, argument<long>(all, 0))));
  };
  Caller caller{Parsed("long f(struct { long words[200]; }, long)")};
  Own callback{thunkit_callback_new_with_tail_calls(Parsed("long f(long)"), handle, caller), thunkit_callback_free};
  check_calls(trial, 11, (long (*)(long))thunkit_callback_function(callback));
}

struct MixedCif {
  ffi_type *fields[3] = {&ffi_type_double, &ffi_type_slong, NULL};
  ffi_type mixed = {0, 0, FFI_TYPE_STRUCT, fields};
  ffi_type *types[3] = {&mixed, &ffi_type_float, &ffi_type_slong};
  ffi_cif cif;
  MixedCif() { CHECK(ffi_prep_cif(&cif, FFI_DEFAULT_ABI, 3, &ffi_type_slong, types) == FFI_OK); }
};

void use_drop_in_call(Trial trial) {
  MixedCif prepared;
  Mixed mixed = {1.5, 3};
  float real = 4;
  long result;
  check_calls(trial, 9, [&](long number) {
    return ffi_call(&prepared.cif, FFI_FN(mix), &result, Arguments(mixed, real, number)), result;
  });
  Own plan{ffi_call_plan_alloc(&prepared.cif), ffi_call_plan_free};
  check_calls(trial, 9, [&](long number) {
    return ffi_call_plan_invoke(plan, FFI_FN(mix), &result, Arguments(mixed, real, number)), result;
  });
}

void use_drop_in_closure(Trial trial) {
  MixedCif prepared;
  auto handle = [](ffi_cif *, void *result, void **all, void *) { handle_mixed(NULL, result, all, NULL); };
  for (size_t extra = 0; extra <= 100; extra += 100) {
    void *code;
    Own closure{ffi_closure_alloc(sizeof(ffi_closure) + extra, &code), ffi_closure_free};
    CHECK(ffi_prep_closure_loc((ffi_closure *)closure.made, &prepared.cif, handle, NULL, code) == FFI_OK);
    check_calls(trial, 9, [&](long number) { return ((decltype(&mix))code)({1.5, 3}, 4, number); });
  }
}
