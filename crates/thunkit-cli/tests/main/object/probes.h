// What generated hierarchies are made of. It includes no C++ header under Microsoft's ABI, where there is none.
#pragma once
#include <thunkit.h>

extern "C" {
void failed(const char *file, int line, const char *condition) __attribute__((noreturn));
void *malloc(size_t);
void free(void *);
int strcmp(const char *, const char *);
int puts(const char *);
}

#ifdef _MSC_VER
constexpr bool is_microsoft = true;
class type_info {
 public:
  virtual ~type_info();
  void *cache;
  char raw[1];
  const char *name() const { return raw; }
};
namespace std {
using ::type_info;
}
inline void *operator new(size_t, void *place) { return place; }
#else
constexpr bool is_microsoft = false;
#include <new>
#include <typeinfo>
#endif

using Hash = unsigned long long;

// What a call did.
struct Seen {
  int method;
  const void *self;
  Hash arguments, result;
  const void *returned;
};
extern Seen seen;
extern int alive;
extern Hash destroyed;
void fail(const char *why);

// The types of arguments and results. `hierarchy.rs` declares them for thunkit.
struct Pair { int a; float b; };
struct Floats { double x, y; };
struct Big { long long a, b, c; };
struct Tracked {
  const Tracked *self;
  int value;
  Tracked(int value) : self(this), value(value) { alive++; }
  Tracked(const Tracked &other) : Tracked(other.value) {}
  ~Tracked() { self == this ? (void)alive-- : fail("a class was moved as bytes, or destroyed twice"), self = nullptr; }
};
struct Small {
  int value;
  Small(int value) : value(value) { alive++; }
  ~Small() { alive--; }
};

template <class T> struct Tag {};
template <class T> T make(Tag<T>, int n) { return T(n); }
inline const char *make(Tag<const char *>, int n) { return &"0123456789abcdef"[n & 15]; }
inline Pair make(Tag<Pair>, int n) { return {n, n + .5f}; }
inline Floats make(Tag<Floats>, int n) { return {n + .25, n + 7.}; }
inline Big make(Tag<Big>, int n) { return {n, n + 1LL, (n + 2LL) << 33}; }

template <class T> Hash hash(const T &number) { return Hash(number * 4); }
inline Hash hash(const char *text) { return *text; }
inline Hash hash(const Pair &it) { return it.a * 31 + hash(it.b); }
inline Hash hash(const Floats &it) { return hash(it.x) * 31 + hash(it.y); }
inline Hash hash(const Big &it) { return it.a * 31 + it.b * 7 + it.c; }
inline Hash hash(const Tracked &it) { return it.self == &it ? it.value : -1; }
inline Hash hash(const Small &it) { return it.value; }

template <class T> constexpr bool is_special = __is_same(T, Tracked) || __is_same(T, Small);
template <class T> constexpr bool is_covariant = false;
template <class T> constexpr bool is_covariant<T *> = __is_class(T);

// The body of every method.
template <class R, class... A> R answer(int method, const void *self, const A &...arguments) {
  seen = {method, self, 0, 0, nullptr};
  ((seen.arguments = seen.arguments * 131 + hash(arguments)), ...);
  if constexpr (is_covariant<R>) return R(self);
  else if constexpr (!__is_same(R, void)) return make(Tag<R>(), method % 100);
}

template <class R> void observe(const R &result) {
  if constexpr (is_covariant<R>) seen.returned = result;
  else seen.result = hash(result);
}

// A parameter of the portable form.
template <class T, bool = is_special<T>> struct Portable {
  using Type = T;
  static const T &get(const T &value) { return value; }
  static void end(const T &) {}
};
template <class T> struct Portable<T, true> {
  using Type = T *;
  static const T &get(T *value) { return *value; }
  static void end(T *value) { if (is_microsoft) value->~T(); }
};

// An argument for thunkit to pass.
template <class T> struct Temporary {
  alignas(T) char bytes[sizeof(T)];
  Temporary(int n) { new (bytes) T(make(Tag<T>(), n)); }
  ~Temporary() { if (!is_microsoft) ((T *)bytes)->~T(); }
  void *address() { return bytes; }
};

// What a handler stands in for.
struct StandIn {
  int method;
  size_t offset;
};

