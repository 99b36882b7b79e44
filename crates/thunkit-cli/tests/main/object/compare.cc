// Holds thunkit against the compiler for one generated hierarchy, in both directions.
#include "probes.h"

Seen seen;
int alive;
Hash destroyed;

static const char *context[4];
static void *last_freed;

static void fail_at(int line, const char *why) {
  for (const char *text : context) puts(text ? text : "");
  puts(thunkit_error_message());
  extern int flush(void *) __asm__("fflush");
  flush(nullptr);
  failed(__FILE__, line, why);
}

void fail(const char *why) { fail_at(0, why); }

#define CHECK(condition) ((condition) ? (void)0 : fail_at(__LINE__, #condition))

void *operator new(size_t size) { return malloc(size); }
void operator delete(void *memory) noexcept { free(last_freed = memory); }
void operator delete(void *memory, size_t) noexcept { free(last_freed = memory); }

#ifdef _MSC_VER
extern "C" {
int _fltused;
extern const int table_of_type_info __asm__("??_7type_info@@6B@") = 0;
}
#endif

namespace {

struct Joined {
  char text[256] = {};
  Joined() = default;
  Joined(const char *path, const char *name) {
    char *to = text;
    for (const char *part : (const char *[]){path, "::", name})
      while (*part) *to++ = *part++;
  }
};

ptrdiff_t within(const void *whole, const void *pointer) { return pointer ? (char *)pointer - (char *)whole : -1; }

// Whether the last call did on `object` what `expected` did on `model`, but for its `this`.
bool agrees(const Seen &expected, const void *model, const void *object) {
  return seen.method == expected.method && seen.arguments == expected.arguments && seen.result == expected.result &&
         within(object, seen.returned) == within(model, expected.returned) && alive == 0;
}

int ended;
void *last_ended;
void note_end(void *object, void *data) { ended += data == &ended, last_ended = object; }

// One class, as the compiler's object and as thunkit's.
struct Comparison {
  const Kind *kinds;
  int count;
  thunkit_class **classes;
  const Kind &kind;
  thunkit_class *whole;
  char *model = (char *)kind.create(), *ours = nullptr;
  thunkit_definition *definition = nullptr;

  size_t offset(const Part &part) { return within(model, part.find(model)); }

  void layout() {
    CHECK(thunkit_type_size(thunkit_class_type(whole)) == kind.size);
    CHECK(thunkit_type_alignment(thunkit_class_type(whole)) == kind.align);
    for (const Part *part = kind.parts; part->path; part++) {
      size_t found;
      CHECK(thunkit_class_base_offset(whole, context[2] = part->path, &found) && found == offset(*part));
      for (const Field *field = kinds[part->kind].fields; field->name; field++)
        CHECK(thunkit_class_field_offset(whole, Joined(part->path, field->name).text, &found) &&
              found == offset(*part) + field->offset);
    }
  }

  void define() {
    static Joined names[200];
    static StandIn stand_ins[200];
    static thunkit_body bodies[200];
    size_t n = 0;
    for (const Part *part = kind.parts; part->path; part++)
      for (const Probe *probe = kinds[part->kind].probes; probe->name; probe++, n++) {
        names[n] = Joined(part->path, probe->name), stand_ins[n] = {probe->method, offset(*part)};
        bodies[n] = {names[n].text, probe->function, nullptr, nullptr, {}};
        if (!probe->function || n % 3 == 0) bodies[n] = {names[n].text, nullptr, probe->handler, stand_ins + n, {}};
      }
    CHECK(definition = thunkit_definition_new(whole, bodies, n, note_end, &ended));
    CHECK(thunkit_definition_size(definition) == kind.size && (ours = (char *)thunkit_object_new(definition)));
  }

