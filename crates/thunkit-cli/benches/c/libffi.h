// A libffi that is loaded beside others. `Site` gives each its own loops.
#pragma once

#include <dlfcn.h>

#include <filesystem>

#include "signatures.h"

inline int copies;

template <int Site> struct Libffi {
  void *handle;
#define FUNCTION(name) decltype(&ffi_##name) name = (decltype(&ffi_##name))dlsym(handle, "ffi_" #name)
  FUNCTION(prep_cif);
  FUNCTION(call);
  FUNCTION(call_plan_alloc);
  FUNCTION(call_plan_invoke);
  FUNCTION(closure_alloc);
  FUNCTION(closure_free);
  FUNCTION(prep_closure_loc);
#undef FUNCTION

  // Loads a copy of the file, so that each has its own state.
  static Libffi load(const char *path, const char *tier = nullptr) {
    std::string copy = "./libffi-" + std::to_string(copies++) + ".so";
    std::filesystem::copy_file(path, copy, std::filesystem::copy_options::overwrite_existing);
    std::string usual = getenv("THUNKIT_JIT") ?: "auto";
    setenv("THUNKIT_JIT", tier ?: usual.c_str(), 1);
    void *handle = dlopen(copy.c_str(), RTLD_NOW | RTLD_LOCAL);
    setenv("THUNKIT_JIT", usual.c_str(), 1);
    REQUIRE(handle);
    Libffi library{handle};
    REQUIRE(library.call_plan_alloc);
    return library;
  }

  ffi_cif *prepare(unsigned count, ffi_type *result, ffi_type **arguments) const {
    auto cif = new ffi_cif;
    REQUIRE(prep_cif(cif, FFI_DEFAULT_ABI, count, result, arguments) == FFI_OK);
    return cif;
  }

  template <class S> ffi_cif *prepare(S &signature) const {
    return prepare(S::COUNT, signature.result_type, signature.types);
  }

  template <class S> Loop calls(S &signature) const { return signature.template calls<Site>((Call)call, prepare(signature)); }

  template <class S> Loop planned_calls(S &signature) const {
    return signature.template calls<-Site>((Call)call_plan_invoke, call_plan_alloc(prepare(signature)));
  }

  template <class S> Loop fresh_calls(S &signature) const {
    return [&](long count) {
      typename S::Stored result{};
      for (long i = 0; i < count; i++) {
        ffi_cif cif;
        prep_cif(&cif, FFI_DEFAULT_ABI, S::COUNT, signature.result_type, signature.types);
        call(&cif, (void (*)())S::callee, &result, signature.pointers);
      }
      S::check(result);
    };
  }

  template <class S> Loop closure_calls(S &signature) const {
    void *code;
    auto closure = (ffi_closure *)closure_alloc(sizeof(ffi_closure), &code);
    REQUIRE(closure && prep_closure_loc(closure, prepare(signature), S::handler, nullptr, code) == FFI_OK);
    return signature.template closure_calls<Site>(code);
  }

  template <class S> Loop closure_lives(S &signature) const {
    return [this, cif = prepare(signature)](long count) {
      for (long i = 0; i < count; i++) {
        void *code;
        auto closure = (ffi_closure *)closure_alloc(sizeof(ffi_closure), &code);
        REQUIRE(prep_closure_loc(closure, cif, S::handler, nullptr, code) == FFI_OK);
        closure_free(closure);
      }
    };
  }
};

// The `number`th signature of scalars. Its callee ignores them, and returns 1.
struct Numbered {
  static constexpr int KINDS = 8;
  ffi_type *types[12];
  int kinds[12];
  unsigned count = 0;
  static inline long zero;
  static inline void *arguments[12] = {&zero, &zero, &zero, &zero, &zero, &zero, &zero, &zero, &zero, &zero, &zero, &zero};

  explicit Numbered(long number) {
    ffi_type *all[KINDS] = {type_of<int>(),      type_of<void *>(), type_of<double>(),        type_of<float>(),
                              type_of<unsigned>(), type_of<short>(),  type_of<unsigned char>(), type_of<signed char>()};
    for (number++; number > 0; number = (number - 1) / KINDS, count++)
      types[count] = all[kinds[count] = (number - 1) % KINDS];
  }

  static long callee() { return 1; }

  std::string prototype() const {
    const char *names[KINDS] = {"int", "void *", "double", "float", "unsigned", "short", "unsigned char", "signed char"};
    std::string text = "long function(";
    for (unsigned i = 0; i < count; i++) text += std::string(i ? ", " : "") + names[kinds[i]] + " name" + char('a' + i);
    return text + ");";
  }

  static long call(const auto &library, ffi_cif *cif) {
    long result;
    library.call(cif, (void (*)())callee, &result, arguments);
    return result;
  }

  long prepare_and_call(const auto &library) {
    ffi_cif cif;
    REQUIRE(library.prep_cif(&cif, FFI_DEFAULT_ABI, count, type_of<long>(), types) == FFI_OK);
    return call(library, &cif);
  }
};

// Signatures of 2 to 6 arguments, all different.
inline std::vector<Numbered> scattered(long count) {
  std::vector<Numbered> signatures;
  for (long i = 0; i < count; i++) signatures.emplace_back(8 + i * 7919 % 37440);
  return signatures;
}

// Calls by each of some plans in turn.
template <int Site> Loop rotation(Call call, std::vector<void *> plans) {
  return [=](long count) {
    long sum = 0, result;
    for (size_t lap = 0; lap < count / plans.size(); lap++)
      for (void *plan : plans) opaque<Site>(call)(plan, (void (*)())Numbered::callee, &result, Numbered::arguments), sum += result;
    REQUIRE(sum == count);
  };
}

template <int Site> std::vector<void *> cifs_of(const Libffi<Site> &library, std::vector<Numbered> &signatures) {
  std::vector<void *> cifs;
  for (auto &it : signatures) cifs.push_back(library.prepare(it.count, type_of<long>(), it.types));
  return cifs;
}

// The mean and not the best, so that page faults count.
double first_use(const auto &library) {
  auto signatures = scattered(20000);
  return nanoseconds_each([&](long) { for (auto &it : signatures) REQUIRE(it.prepare_and_call(library) == 1); }, signatures.size());
}
