//! Declarations as people paste them.

use thunkit::{Declarations, Flow, Length, Signature, Target, Type};

#[track_caller]
fn reads(text: &str, expected: &str) {
    match Signature::parse(text) {
        Ok(signature) => assert_eq!(signature.to_string(), expected, "{text}"),
        Err(error) => panic!("{text}\n{error}"),
    }
}

#[track_caller]
fn refuses(text: &str, parts: &[&str]) {
    let error = Signature::parse(text).map(|signature| signature.to_string()).expect_err(text).to_string();
    assert!(parts.iter().all(|part| error.contains(part)), "{text}\n{error}");
}

#[track_caller]
fn size_of_t(text: &str) -> (u64, u64) {
    let mut declarations = Declarations::new(Target::HOST);
    let ty =
        declarations.add(text).and_then(|it| it.ty("T")).unwrap_or_else(|error| panic!("{text}\n{error}"));
    (ty.size(), ty.align())
}

#[test]
fn plain_c() {
    for text in [
        "double hypot(double x, double y)",
        "void f(void)",
        "void f(int größe, int 幅)",
        "int printf(const char *format, ...)",
        "void (*signal(int number, void (*handler)(int)))(int)",
        "int (*f(char *const *list, int (*)[3]))[4]",
        "unsigned __int128 f(_Bool, signed char, unsigned long long, long double, _Float16, _Float128)",
        "float _Complex f(struct thing *, FILE *, size_t, va_list)",
    ] {
        reads(text, text);
    }
    reads(
        "long unsigned const int f(short int signed, int long long, double long, unsigned);",
        "const unsigned long f(short, long long, long double, unsigned int)",
    );
    reads("int f()", "int f(void)");
    reads(
        "int (f)(int (x), int g(int), char a[], int m[2][3])",
        "int f(int x, int (*g)(int), char *a, int (*m)[3])",
    );
    reads("complex double cexp(double complex z); ", "double _Complex cexp(double _Complex z)");
    reads("typedef int compare(int); compare f;", "int f(int)");
    reads("typedef int bool; typedef unsigned size_t; bool f(size_t bool)", "bool f(size_t bool)");
    reads("static inline int f(int x) { return \"}\"[x] + '}'; }", "int f(int x)");
    reads("int counter = 3, f(float near, float far);", "int f(float near, float far)");
}

