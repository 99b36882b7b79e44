// The signatures that are timed, with a callee, the floor's stubs and libffi's types for each.
#pragma once

#include <ffi.h>

#include <cstring>
#include <tuple>
#include <utility>

#include "timing.h"

struct Pair { double x, y; };
struct Mixed { int n; float f; double d; };
struct Big { long a, b, c, d, e; };
struct Page { long words[512]; };

// A value whose weight is `n`, and that weight again.
template <class T> T make(int n) { return (T)(long)n; }
template <> inline Pair make(int n) { return {double(n), 0}; }
template <> inline Mixed make(int n) { return {n, 0, 0}; }
template <> inline Big make(int n) { return {n, 0, 0, 0, 0}; }
template <> inline Page make(int n) { return {{n}}; }
template <class T> long weight(T value) { return (long)value; }
inline long weight(Pair value) { return long(value.x); }
inline long weight(Mixed value) { return value.n; }
inline long weight(const Big &value) { return value.a; }
inline long weight(const Page &value) { return value.words[0]; }

// Every libffi goes by a type's fields, so these serve all of them.
template <class T> ffi_type *type_of() {
  unsigned short code = std::is_pointer_v<T>          ? FFI_TYPE_POINTER
                        : std::is_floating_point_v<T> ? (sizeof(T) == 4 ? FFI_TYPE_FLOAT : FFI_TYPE_DOUBLE)
                                                      : FFI_TYPE_UINT8 + 2 * __builtin_ctz(sizeof(T)) + std::is_signed_v<T>;
  static ffi_type type = {sizeof(T), alignof(T), code, nullptr};
  return &type;
}
template <class... T> ffi_type *struct_of() {
  static ffi_type *elements[] = {type_of<T>()..., nullptr};
  static ffi_type type = {0, 0, FFI_TYPE_STRUCT, elements};
  return &type;
}
template <> inline ffi_type *type_of<void>() {
  static ffi_type type = {1, 1, FFI_TYPE_VOID, nullptr};
  return &type;
}
template <> inline ffi_type *type_of<Pair>() { return struct_of<double, double>(); }
template <> inline ffi_type *type_of<Mixed>() { return struct_of<int, float, double>(); }
template <> inline ffi_type *type_of<Big>() { return struct_of<long, long, long, long, long>(); }
template <> inline ffi_type *type_of<Page>() {
  return []<size_t... I>(std::index_sequence<I...>) { return struct_of<decltype(long(I))...>(); }(std::make_index_sequence<512>());
}

using Handler = void (*)(ffi_cif *, void *, void **, void *);
using Call = void (*)(void *, void (*)(), void *, void **);

template <class Function> struct Signature;

// The callee does next to nothing, so that the call is what is timed: it passes its last argument's
// weight on. The conformance tests check the other arguments.
template <class R, class... A> struct Signature<R(A...)> {
  static constexpr unsigned COUNT = sizeof...(A);
  static constexpr int WEIGHT = 7;
  using Stored = std::conditional_t<std::is_integral_v<R> || std::is_void_v<R>, long, R>;
  using Last = std::tuple_element_t<COUNT, std::tuple<int, A...>>;
  static inline long seen;

  std::tuple<A...> values{make<A>(WEIGHT)...};
  ffi_type *types[COUNT + 1] = {type_of<A>()...};
  ffi_type *result_type = type_of<R>();
  void *pointers[COUNT + 1];

  Signature() {
    std::apply([&](auto &...value) { [[maybe_unused]] unsigned i = 0; ((pointers[i++] = &value), ...); }, values);
  }

  static R answer(const Last &last) {
    if constexpr (std::is_void_v<R>) seen = weight(last);
    else if constexpr (std::is_same_v<R, Last>) return last;
    else return make<R>(weight(last));
  }

  static R callee(A... arguments) { return answer(std::get<COUNT>(std::tie(WEIGHT, arguments...))); }

  static void handler(ffi_cif *, void *result, void **arguments, void *) {
    const Last &last = *(COUNT ? (const Last *)arguments[int(COUNT) - 1] : (const Last *)&WEIGHT);
    if constexpr (std::is_void_v<R>) answer(last);
    else *(Stored *)result = answer(last);
  }

  static void check(const Stored &result) {
    REQUIRE((std::is_void_v<R> ? std::exchange(seen, 0) : weight(result)) == WEIGHT);
  }

  template <size_t... I> static R spread(void (*target)(), [[maybe_unused]] void **arguments, std::index_sequence<I...>) {
    return ((R(*)(A...))target)(*(A *)arguments[I]...);
  }

  // The floor of a call: what `ffi_call` would be if the compiler had written it for this signature.
  static void call_stub(void *, void (*target)(), void *result, void **arguments) {
    if constexpr (std::is_void_v<R>) spread(target, arguments, std::index_sequence_for<A...>());
    else new (result) Stored(spread(target, arguments, std::index_sequence_for<A...>()));
  }

  // The floor of a closure, which needs no address of its own to find its record.
  static inline ffi_closure record;
  static R closure_stub(A... arguments) {
    void *pointers[COUNT + !COUNT] = {&arguments...};
    Stored result;
    record.fun(record.cif, &result, pointers, record.user_data);
    if constexpr (!std::is_void_v<R>) return result;
  }

  // Each contestant has its own `Site`: a call instruction that has seen several targets is slower.
  template <int Site> Loop calls(Call call, void *plan) {
    return [=, this](long count) {
      Stored result{};
      Call function = opaque<Site>(call);
      void *first = plan, **arguments = pointers;
      for (long i = 0; i < count; i++) function(first, (void (*)())callee, &result, arguments);
      check(result);
    };
  }

  template <int Site> Loop closure_calls(void *code) {
    return [=](long count) {
      auto function = (R(*)(A...))opaque<Site>(code);
      for (long i = 1; i < count; i++) function(make<A>(WEIGHT)...);
      if constexpr (std::is_void_v<R>) function(make<A>(WEIGHT)...), check(0);
      else check(function(make<A>(WEIGHT)...));
    };
  }
};

// Calls `visit(name, signature)` for each. The name is its C type.
template <class Visit> void each_signature(Visit visit) {
#define SIGNATURE(...) visit(#__VA_ARGS__, *new Signature<__VA_ARGS__>)
  SIGNATURE(int(int, int));
  SIGNATURE(void(void *));
  SIGNATURE(double(double, double));
  SIGNATURE(long(int, void *, unsigned long));
  SIGNATURE(float(float, short, float));
  SIGNATURE(void *(void *, void *, void *, void *, void *, void *));
  SIGNATURE(long(int, double, void *, float, signed char, long, double, unsigned short, int, void *, float, long));
  SIGNATURE(Pair(Pair));
  SIGNATURE(int(void *, Mixed, int));
  SIGNATURE(Big(int, Big));
#undef SIGNATURE
}
