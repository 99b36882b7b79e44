// C++'s side: what generated hierarchies do not have.
#include <thunkit.h>

#include <typeinfo>

#include "../check.h"

#ifdef _WIN32
#include <objbase.h>
#else
struct GUID { uint32_t a; uint16_t b, c; uint8_t d[8]; };
struct IUnknown {
  virtual int QueryInterface(const GUID &, void **) = 0;
  virtual unsigned AddRef() = 0;
  virtual unsigned Release() = 0;
};
#endif

// Declares classes to the compiler and to thunkit.
#define BOTH(name, ...) \
  __VA_ARGS__           \
  static const char name[] = #__VA_ARGS__;

static thunkit_class *class_of(const char *text, const char *name) {
  thunkit_declarations *all = thunkit_declarations_new(nullptr);
  CHECK(thunkit_declarations_add_classes(all, text, nullptr));
  thunkit_class *found = thunkit_declarations_class(all, name);
  thunkit_declarations_free(all);
  CHECK(found);
  return found;
}

template <class F> thunkit_body body(const char *method, F function) { return {method, (thunkit_function) + function, nullptr, nullptr, {}}; }

static int ended;
static void end(void *, void *) { ended++; }

struct IRead : IUnknown { virtual int Read() = 0; };
struct IWrite : IUnknown { virtual int Write(int) = 0; };

TEST(com_interfaces_share_an_identity_and_a_count) {
  const GUID unknown = {0, 0, 0, {0xc0, 0, 0, 0, 0, 0, 0, 0x46}}, read = {1, 2, 3, {0, 4, 0, 0, 0, 0, 0, 5}};
  const GUID write = {0xabcdef01, 0, 0, {}}, other = {7, 0, 0, {}};
  thunkit_class *file = class_of(R"(
      MIDL_INTERFACE("00000001-0002-0003-0004-000000000005") IRead : public IUnknown {
       public: virtual int STDMETHODCALLTYPE Read(void) = 0; };
      struct __declspec(uuid("ABCDEF01-0000-0000-0000-000000000000")) IWrite : IUnknown { virtual int Write(int) = 0; };
      class File : public IRead, public IWrite {};)", "File");
  thunkit_body bodies[] = {body("Read", [](void *) { return 5; }), body("Write", [](void *, int n) { return n + 1; })};
  thunkit_definition *definition = thunkit_definition_new(file, bodies, 2, end, nullptr);
  IRead *reader = (IRead *)thunkit_object_new(definition);
  thunkit_definition_free(definition), thunkit_class_free(file);

  void *writer, *again, *identities[2], *none = &none;
  CHECK(reader && reader->Read() == 5 && reader->QueryInterface(write, &writer) == 0 && writer != reader);
  IWrite *as_writer = (IWrite *)writer;
  CHECK(as_writer->Write(6) == 7 && as_writer->QueryInterface(read, &again) == 0 && again == reader);
  CHECK(reader->QueryInterface(unknown, identities) == 0 && as_writer->QueryInterface(unknown, identities + 1) == 0);
  CHECK(identities[0] == identities[1] && as_writer->AddRef() == 6);
  CHECK(reader->QueryInterface(other, &none) == int(0x80004002) && !none);
  CHECK(reader->QueryInterface(read, nullptr) == int(0x80004003));
  for (unsigned left = 5; left > 0; left--) CHECK(reader->Release() == left && ended == 0);
  CHECK(as_writer->Release() == 0 && ended == 1);
}

BOTH(THROWERS,
  struct Text { char *bytes; ~Text() {} };
  struct First { virtual int direct(); virtual ~First() noexcept(false); };
  struct Second { virtual int adjusted(); virtual Second *covariant(); virtual Text bridged(); virtual int handled(); };
  struct Thrower : First, Second { Thrower *covariant() override; };
)

template <class F> int thrown_by(F call) {
  try {
    call();
  } catch (int number) {
    return number;
  }
  return 0;
}