#[test]
fn from_headers() {
    let open = "int sqlite3_open(const char *filename, sqlite3 **ppDb)";
    reads(
        "SQLITE_API int sqlite3_open(\n  const char *filename,   /* Database filename (UTF-8) */\n  sqlite3 **ppDb          /* OUT: SQLite db handle */\n);",
        open,
    );
    reads(
        "SQLITE_API SQLITE_DEPRECATED int SQLITE_STDCALL sqlite3_open(const char *filename, sqlite3 **ppDb)",
        open,
    );
    for (text, expected) in [
        (
            "SQLITE_API sqlite3 *sqlite3_db_handle(sqlite3_stmt*);",
            "sqlite3 *sqlite3_db_handle(sqlite3_stmt *)",
        ),
        (
            "SQLITE_API int f(sqlite3*, int (SQLITE_CALLBACK *)(void*,int), void(*)(void*));",
            "int f(sqlite3 *, int (*)(void *, int), void (*)(void *))",
        ),
        (
            "extern size_t strlen (const char *__s)\n __THROW __attribute_pure__ __nonnull ((1));",
            "size_t strlen(const char *__s)",
        ),
        (
            "__extension__ extern long long int llabs (long long int __x) __THROW __attribute__ ((__const__)) __wur;",
            "long long llabs(long long __x)",
        ),
        ("extern __pid_t getpid (void) __THROW;", "pid_t getpid(void)"),
        (
            "extern FILE *fopen (const char *__restrict __filename) __attribute_malloc__ __attr_dealloc_fclose __wur;",
            "FILE *fopen(const char *__filename)",
        ),
        (
            "__extern_inline int __NTH (atoi (const char *__nptr)) { return 0; }",
            "int atoi(const char *__nptr)",
        ),
        ("ZEXTERN const char * ZEXPORT zlibVersion OF((void));", "const char *zlibVersion(void)"),
        (
            "typedef unsigned long uLong; typedef unsigned char FAR Bytef;\nZEXTERN uLong ZEXPORT crc32 OF((uLong crc, const Bytef *buf, unsigned len));",
            "uLong crc32(uLong crc, const Bytef *buf, unsigned int len)",
        ),
        (
            "ZEXTERN int ZEXPORTVA gzprintf Z_ARG((void FAR *file, const char *format, ...));",
            "int gzprintf(void *file, const char *format, ...)",
        ),
        (
            "typedef void *(*alloc_func) OF((void *opaque)); int f OF((alloc_func a, unsigned char FAR * FAR *b));",
            "int f(alloc_func a, unsigned char **b)",
        ),
        ("PyAPI_FUNC(PyObject *) PyLong_FromLong(long);", "PyObject *PyLong_FromLong(long)"),
        ("Py_DEPRECATED(3.3) PyAPI_FUNC(PyObject *) f(int);", "PyObject *f(int)"),
        ("_Py_NO_RETURN PyAPI_FUNC(void) f(int);", "void f(int)"),
        ("__owur SSL *f(STACK_OF(X509) *chain);", "SSL *f(X509 *chain)"),
        (
            "unsigned Z3_API f(); unsigned f(void *p); unsigned f([out] int *p);",
            "unsigned int f([out] int *p)",
        ),
        ("CJSON_PUBLIC(const char*) cJSON_Version(void);", "const char *cJSON_Version(void)"),
        ("BZ_EXTERN const char * BZ_API(BZ2_bzlibVersion) (void);", "const char *BZ2_bzlibVersion(void)"),
        ("LUA_API int (lua_gettop) (lua_State *L);", "int lua_gettop(lua_State *L)"),
        (
            "GLIB_AVAILABLE_IN_ALL\ngchar* g_strdup (const gchar *str) G_GNUC_MALLOC;",
            "gchar *g_strdup(const gchar *str)",
        ),
        ("GLIB_DEPRECATED_FOR(g_other) GThing *g_old(void) G_GNUC_PRINTF (1, 2);", "GThing *g_old(void)"),
        (
            "extern DECLSPEC SDL_Window * SDLCALL SDL_GetGrabbedWindow(void);",
            "SDL_Window *SDL_GetGrabbedWindow(void)",
        ),
        (
            "OSSL_DEPRECATEDIN_3_0 unsigned char *MD5(const unsigned char *d, size_t n);",
            "unsigned char *MD5(const unsigned char *d, size_t n)",
        ),
        (
            "void PRINTF_LIKE(1, 2) DEPRECATED(\"why\") say(const char *, ...) NORETURN",
            "void say(const char *, ...)",
        ),
        (
            "av_warn_unused_result int av_cold f(int x UNUSED, IN char *p, _In_reads_(n) int *q)",
            "int f(int x, char *p, int *q)",
        ),
        ("__declspec(dllimport) int WINAPI __stdcall f(void (CALLBACK *g)(int));", "int f(void (*g)(int))"),
        ("extern \"C\" int f(int) noexcept;", "int f(int)"),
        (
            "API handle_t *f(result_t (*callback)(thing_t), struct s *)",
            "handle_t *f(result_t (*callback)(thing_t), struct s *)",
        ),
    ] {
        reads(text, expected);
    }
}

