#include <thunkit.h>

#include "arguments.h"

static thunkit_imports *imports;

static thunkit_function on_missing(const char *library, const char *symbol, const char *reason, void *data) {
  CHECK(!strcmp(library, "nowhere") && strstr(reason, symbol) && data == &imports);
  return stand_in(symbol);
}

static function find(const char *name) {
  char symbol[32];
  snprintf(symbol, sizeof symbol, "absent_%s", name);
  return thunkit_imports_function(imports, symbol);
}

TEST(binding_keeps_every_argument_and_errno) {
  imports = thunkit_imports_new((const char *[]){"nowhere", "./plain1.so", NULL});
  CHECK(thunkit_imports_on_missing(imports, on_missing, &imports));
  check_arguments(find);
  thunkit_imports_free(imports);
}

TEST(an_import_loads_its_library_at_the_first_call) {
  imports = thunkit_imports_new((const char *[]){"./plain1.so", NULL});
  int (*version)(void) = (int (*)(void))thunkit_imports_function(imports, "version");
  CHECK(version && !thunkit_imports_is_loaded(imports));
  CHECK(version() == 1 && version() == 1 && thunkit_imports_is_loaded(imports));
  CHECK(thunkit_imports_available(imports, NULL) && thunkit_imports_available(imports, "add"));
  CHECK(!thunkit_imports_available(imports, "ad") && thunkit_error_code() == THUNKIT_ERROR_SYMBOL);
  thunkit_imports_free(imports);

  imports = thunkit_imports_new((const char *[]){"nowhere", NULL});
  CHECK(!thunkit_imports_available(imports, NULL) && thunkit_error_code() == THUNKIT_ERROR_LIBRARY);
  thunkit_imports_free(imports);
  CHECK(!thunkit_imports_function(thunkit_imports_new((const char *[]){NULL}), "f"));
  CHECK(strstr(thunkit_error_message(), "names is empty"));
  CHECK(!thunkit_imports_new(NULL) && thunkit_error_code() == THUNKIT_ERROR_ARGUMENT);
}