TEST(exceptions_pass_through_every_kind_of_entry) {
  thunkit_class *whole = class_of(THROWERS, "Thrower");
  thunkit_body bodies[] = {
      body("direct", [] { throw 1; }), body("adjusted", [] { throw 2; }), body("covariant", [] { throw 3; }),
      body("bridged", [] { throw 4; }),
      {"handled", nullptr, [](const thunkit_signature *, void *, void **, void *) { throw 5; }, nullptr, {}}};
  thunkit_definition *definition = thunkit_definition_new(whole, bodies, 5, [](void *, void *) { throw 6; }, nullptr);
  Thrower *object = (Thrower *)thunkit_object_new(definition);
  thunkit_virtual *bridged = thunkit_virtual_new(whole, "bridged");
  CHECK(object && bridged);
  Second *second = object;
  HOT {
    Text text;
    CHECK(thrown_by([&] { object->direct(); }) == 1 && thrown_by([&] { second->adjusted(); }) == 2);
    CHECK(thrown_by([&] { second->covariant(); }) == 3 && thrown_by([&] { second->bridged(); }) == 4);
    CHECK(thrown_by([&] { second->handled(); }) == 5);
    CHECK(thrown_by([&] { thunkit_virtual_call(bridged, object, &text, nullptr); }) == 4);
  }
  CHECK(thrown_by([&] { delete (First *)object; }) == 6);
  CHECK(thrown_by([&] { thunkit_object_delete(whole, thunkit_object_new(definition)); }) == 6);
  thunkit_virtual_free(bridged), thunkit_definition_free(definition), thunkit_class_free(whole);
}

BOTH(COUNTERS,
  struct Label { virtual ~Label() {} char letter; };
  struct Counter { int count; virtual int next() { return ++count; } int add(int more) { return count += more; } };
  struct Labelled : Label, Counter {};
)

extern "C" void counter_next() __asm__("_ZN7Counter4nextEv");

TEST(a_base_keeps_its_own_function_and_objects_live_in_any_memory) {
  thunkit_class *whole = class_of(COUNTERS, "Labelled");
  thunkit_body kept = {"Counter::next", counter_next, nullptr, nullptr, THUNKIT_INHERITED};
  thunkit_definition *definition = thunkit_definition_new(whole, &kept, 1, end, nullptr);
  alignas(Labelled) static char memory[sizeof(Labelled) + 1];
  CHECK(!thunkit_object_construct(definition, memory + 1) && thunkit_object_construct(definition, memory));
  Labelled *volatile object = (Labelled *)memory;
  CHECK(object->next() == 1 && object->next() == 2 && object->count == 2 && typeid(*object) == typeid(Labelled));
  ((Label *)object)->~Label();
  CHECK(ended == 1 && thunkit_object_construct(definition, memory) && object->next() == 1);
  thunkit_object_destroy(definition, memory);
  CHECK(ended == 2);
  thunkit_definition_free(definition);

  thunkit_body direct = body("next", [](Counter *self) { return self->count -= 2; });
  direct.form = THUNKIT_FOR_BASE;
  CHECK(thunkit_object_construct(definition = thunkit_definition_new(whole, &direct, 1, nullptr, nullptr), memory));
  CHECK(object->next() == -2 && object->count == -2 && **(thunkit_function **)(Counter *)object == direct.function);
  thunkit_object_destroy(definition, memory);
  thunkit_definition_free(definition), thunkit_class_free(whole);
}

TEST(member_pointers_to_plain_functions_carry_their_offset) {
  static Labelled object;
  thunkit_class *whole = class_of(COUNTERS, "Labelled");
  thunkit_signature *signature = thunkit_signature_parse("int f(int)");
  thunkit_method_caller *caller = thunkit_method_caller_new(signature, nullptr);
  int (Labelled::*add)(int) = &Counter::add, more = 7, result;
  thunkit_member_pointer pointer;
  CHECK(caller && thunkit_member_pointer_read(whole, &add, sizeof add, &pointer));
  CHECK(pointer.function && pointer.adjustment == 2 * sizeof(void *));
  void *arguments[] = {&more};
  thunkit_member_call(caller, &pointer, &object, &result, arguments);
  CHECK(result == 7 && object.count == 7);
  thunkit_method_caller_free(caller), thunkit_signature_free(signature), thunkit_class_free(whole);
}

BOTH(SIDES,
  struct Top { virtual ~Top() {} }; struct Side { virtual ~Side() {} }; struct Hidden { virtual ~Hidden() {} };
)
struct Left : virtual Top {};
struct Right : virtual Top, Side {};
struct Diamond : Left, Right, private Hidden {};

TEST(objects_with_virtual_and_private_bases_are_cast_as_cpp_does) {
  thunkit_class *top = class_of(SIDES, "Top"), *side = class_of(SIDES, "Side"), *hidden = class_of(SIDES, "Hidden");
  Diamond object;
  void *found;
  CHECK(thunkit_object_cast((Side *)&object, side, top, &found) && found == (Top *)&object);
  CHECK(thunkit_object_cast((Top *)&object, top, side, &found) && found == (Side *)&object);
  CHECK(thunkit_object_cast((Side *)&object, side, hidden, &found) && !found);
  CHECK(thunkit_object_cast((Hidden *)&object, hidden, side, &found) && !found);
  thunkit_class_free(top), thunkit_class_free(side), thunkit_class_free(hidden);
}