#[test]
fn from_manual_pages() {
    for (text, expected) in [
        (
            "SYNOPSIS\n       #include <unistd.h>\n\n       ssize_t read(int fd, void buf[.count], size_t count);",
            "ssize_t read(int fd, void *buf, size_t count)",
        ),
        (
            "void *memcpy(void dest[restrict .n], const void src[restrict .n], size_t n);",
            "void *memcpy(void *dest, const void *src, size_t n)",
        ),
        (
            "ssize_t read(size_t count;\n int fd, void buf[count], size_t count);",
            "ssize_t read(int fd, void *buf, size_t count)",
        ),
        (
            "char *strncat(char dst[restrict strlen(.dst) + .sz + 1], const char *_Nullable restrict s);",
            "char *strncat(char *dst, const char *s)",
        ),
        (
            "void qsort(void base[.size * .nmemb], int (*compar)(const void [.size], const void [.size]));",
            "void qsort(void *base, int (*compar)(const void *, const void *))",
        ),
        ("void f(typeof(int (const void [.size])) *compar);", "void f(int (*compar)(const void *))"),
        ("[[noreturn]] void exit(int status);", "void exit(int status)"),
        ("noreturn void _exit(int status);", "void _exit(int status)"),
        ("[[deprecated]] char *gets(char *s);", "char *gets(char *s)"),
        ("int fcntl(int fd, int cmd, ... /* arg */ );", "int fcntl(int fd, int cmd, ...)"),
        (
            "#define _GNU_SOURCE         /* See feature_test_macros(7) */\n#include <sched.h>\nint sched_getcpu(void);",
            "int sched_getcpu(void)",
        ),
        (
            "int f([in] int a, [out] int *b, [in, out] char c[4], [in, optional] int *d)",
            "int f(int a, [out] int *b, [in, out] char *c, int *d)",
        ),
    ] {
        reads(text, expected);
    }
    let signature = Signature::parse(
        "int f([out] char a[static 2 * 4], void b[_Nullable .n * .m], int c[], int n, int m)",
    )
    .unwrap();
    let lengths: Vec<_> = signature.parameters().iter().map(|it| it.length.clone()).collect();
    assert_eq!(
        lengths[..4],
        [
            Some(Length::Fixed(8)),
            Some(Length::Product(vec!["n".into(), "m".into()])),
            Some(Length::Unknown),
            None
        ]
    );
    assert_eq!(signature.parameters()[0].flow, Flow::Out);
}

