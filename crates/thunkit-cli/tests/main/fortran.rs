//! Fortran, through `thunkit.h`, the crate and the command. The C tests are in `c/fortran`.

use thunkit::{Library, Signature, Value, fortran};

use crate::support::{Run, TIERS, c_test_program, hardened, program, run_c_test, thunkit};

#[test]
#[ignore = "needs gfortran, BLAS and LAPACK"]
fn c_calls_fortran_by_value_and_is_called_back() {
    let built = c_test_program("fortran", &["-lthunkit", "-lgfortran", "-Wno-error"]);
    for name in [
        "scalars_go_by_value_and_text_has_its_length",
        "fortran_calls_back_a_function_that_takes_values",
        "blas_and_lapack_take_values",
    ] {
        TIERS.iter().for_each(|tier| run_c_test(program(&built).arg(name), tier));
        run_c_test(program(&built).arg(name).args(hardened()), "auto");
    }
}

const DDOT: &str = "double ddot(int n, const double *x, int incx, const double *y, int incy)";

#[test]
#[ignore = "needs BLAS"]
fn rust_calls_blas_by_value() {
    let (x, y) = ([1.0, 2.0, 3.0], [4.0, 5.0, 6.0]);
    // SAFETY: that is BLAS's routine, and the arrays have three elements.
    unsafe {
        let ddot =
            fortran::function(&Library::open("blas").unwrap(), Signature::parse(DDOT).unwrap()).unwrap();
        assert_eq!(
            ddot.call(&[3.into(), x.as_ptr().into(), 1.into(), y.as_ptr().into(), 1.into()]),
            Ok(Value::Float(32.0))
        );
    }
}

#[test]
#[ignore = "needs BLAS and LAPACK"]
fn the_command_calls_blas_and_lapack() {
    let call = |library, declaration, words: &str| {
        thunkit()
            .args(["call", "--json", "--fortran", library, declaration])
            .args(words.split(' '))
            .succeeds()
            .replace([' ', '\n'], "")
    };
    assert!(call("blas", DDOT, "3 {1,2,3} 1 {4,5,6} 1").contains("\"result\":32"));
    let dgemm = "void dgemm(const char *transa, char transb, int m, int n, int k, double alpha, const double a[lda * k], \
        int lda, const double b[ldb * n], int ldb, double beta, [out] double c[ldc * n], int ldc)";
    let product = call("blas", dgemm, "T 'N' 2 1 2 1 {2,1,4,3} 2 {10,7} 2 0 2");
    assert!(product.contains("\"c\":[27,61]") || product.contains("\"c\":[27.0,61.0]"), "{product}");
    let dgesv = "void dgesv(int n, int nrhs, double a[lda * n], int lda, [out] int pivots[n], \
        [in, out] double b[ldb * nrhs], int ldb, [out] int *info)";
    let solution = call("lapack", dgesv, "2 1 {2,1,4,3} 2 {10,7} 2").replace(".0", "");
    assert!(solution.contains("\"b\":[1,2],\"info\":0"), "{solution}");
}

#[test]
fn the_command_gives_a_value_to_any_mode() {
    let called = |declaration| thunkit().args(["call", "c", declaration, "258"]).succeeds();
    assert_eq!(called("size_t strlen([reference] int bytes)"), "2\n");
    assert_eq!(called("size_t strlen([copy] const int *bytes)"), "2\n");
}
