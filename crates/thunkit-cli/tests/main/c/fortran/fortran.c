#include "../check.h"

#include <complex.h>
#include <thunkit.h>

void mixed_(void), join_(void), visit_(void);

static thunkit_function routine(const char *text, thunkit_function address) {
  thunkit_function function = thunkit_adapter_function(thunkit_fortran_adapter(thunkit_signature_parse(text), address));
  if (!function) fprintf(stderr, "%s\n", thunkit_error_message());
  return function;
}

TEST(scalars_go_by_value_and_text_has_its_length) {
  double (*mixed)(int, float, double complex, bool, int64_t) =
      (void *)routine("double f(int n, float x, double _Complex z, bool flag, [value] int64_t step)", mixed_);
  bool (*join)(const char *, char, const char *, int, char *) =
      (void *)routine("bool f(const char *first, char mark, const char second[3], int width, [out] char joined[width])", join_);
  HOT {
    char joined[12] = "###########";
    CHECK(mixed(lap, 0.5f, 1 + 2 * I, true, 10) == lap * 0.5 + 12 && mixed(1, 1, 0, false, 0) == -1);
    CHECK(join("one", '-', "twofold", 10, joined) && !strcmp(joined, "one-two   #"));
  }
  CHECK(!thunkit_fortran_adapter(thunkit_signature_parse("char f(int)"), join_) && strstr(thunkit_error_message(), "CHARACTER"));
  CHECK(!thunkit_fortran_adapter(thunkit_signature_parse("void f(bool *)"), join_) && strstr(thunkit_error_message(), "LOGICAL"));
  CHECK(!thunkit_fortran_adapter(thunkit_signature_parse("void f([out] char *text)"), join_));
  CHECK(strstr(thunkit_error_message(), "(`char *text`) needs a length"));
}

static float each(int n, const char *name, char mark, bool flag, double *total) {
  CHECK(flag == (mark == '+') && (n == 2 ? !strcmp(name, "two") : strlen(name) == (size_t)n));
  *total += n;
  return 0.25f;
}

TEST(fortran_calls_back_a_function_that_takes_values) {
  const char *text = "float each(int n, const char *name, char mark, bool flag, double *total)";
  thunkit_function callback = thunkit_adapter_function(thunkit_fortran_callback(thunkit_signature_parse(text), (thunkit_function)each));
  float (*visit)(thunkit_function) = (void *)routine("float visit(void (*each)(void))", visit_);
  HOT CHECK(visit(callback) == 1502.75f);
}

TEST(blas_and_lapack_take_values) {
  thunkit_library *lapack = thunkit_library_open("lapack");
#define FUNCTION(name, result, ...)                                                  \
  result (*name)(__VA_ARGS__) = (void *)thunkit_adapter_function(                    \
      thunkit_fortran_function(lapack, thunkit_signature_parse(#result " " #name "(" #__VA_ARGS__ ")"))); \
  CHECK(name)
  FUNCTION(DDOT, double, int n, const double *x, int incx, const double *y, int incy);
  FUNCTION(dgemm, void, const char *transa, char transb, int m, int n, int k, double alpha, const double *a, int lda,
           const double *b, int ldb, double beta, double *c, int ldc);
  FUNCTION(dgesv_, void, int n, int nrhs, double *a, int lda, int *pivots, double *b, int ldb, int *info);
  HOT {
    double a[] = {2, 1, 4, 3}, b[] = {10, 7}, c[] = {1, 1};
    int pivots[2], info = -1;
    CHECK(DDOT(2, a, 2, b, 1) == 48);
    dgemm("Transpose", 'N', 2, 1, 2, 2, a, 2, b, 2, 0.5, c, 2);
    CHECK(c[0] == 54.5 && c[1] == 122.5);
    dgesv_(2, 1, a, 2, pivots, b, 2, &info);
    CHECK(info == 0 && b[0] == 1 && b[1] == 2);
  }
}
