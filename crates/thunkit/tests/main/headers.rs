//! Real headers, with the compiler as the oracle for what they declare and how it is laid out.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use thunkit::{Caller, Error, Header, Kind, Target, Type};

use crate::support::{compile, run_c};

const GLIBC: &str = "aio.h arpa/inet.h assert.h complex.h ctype.h dirent.h dlfcn.h elf.h errno.h fcntl.h fenv.h fnmatch.h \
    getopt.h glob.h grp.h iconv.h ifaddrs.h inttypes.h langinfo.h link.h locale.h malloc.h math.h mqueue.h net/if.h netdb.h \
    netinet/in.h netinet/ip.h netinet/tcp.h nl_types.h poll.h pthread.h pwd.h regex.h sched.h search.h semaphore.h setjmp.h \
    signal.h spawn.h stdarg.h stdatomic.h stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h strings.h sys/epoll.h \
    sys/eventfd.h sys/ioctl.h sys/mman.h sys/msg.h sys/resource.h sys/select.h sys/shm.h sys/socket.h sys/stat.h \
    sys/statvfs.h sys/sysinfo.h sys/time.h sys/timex.h sys/types.h sys/uio.h sys/un.h sys/utsname.h sys/wait.h syslog.h \
    termios.h threads.h time.h uchar.h ucontext.h unistd.h utmp.h wchar.h wctype.h wordexp.h";

fn includes(headers: &str) -> String {
    headers.split_whitespace().map(|header| format!("#include <{header}>\n")).collect()
}

/// C statements that print whatever the compiler has otherwise for the type `name`.
fn comparisons(name: &str, ty: &Type, has_real_fields: bool) -> String {
    let mut code = format!(
        "SAME(sizeof({name}), {}); SAME(__builtin_offsetof(struct {{ char c; __typeof__({name}) member; }}, member), {});\n",
        ty.size(),
        ty.align()
    );
    if ty.is_integer() {
        writeln!(code, "SAME(({name})-1 < 0, {});", u8::from(ty.is_signed())).unwrap();
    }
    for field in
        ty.record().filter(|_| has_real_fields).map(|record| record.named_fields()).unwrap_or_default()
    {
        let own = field.name.unwrap();
        // Some fields are macros too, for a path that leads to them.
        writeln!(code, "#undef {own}").unwrap();
        match field.bits {
            None => writeln!(code, "SAME(__builtin_offsetof({name}, {own}), {});", field.offset),
            Some(bits) => writeln!(
                code,
                "BITS({name}, {own}, {}, {});",
                8 * field.offset + u64::from(bits.shift),
                bits.width
            ),
        }
        .unwrap();
    }
    code
}

fn differences(includes: &str, comparisons: &str) -> String {
    let macros = r#"int printf(const char *, ...);
        #define SAME(theirs, ours) if ((theirs) != ours) printf("%s is %ld, not %s\n", #theirs, (long)(theirs), #ours)
        #define BITS(type, field, start, width) { union { type v; unsigned char b[sizeof(type)]; } u = {.b = {0}}; u.v.field = -1; \
            for (unsigned long i = 0; i < 8 * sizeof u; i++) SAME(u.b[i / 8] >> i % 8 & 1, (i - start < width)); }"#;
    run_c(&format!("{includes}{macros}\nint main(void) {{\n{comparisons}}}"), &["-D_GNU_SOURCE"])
}

fn check_headers(headers: &str, least_functions: usize, least_types: usize) {
    let mut names = headers.split_whitespace();
    let header = Header::new(names.next().unwrap());
    let header = names.fold(header, Header::then).define("_GNU_SOURCE");
    let mut declarations = header.read(Target::HOST).unwrap();
    assert_eq!(declarations.skipped().map(|error| error.to_string()).collect::<Vec<_>>(), [""; 0]);

    // Every function that gcc saw is one that we can call.
    let folder = compile(&includes(headers), &["-D_GNU_SOURCE", "-c", "-aux-info", "functions"]);
    let ours: BTreeSet<_> = declarations.function_names().map(str::to_owned).collect();
    for line in fs::read_to_string(folder.path().join("functions")).unwrap().lines().skip(1) {
        let mut words = line.split_once("*/").unwrap().1.split(|it: char| !it.is_alphanumeric() && it != '_');
        assert!(words.any(|word| ours.contains(word)), "{line}");
    }
    assert!(ours.len() >= least_functions, "{}", ours.len());
    for name in &ours {
        Caller::new(declarations.signature(name).unwrap()).unwrap();
    }

    // Every type is laid out as gcc has it.
    let typedefs: BTreeSet<_> = declarations.type_names().map(str::to_owned).collect();
    let (mut code, mut count) = (String::new(), 0);
    for name in &typedefs {
        if let Some(ty) = declarations.ty(name).ok().filter(Type::is_complete) {
            (code, count) = (code + &comparisons(name, &ty, true), count + 1);
        }
    }
    assert!(count >= least_types, "{count}");
    assert_eq!(differences(&includes(headers), &code), "");
}