  void calls(const Part &part, const Probe &probe) {
    char *theirs = model + offset(part), own[16], written[16];
    probe.own_pointer(own);
    probe.call(theirs, own);
    const Seen expected = seen;
    auto is_same_call = [&] { return agrees(expected, model, model) && seen.self == expected.self && (seen = {}, true); };

    // thunkit calls the compiler's object: through the base, through the whole, and by member pointers.
    thunkit_virtual *method = thunkit_virtual_new(classes[part.kind], context[3] = probe.name);
    thunkit_virtual *from_whole = thunkit_virtual_new(whole, Joined(part.path, probe.name).text);
    CHECK(method && from_whole && is_same_call());
    const thunkit_method_caller *caller = thunkit_virtual_caller(method);
    probe.call_by_thunkit(caller, thunkit_virtual_member_pointer(method), theirs);
    CHECK(is_same_call());
    probe.call_by_thunkit(caller, thunkit_virtual_member_pointer(from_whole), model);
    CHECK(is_same_call());
    thunkit_member_pointer read;
    CHECK(thunkit_member_pointer_read(classes[part.kind], own, probe.pointer_size, &read));
    probe.call_by_thunkit(caller, &read, theirs);
    CHECK(is_same_call());
    CHECK(thunkit_virtual_write_pointer(method, written, probe.pointer_size));
    probe.call(theirs, written);
    CHECK(is_same_call());

    // The compiler calls thunkit's object, and thunkit does through the table of offsets.
    probe.call(ours + offset(part), own);
    CHECK(agrees(expected, model, ours) && seen.self == ours);
    const thunkit_member_pointer *pointer = thunkit_virtual_member_pointer(method);
    if (pointer->adjustment == 0) {
      size_t length;
      const thunkit_offset_entry *table = thunkit_definition_offset_table(definition, part.path, &length);
      CHECK(table && pointer->entry < length);
      read = {table[pointer->entry].function, 0, table[pointer->entry].adjustment}, seen = {};
      probe.call_by_thunkit(caller, &read, ours + offset(part));
      CHECK(agrees(expected, model, ours) && seen.self == ours);
    }
    thunkit_virtual_free(method), thunkit_virtual_free(from_whole);
  }

  void casts(const Part &part) {
    const Kind &from = kinds[part.kind];
    const char *name = from.type_of(model + offset(part)).name();
    for (char *object : (char *[]){model, ours}) {
      void *source = object + offset(part), *found;
      CHECK(!strcmp(from.type_of(source).name(), name) && from.to_whole(source) == object);
      CHECK(!strcmp(thunkit_object_type_name(source, classes[part.kind]), name));
      CHECK(thunkit_object_cast(source, classes[part.kind], nullptr, &found) && found == object);
      for (int to = 0; to < count; to++) {
        if (!from.casts[to]) continue;
        context[3] = kinds[to].name;
        ptrdiff_t expected = within(model, from.casts[to](model + offset(part)));
        CHECK(within(object, from.casts[to](source)) == expected);
        int occurrences = 0;
        for (const Part *other = kind.parts; other->path; other++) occurrences += other->kind == to;
        // Wine's C runtime takes the first of several.
        if (is_microsoft && occurrences > 1) continue;
        CHECK(thunkit_object_cast(source, classes[part.kind], classes[to], &found) && within(object, found) == expected);
      }
    }
  }

  void destructors(const Part &part) {
    destroyed = 0;
    kind.remove(kind.create());
    Hash expected = destroyed;
    char *object = (char *)kind.create();
    destroyed = 0;
    CHECK(thunkit_object_delete(classes[part.kind], object + offset(part)));
    CHECK(destroyed == expected && last_freed == object);

    object = (char *)thunkit_object_new(definition), ended = 0;
    kinds[part.kind].remove(object + offset(part));
    CHECK(ended == 1 && last_ended == object);
  }

  void run() {
    layout();
    define();
    for (const Part *part = kind.parts; part->path; part++) {
      const Kind &base = kinds[part->kind];
      context[2] = part->path;
      for (const Probe *probe = base.probes; probe->name; probe++) calls(*part, *probe);
      if (base.type_of) casts(*part);
      if (base.has_virtual_destructor) destructors(*part);
      else CHECK(!thunkit_object_delete(classes[part->kind], model + offset(*part)));
    }
    kind.remove(model);
    thunkit_object_free(definition, ours);
    thunkit_definition_free(definition);
  }
};

}  // namespace

void check(const char *text, const Kind *kinds, int count) {
  thunkit_declarations *declarations = thunkit_declarations_new(nullptr);
  CHECK(thunkit_declarations_add_classes(declarations, context[0] = text, is_microsoft ? "microsoft" : nullptr));
  thunkit_class *classes[8];
  for (int i = 0; i < count; i++) CHECK(classes[i] = thunkit_declarations_class(declarations, kinds[i].name));
  thunkit_declarations_free(declarations);
  for (int i = 0; i < count; i++) {
    context[1] = kinds[i].name;
    Comparison{kinds, count, classes, kinds[i], classes[i]}.run();
  }
  for (int i = 0; i < count; i++) thunkit_class_free(classes[i]);
}