// The ways to call one method, and to implement it.
struct Probe {
  const char *name;
  int method;
  size_t pointer_size;
  void (*own_pointer)(void *bytes);
  void (*call)(void *object, const void *pointer);
  void (*call_by_thunkit)(const thunkit_method_caller *, const thunkit_member_pointer *, void *object);
  thunkit_function function;
  thunkit_handler *handler;
};

template <class Indexes, class R, class... A> struct Shape;
template <size_t...> struct Indexes {};
template <size_t... I, class R, class... A> struct Shape<Indexes<I...>, R, A...> {
  template <class K, class Pointer> static void call(void *object, const void *bytes) {
    Pointer pointer;
    __builtin_memcpy(&pointer, bytes, sizeof pointer);
    if constexpr (__is_same(R, void)) (((K *)object)->*pointer)(make(Tag<A>(), I + 3)...);
    else observe<R>((((K *)object)->*pointer)(make(Tag<A>(), I + 3)...));
  }

  static void call_by_thunkit(const thunkit_method_caller *caller, const thunkit_member_pointer *pointer, void *object) {
    alignas(16) char result[32];
    [&](auto &&...temporaries) {
      void *arguments[] = {temporaries.address()..., nullptr};
      thunkit_member_call(caller, pointer, object, result, arguments);
    }(Temporary<A>(I + 3)...);
    if constexpr (!__is_same(R, void)) observe<R>(*(R *)result), ((R *)result)->~R();
  }

  static void run(int method, void *self, void *result, typename Portable<A>::Type... arguments) {
    if constexpr (__is_same(R, void)) answer<R>(method, self, Portable<A>::get(arguments)...);
    else new (result) R(answer<R>(method, self, Portable<A>::get(arguments)...));
    (Portable<A>::end(arguments), ...);
  }

  template <int Method> static R plain(void *self, typename Portable<A>::Type... arguments) {
    alignas(16) char result[32];
    run(Method, self, result, arguments...);
    if constexpr (!__is_same(R, void)) return *(R *)result;
  }

  template <int Method> static void *in_place(void *self, void *result, typename Portable<A>::Type... arguments) {
    return run(Method, self, result, arguments...), result;
  }

  static void handler(const thunkit_signature *, void *result, void **arguments, void *data) {
    if (is_special<R>) result = *(void **)result = *(void **)arguments[1];
    run(((StandIn *)data)->method, *(void **)arguments[0], result,
        *(typename Portable<A>::Type *)arguments[I + 1 + is_special<R>]...);
    if (is_covariant<R>) *(char **)result += ((StandIn *)data)->offset;
  }

  template <class K, int Method, class Pointer, Pointer Own> static Probe probe(const char *name) {
    thunkit_function function = nullptr;
    if constexpr (is_special<R>) function = (thunkit_function)in_place<Method>;
    else if constexpr (!is_covariant<R>) function = (thunkit_function)plain<Method>;
    auto own_pointer = [](void *bytes) {
      Pointer pointer = Own;
      __builtin_memcpy(bytes, &pointer, sizeof pointer);
    };
    return {name, Method, sizeof(Pointer), own_pointer, call<K, Pointer>, call_by_thunkit, function, handler};
  }
};

struct Field {
  const char *name;
  size_t offset;
};

// A class within another.
struct Part {
  const char *path;
  int kind;
  void *(*find)(void *whole);
};

using Cast = void *(*)(void *);
template <class From, class To> void *cast(void *from) { return dynamic_cast<To *>((From *)from); }
template <class K> void *create() { return new K; }
template <class K> void remove(void *object) { delete (K *)object; }
template <class K> const std::type_info &type_of(void *object) { return typeid(*(K *)object); }

// One class. Its lists end with a null name.
struct Kind {
  const char *name;
  size_t size, align;
  void *(*create)();
  void (*remove)(void *);
  bool has_virtual_destructor;
  // These are null if it has nothing virtual, and a cast is if it would not compile.
  const std::type_info &(*type_of)(void *);
  Cast to_whole, casts[8];
  Part parts[24];
  Field fields[4];
  Probe probes[8];
};

void check(const char *text, const Kind *kinds, int count);