#[test]
fn glibc() {
    check_headers(GLIBC, 3000, 500);
}

#[test]
#[ignore = "needs zlib.h and sqlite3.h"]
fn zlib_and_sqlite() {
    check_headers("zlib.h", 80, 20);
    check_headers("sqlite3.h", 280, 25);
}

#[test]
fn the_standard_typedefs_are_the_systems() {
    // These belong to other systems, newer compilers or optional parts of C.
    let is_absent = |name: &&str| {
        ["errno_t", "char8_t"].contains(name)
            || name.starts_with("__m") && name.ends_with('h')
            || cfg!(target_arch = "aarch64")
                && (name.starts_with("__float")
                    || name.ends_with("v_va_list")
                    || name.ends_with("ms_va_list"))
            || !cfg!(target_arch = "aarch64") && *name == "__fp16"
            || cfg!(target_arch = "x86")
                && (name.contains("int128")
                    || name.ends_with("v_va_list")
                    || name.ends_with("ms_va_list")
                    || *name == "_Float16")
    };
    let mut code = String::new();
    for name in thunkit_abi::parse::builtin_names(Target::HOST).filter(|name| !is_absent(name)) {
        let pointer = Type::parse(&format!("{name} *")).unwrap();
        let ty = pointer.pointee().unwrap();
        assert!(
            ty.is_complete() || ["FILE", "DIR"].contains(&name) && matches!(ty.kind(), Kind::Opaque(_)),
            "{name}"
        );
        let has_real_fields = name.contains(' ') || name.ends_with("div_t");
        code += &if ty.is_complete() { comparisons(name, ty, has_real_fields) } else { String::new() };
    }
    assert_eq!(
        differences(
            &(includes(GLIBC)
                + if !cfg!(target_arch = "aarch64") {
                    "#include <immintrin.h>\n"
                } else {
                    "#include <arm_neon.h>\n"
                }),
            &code
        ),
        ""
    );
}

#[test]
fn options_reach_the_preprocessor_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let inner = folder.path().join("a b; $(x)");
    fs::create_dir(&inner).unwrap();
    fs::write(
        inner.join("it's.h"),
        "\u{feff}_Decimal32 odd(void);\r\nint broken(int a b);\r\nRESULT f(void);\r\n",
    )
    .unwrap();
    let declarations =
        Header::new("it's.h").include(&inner).define("RESULT=unsigned char").read(Target::HOST).unwrap();
    assert_eq!(declarations.signature("f").unwrap().to_string(), "unsigned char f(void)");

    let message = |name| declarations.signature(name).unwrap_err().to_string();
    assert!(message("odd").starts_with("unknown type `_Decimal32`"));
    assert!(message("broken").contains("it's.h:2\n  int broken(int a b);"), "{}", message("broken"));
    assert!(message("g").contains("did you mean `f`?"));

    let error = |header: Header| {
        if let Err(Error::Header(message)) = header.read(Target::HOST) { message } else { panic!() }
    };
    assert!(error(Header::new("no_such.h")).contains("no_such.h"));
    assert!(error(Header::new("@file")).contains("./@file"));
    assert!(error(Header::new("<stdio.h>").define("-o")).contains("not a definition"));
}

#[test]
fn macros_have_the_values_that_the_compiler_gives_them() {
    let headers = ["fcntl.h", "errno.h", "limits.h", "signal.h", "sys/mman.h", "sys/socket.h", "stdio.h"];
    let header = headers.into_iter().fold(Header::new("unistd.h"), Header::then);
    let (text, declarations) = (header.preprocess(Target::HOST).unwrap(), header.read(Target::HOST).unwrap());
    let names = text.lines().filter_map(|line| line.strip_prefix("#define ")?.split(' ').next());
    let known: Vec<_> = names.filter_map(|name| Some((name, declarations.constant(name)?))).collect();
    for name in ["O_RDONLY", "O_CLOEXEC", "S_IRWXU", "ENOENT", "ULONG_MAX", "INT_MIN", "SOCK_STREAM", "EOF"] {
        assert!(known.iter().any(|it| it.0 == name), "{name}");
    }
    assert_eq!(
        ["stdin", "SIG_IGN", "MAP_FAILED", "P_tmpdir"].map(|name| declarations.constant(name)),
        [None; 4]
    );
    let mut code: String =
        ["unistd.h"].iter().chain(&headers).map(|name| format!("#include <{name}>\n")).collect();
    // These depend on the compiler's options.
    for (name, value) in known.iter().filter(|it| !it.0.starts_with('_')) {
        code += &format!(
            "_Static_assert(({name} < 0) == {} && (unsigned long long)({name}) == {}u, \"{name}\");\n",
            u8::from(*value < 0),
            *value as u64
        );
    }
    assert_eq!(crate::support::run_c(&(code + "int main(void) { puts(\"same\"); }"), &[]), "same\n");
    assert_eq!(declarations.variable("optind").unwrap().to_string(), "int");
    assert!(declarations.signature("optind").unwrap_err().to_string().contains("is a variable"));
}