#[test]
fn odd_characters_and_stray_lines() {
    for text in [
        "\u{feff}int f(char *s,\r\n ...);\r\n",
        "int\u{a0}f\u{200b}(char\u{2003}∗s,\t…)",
        "```c\nint f(char *s, ...);\n```",
        "`int f(char *s, ...)`",
        "int \\\r\n f(char *s, // it's a comment\r ...)",
        "#endif\nint f(char *s, ...);\n#undef X\n# pragma once\n#error don't\n#ifdef OTHER",
        "#ifndef F_H\n#define F_H\n#ifdef __cplusplus\nextern \"C\" {\n#endif\nint f(char *s, ...);\n#ifdef __cplusplus\n}\n#endif\n#endif /* F_H */",
        "#ifdef __cplusplus\nclass Thing {\n#else\nint f(char *s, ...);\n#endif",
        "extern \"C\" {\n__BEGIN_DECLS\nint f(char *s, ...);;\n__END_DECLS\n}",
        "#if defined __USE_MISC || defined __USE_XOPEN\nint f(char *s, ...);\n#endif",
        "#ifdef __USE_GNU\nint f(char *s, ...)",
        "#define API extern\n#define TEXT char *\n#define IGNORE(x) x\nAPI int f(TEXT s, ...);",
        "int f(char *, ...)\nint f(char *s, ...)",
    ] {
        reads(text, "int f(char *s, ...)");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn renames_and_conventions() {
    use thunkit::Convention;
    let symbol = |text| Signature::parse(text).unwrap().symbol().unwrap().to_owned();
    assert_eq!(
        symbol("int scan(const char *, ...) __asm__ (\"\" \"__isoc99_scan\") __THROW;"),
        "__isoc99_scan"
    );
    assert_eq!(symbol("int f(void) asm(\"g\"); int f(void);"), "g");
    assert_eq!(symbol("extern int __REDIRECT_NTH (seek, (int __fd), seek64) __wur;"), "seek64");

    let convention = |text| Signature::parse(text).unwrap().convention();
    for text in [
        "__attribute__((ms_abi)) int f(int)",
        "void *__attribute__((__ms_abi__)) f(int)",
        "int f(int) __attribute__((pure, ms_abi))",
        "[[gnu::ms_abi]] int f(int)",
        "int EFIAPI f(int)",
    ] {
        assert_eq!(convention(text), Convention::Win64, "{text}");
    }
    for text in
        ["int f(int (__attribute__((ms_abi)) *g)(int))", "int (__attribute__((ms_abi)) *f(void))(int)"]
    {
        assert_eq!(convention(text), Convention::SysV64, "{text}");
    }
    refuses("int __attribute__((regcall)) f(int)", &["`regcall`", "does not support"]);
}

#[test]
fn attributes_and_pragmas_change_layout() {
    for (text, expected) in [
        ("typedef struct { char c; int i; } __attribute__((packed)) T;", (5, 1)),
        ("#define PACKED __attribute__((__packed__))\ntypedef struct PACKED s { char c; int i; } T;", (5, 1)),
        ("#pragma pack(push, 2)\ntypedef struct { char c; int i; } T;\n#pragma pack(pop)", (6, 2)),
        ("#pragma pack(push, 1)\n#pragma pack(pop)\ntypedef struct { char c; int i; } T;", (8, 4)),
        ("#pragma pack(1)\n#pragma pack()\ntypedef struct { char c; int i; } T;", (8, 4)),
        ("_Pragma(\"pack(push, 1)\") typedef struct { char c; int i; } T; _Pragma(\"pack(pop)\")", (5, 1)),
        ("#include <pshpack1.h>\ntypedef struct { char c; int i; } T;\n#include <poppack.h>", (5, 1)),
        ("typedef struct { _Alignas(double) char c; alignas(2 * 8) int i; } T;", (32, 16)),
        ("typedef struct __declspec(align(32)) { char c; } T;", (32, 32)),
        ("typedef struct { char c; } T __attribute__((aligned));", (1, 16)),
        ("typedef int T __attribute__((__mode__(__word__)));", (8, 8)),
        ("typedef float __attribute__((ext_vector_type(3))) T;", (16, 16)),
        ("typedef enum : unsigned char { A } T;", (1, 1)),
        ("typedef _Atomic(struct { char c[8]; }) T;", (8, 8)),
        (
            "#define N 3\nenum { M = N << 1 }; typedef char T[M * sizeof(int) + (N > 2 ? 'a' - 96 : 1 / 0)];",
            (25, 1),
        ),
        ("typedef char T[(~0U >> 31) + (-1 < 0U) + (unsigned char)257];", (2, 1)),
        ("typedef struct s T; struct s { T *next; char FAR *p; int (API *f)(void) }", (24, 8)),
        (
            "#ifndef T_DEFINED\ntypedef short T;\n#define T_DEFINED\n#endif\n#ifndef T_DEFINED\ntypedef long T;\n#endif",
            (2, 2),
        ),
    ] {
        assert_eq!(size_of_t(text), expected, "{text}");
    }
    let later = Signature::parse("typedef struct s S, *P; S f(P); struct s { int n; };").unwrap();
    assert_eq!((later.result().size(), later.parameters()[0].ty.pointee().unwrap().size()), (4, 4));
}

#[test]
fn what_could_change_a_layout_is_not_guessed() {
    for text in [
        "struct s { char c; int i; } PACKED; int f(struct s);",
        "struct s { char c; int i; } __packed; int f(struct s);",
        "struct PACKED s { char c; int i; }; int f(struct s);",
        "struct ALIGNED(16) s { char c; }; int f(struct s);",
        "typedef struct { char c; int i; } PACKED s; int f(s);",
        "typedef struct { char c; int i; } s PACKED; int f(s);",
        "typedef struct __packed { char c; int i; } s; int f(s);",
        "typedef PACKED struct { char c; int i; } s; int f(s);",
        "PACK_BEGIN\nstruct s { char c; int i; }; int f(struct s);",
        "PACK(struct s { char c; int i; }); int f(struct s);",
        "struct s { char c; int i ALIGNED(8); }; int f(struct s);",
        "struct s { char c; ALIGN16 int i; }; int f(struct s);",
        "struct s { PyObject_HEAD int i; }; int f(struct s);",
        "struct s { COMMON_FIELDS; int i; }; int f(struct s);",
        "struct s { char a; int (*f)(int) PACKED; }; int f(struct s);",
        "struct s { char a; ALIGN(16) int (API *f)(int); }; int f(struct s);",
        "struct s { char c; int i; } Packed; int f(struct s);",
        "unsigned PY_LONG_LONG f(void);",
        "unsigned _BitInt(64) f(void);",
        "int f(unsigned INT64 x);",
        "int f(long LONG);",
        "int f(VECTOR(double) v);",
        "VECTOR(double) f(void);",
        "enum e { A } PACKED; int f(enum e);",
        "typedef float v VECTOR(16); int f(v);",
        "struct s { char name[NAME_MAX]; }; int f(struct s);",
        "struct s {\n#ifdef WIDE\nlong a;\n#endif\nint b; }; int f(struct s);",
        "#ifdef WIDE\ntypedef long t;\n#else\ntypedef int t;\n#endif\nint f(t);",
        "#ifndef __LP64__\ntypedef unsigned size_t;\n#endif\nint f(size_t);",
        "#if VERSION > 2\n#pragma pack(1)\n#endif\nint f(int);",
        "#ifdef A\nint f(int);\n#else\nint f(long);\n#endif",
        "int f(int a\n#ifdef MORE\n, int b\n#endif\n);",
        "#pragma pack(push, PACKING)\nint f(int);",
    ] {
        refuses(text, &["--header", "line "]);
    }
}

#[test]
fn errors_name_the_place_and_the_near_name() {
    let error = Signature::parse("int f(int a,\n      dobule b);").unwrap_err();
    assert_eq!(error.position(), Some((2, 7)));
    assert!(error.to_string().starts_with("unknown type `dobule`, at line 2, column 7\n        dobule b);\n        ^^^^^^\nhelp: did you mean `double`?"));
    for (text, parts) in [
        ("size_y f(void)", &["`size_y`", "`size_t`"][..]),
        ("struct point { int x; }; int f(struct piont p)", &["`struct piont`", "`struct point`"]),
        ("int f(unsinged int x)", &["`unsinged`", "`unsigned`"]),
        ("unsigned lnog f(void)", &["`lnog`", "`long`"]),
        ("int f(unsigned lnog x)", &["`lnog`", "`long`"]),
        ("int f(cosnt char *s)", &["`cosnt`", "`const`"]),
        ("int f(strcut s *p)", &["`strcut`", "`struct`"]),
        ("ZEXTERN uLong ZEXPORT crc32 OF((uLong crc));", &["unknown type `uLong`"]),
        ("API DWORD CALL f(void)", &["unknown type `DWORD`"]),
        ("struct s { thing t; }; int f(void)", &["unknown type `thing`"]),
        ("int f(FILE file)", &["unknown type `FILE`"]),
        ("int f(int a int b)", &["expected `,` or `)`", "column 13"]),
        ("int f(char *path sqlite3 **db)", &["expected `,` or `)`", "`sqlite3`"]),
        ("int f(_In_ DWORD x)", &["unknown type `DWORD`"]),
        ("FcPublic FcBool f(void)", &["unknown type `FcBool`"]),
        ("int f(__vector float x)", &["does not support `__vector`"]),
        ("_BitInt(9) f(void)", &["does not support `_BitInt`"]),
        ("long f(char *);\n#ifdef W\nint f(char *);\n#endif", &["already declared as `long", "line 3"]),
        ("int f(int a", &["never closed"]),
        ("int f(void, int)", &["cannot be `void`"]),
        ("int f([out] int a)", &["only a pointer"]),
        ("hypot(double, double)", &["no result type"]),
        ("hypot", &["only a name", "--header"]),
        ("", &["declares no function"]),
        ("int f(int); int g(int);", &["both `f` and `g`"]),
        ("struct s { int a; } int f(void)", &["second type"]),
        ("struct s { int a : 33; }; int f(void)", &["33 bits"]),
        ("struct s { int a, a; }; int f(void)", &["two fields"]),
        ("struct s { struct s inner; }; int f(void)", &["unknown type `struct s`"]),
        ("typedef int t; typedef long t; t f(void)", &["already defined"]),
        ("long float f(void)", &["do not make a type"]),
        ("int f(void)[3]", &["cannot return"]),
        ("int f(char “s”)", &["unexpected character"]),
        ("int f(int) /* open", &["never ends"]),
    ] {
        refuses(text, parts);
    }
}

#[test]
fn limits_hold_on_both_sides() {
    let nested = |depth: usize| format!("int {}f{}(void)", "(".repeat(depth), ")".repeat(depth));
    reads(&nested(99), "int f(void)");
    refuses(&nested(1_000_000), &["nested more than 100"]);
    let structs = |depth: usize| {
        format!("{} int x; {} f(void)", "struct {".repeat(depth), "} s;".repeat(depth - 1) + "}")
    };
    assert_eq!(Signature::parse(&structs(64)).unwrap().result().size(), 4);
    refuses(&structs(101), &["nested more than 100"]);
    refuses(&format!("int {}f(void)", "*".repeat(100_000)), &["nested more than 128"]);
    refuses(&format!("typedef char t[{}1]; t *f(void)", "-".repeat(100_000)), &["nested more than 100"]);
    refuses(&format!("typedef char t{}; t *f(void)", "[1]".repeat(100_000)), &["nested more than 100"]);

    let doubling = |line: &dyn Fn(usize) -> String| (1..60).map(line).collect::<String>();
    refuses(
        &format!("#define M0 ;\n{}M59", doubling(&|n| format!("#define M{n} M{0} M{0}\n", n - 1))),
        &["macros expand"],
    );
    refuses(
        &format!("typedef int u0; {}", doubling(&|n| format!("typedef union {{ u{0} a, b; }} u{n};", n - 1))),
        &["more than 1048576 fields"],
    );
    assert!(Type::parse("char[1ULL << 60]").unwrap_err().to_string().contains("too large"));

    let many = |count: usize| format!("void f({}int)", "int, ".repeat(count - 1));
    assert_eq!(Signature::parse(&many(65_535)).unwrap().parameters().len(), 65_535);
    refuses(&many(65_536), &["more than 65535 parameters"]);
}

#[test]
fn pasted_macros_variables_and_function_pointers_can_be_looked_up() {
    let mut declarations = Declarations::new(Target::HOST);
    declarations
        .add("#define BASE (1 << 4) /* bits */\r\n#define GONE 1\r\n#undef GONE\r\n#define LAST 2")
        .unwrap();
    declarations.add("struct node { int value; struct node *next; }; enum { ONE = 1 };").unwrap();
    declarations
        .add("#define SUM BASE + \\\n ONE + sizeof(struct node)\n#define LOOP (LOOP + 1)\n#define F(x) 1")
        .unwrap();
    let values = ["SUM", "LAST", "GONE", "LOOP", "F"].map(|name| declarations.constant(name));
    assert_eq!(values, [Some(17 + 2 * size_of::<usize>() as i128), Some(2), None, None, None]);

    let next = declarations.ty("struct node").unwrap().record().unwrap().field("next").unwrap().ty;
    assert!(!next.pointee().unwrap().is_complete());
    assert!(declarations.complete(&next).pointee().unwrap().record().unwrap().field("value").is_some());

    for text in
        ["int (*visit)(void *, int)", "typedef int (*visit)(void *, int);", "typedef int visit(void *, int);"]
    {
        let signature = Signature::parse(text).unwrap();
        assert_eq!((signature.parameters().len(), signature.name()), (2, None));
    }
}
