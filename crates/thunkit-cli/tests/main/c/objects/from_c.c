/* C's side: a class from signatures, and what is refused. */
#include <thunkit.h>

#include "../check.h"

static size_t width_at;
static int ended;

static int area(void *self, int height) { return *(int *)((char *)self + width_at) * height; }

static void name(const thunkit_signature *signature, void *result, void **arguments, void *data) {
  CHECK(thunkit_signature_count(signature) == 1 && *(int *)(*(char **)arguments[0] + width_at) == 6);
  *(void **)result = data;
}

static void end(void *object, void *data) { ended += *(int *)((char *)object + width_at) == 6 && data == &ended; }

TEST(a_class_is_described_defined_and_called_from_c) {
  thunkit_signature *area_of = thunkit_signature_parse("int area(int height)");
  thunkit_signature *name_of = thunkit_signature_parse("const char *f(void)");
  thunkit_class_field width = {"width", thunkit_signature_result(area_of)};
  thunkit_class_method of_named[] = {{.name = "name", .signature = name_of, .is_const = true}};
  thunkit_class_method of_shape[] = {{.name = "~"}, {.signature = area_of}};
  thunkit_class *named = thunkit_class_new(&(thunkit_class_description){.name = "Named", .methods = of_named, .method_count = 1});
  thunkit_class *shape = thunkit_class_new(&(thunkit_class_description){
      .name = "gfx::Shape", .fields = &width, .field_count = 1, .methods = of_shape, .method_count = 2});
  thunkit_class *box = thunkit_class_new(&(thunkit_class_description){
      .name = "Box", .bases = (const thunkit_class *[]){named, shape}, .base_count = 2});
  size_t shape_at;
  CHECK(thunkit_class_base_offset(box, "Shape", &shape_at) && shape_at == sizeof(void *));
  CHECK(thunkit_class_field_offset(box, "width", &width_at) && width_at == 2 * sizeof(void *));

  thunkit_body bodies[] = {{.method = "area", .function = (thunkit_function)area}, {.method = "name", .handler = name, .data = "box"}};
  thunkit_definition *definition = thunkit_definition_new(box, bodies, 2, end, &ended);
  char *object = thunkit_object_new(definition), *other = thunkit_object_new(definition);
  CHECK(object && other && thunkit_definition_size(definition) == 3 * sizeof(void *));
  CHECK(!memcmp(object, other, 3 * sizeof(void *)));
  thunkit_object_free(definition, other);
  thunkit_definition_free(definition);
  *(int *)(object + width_at) = 6;

  thunkit_virtual *methods[] = {thunkit_virtual_new(shape, "area"), thunkit_virtual_new(box, "Named::name() const")};
  HOT {
    int result;
    const char *text;
    thunkit_virtual_call(methods[0], object + shape_at, &result, (void *[]){&lap});
    thunkit_virtual_call(methods[1], object, &text, NULL);
    CHECK(result == 6 * lap && !strcmp(text, "box"));
  }
  void *sideways;
  CHECK(thunkit_object_cast(object, named, shape, &sideways) && sideways == object + shape_at);
  CHECK(!strcmp(thunkit_object_type_name(sideways, shape), "3Box"));
  CHECK(thunkit_object_delete(shape, sideways) && ended == 1 && thunkit_object_delete(shape, NULL));

  thunkit_virtual_free(methods[0]), thunkit_virtual_free(methods[1]);
  thunkit_class_free(box), thunkit_class_free(shape), thunkit_class_free(named);
  thunkit_signature_free(area_of), thunkit_signature_free(name_of);
}

#define REFUSED(call, part) CHECK(!(call) && strstr(thunkit_error_message(), part))

TEST(what_cannot_be_a_class_is_refused) {
  thunkit_declarations *all = thunkit_declarations_new(NULL);
  CHECK(thunkit_declarations_add_classes(all, "struct A { virtual int f(int); virtual int f(char); }; struct P { int p; };", NULL));
  REFUSED(thunkit_declarations_add_classes(all, "struct B : virtual A {};", NULL), "`A` is a virtual base of `B`");
  REFUSED(thunkit_declarations_add_classes(all, "", "borland"), "`borland`");
  REFUSED(thunkit_declarations_class(all, "Z"), "no class `Z`");
  REFUSED(thunkit_class_new(&(thunkit_class_description){.name = "a b"}), "`a b` is not a name");
  REFUSED(thunkit_class_new(&(thunkit_class_description){.name = "I", .guid = "12"}), "not a GUID");
  REFUSED(thunkit_class_new(&(thunkit_class_description){.name = "I", .base_count = 1}), "`bases` is NULL");
  REFUSED(thunkit_class_new(&(thunkit_class_description){.name = "I", .special = (thunkit_special)9}), "9 is not");

  thunkit_class *a = thunkit_declarations_class(all, "A"), *p = thunkit_declarations_class(all, "P");
  thunkit_body body = {.method = "f(int)", .function = (thunkit_function)area};
  REFUSED(thunkit_virtual_new(a, "f"), "`A::f(int)`, `A::f(char)`");
  REFUSED(thunkit_definition_new(a, &body, 1, NULL, NULL), "no function for `A::f(char)`");
  body.handler = name;
  REFUSED(thunkit_definition_new(a, &body, 1, NULL, NULL), "both a function and a handler");
  REFUSED(thunkit_object_new(NULL), "`definition` is NULL");
  REFUSED(thunkit_object_delete(a, &body), "no virtual destructor");
  REFUSED(thunkit_object_type_name(&body, p), "nothing virtual");
  thunkit_member_pointer pointer;
  REFUSED(thunkit_member_pointer_read(a, (void *[2]){0}, 2 * sizeof(void *), &pointer), "is null");
  REFUSED(thunkit_member_pointer_read(a, "", 1, &pointer), "not 1");
  thunkit_class_free(a), thunkit_class_free(p), thunkit_declarations_free(all);
}
