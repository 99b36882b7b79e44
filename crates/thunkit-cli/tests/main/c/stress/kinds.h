// Every kind of thunk, each as a function that makes one, checks its results and frees it.
// None of these functions allocates or makes a system call of its own, so a test can make those fail.
#include "../check.h"

#include <ffi.h>
#include <thunkit.h>

// Which of a kind's forms to use, and how often to call it.
struct Trial {
  unsigned form;
  int laps;
};

struct Kind {
  const char *name;
  void (*use)(Trial);
  bool runs_loader;
};

template <class T> struct Span {
  const T *first, *last;
  const T *begin() const { return first; }
  const T *end() const { return last; }
};

extern const Span<Kind> KINDS;
const Kind &kind_named(const char *name);

void use_call(Trial), use_callback(Trial), use_numbered_signature(Trial), use_bound_closure(Trial);
void use_wide_pointer(Trial), use_tail_call(Trial), use_drop_in_call(Trial), use_drop_in_closure(Trial);
void use_plain_adapter(Trial), use_hooked_adapter(Trial), use_passing_modes(Trial);
void use_delayed_value(Trial), use_deep_delayed_value(Trial), use_object(Trial);
void use_library(Trial), use_import(Trial), use_module(Trial), use_overlays(Trial), use_remote(Trial);

// thunkit reported a failure.
struct Refused {};

template <class T> T need(T outcome) { return outcome ? outcome : throw Refused(); }

// Says whether thunkit did the work. Wrong results end the process.
template <class Work> bool works(Work work) {
  try {
    return work(), true;
  } catch (Refused) {
    return false;
  }
}

#define MUST_WORK(...) (works([&] { __VA_ARGS__; }) ? (void)0 : failed(__FILE__, __LINE__, thunkit_error_message()))

template <class T> struct Own {
  T *const made;
  void (*const release)(T *);
  Own(T *made, void (*release)(T *)) : made(need(made)), release(release) {}
  Own(const Own &) = delete;
  ~Own() { release(made); }
  operator T *() const { return made; }
};

struct Parsed : Own<thunkit_signature> {
  Parsed(const char *text) : Own(thunkit_signature_parse(text), thunkit_signature_free) {}
};

struct Caller : Own<thunkit_caller> {
  Caller(const thunkit_signature *signature) : Own(thunkit_caller_new(signature), thunkit_caller_free) {}
};

template <class... T> struct Arguments {
  void *each[sizeof...(T)];
  Arguments(T &...values) : each{(void *)&values...} {}
  operator void **() { return each; }
};

template <class T> T &argument(void **arguments, int index) { return *(T *)arguments[index]; }

#define FUNCTION(...) ((thunkit_function)(__VA_ARGS__))

// What the targets of thunks do with a number: double it, or throw it if it is negative.
inline long twice(long number) { return number < 0 ? throw number : 2 * number; }

// Checks something that gives `twice(number) + offset`, and that an exception passes through it.
template <class Call> void check_calls(Trial trial, long offset, Call call) {
  for (long lap = 0; lap < trial.laps; lap++) CHECK(call(lap) == 2 * lap + offset);
  try {
    call(-7);
    CHECK(!"nothing was thrown");
  } catch (long thrown) {
    CHECK(thrown == -7);
  }
}

// What libraries/module.c defines.
typedef long Getter(void);
typedef long Around(long (*)(long), long);
thunkit_module *open_module(const char *path);

// a.so, which has hooks, b.so and c.so, in room for one. Their names and their symbols start with `set`. A load that
// fails throws `Refused`.
thunkit_overlays *open_overlays(const char *set);

// Makes `path` another name of `build`, in one step.
void replace_file(const char *path, const char *build);

// Calls of the C library in a helper.
void check_remote_calls(const thunkit_remote *libc, Trial trial);
