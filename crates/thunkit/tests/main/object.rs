//! C++ objects from Rust. `thunkit-cli` has the random hierarchies, and `windows_objects.rs` has Windows.

macro_rules! in_abi {
    ($($classes:tt)*) => { thunkit::object::classes! { unsafe extern "C++" { $($classes)* } } };
}

mod declarations;
#[allow(dead_code, reason = "its `main` runs as the example")]
#[path = "../../examples/multiple_inheritance.rs"]
mod example;
mod outside;
mod zoo;

use std::ffi::{CStr, c_char, c_void};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, panic};

use thunkit::object::{
    ClassBuilder, DefinitionBuilder, Implementation, Interface, Method, Object, This, Virtual, implement,
    type_name,
};
use thunkit::{Declarations, Library, ReprC, Signature, Target, Value};

use crate::support::{allocations_of, function_of, in_own_process};

fn cpp_library(compiler: &str, option: &str, code: &str) -> Library {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::write(folder.path().join("code.cc"), code).unwrap();
    let mut build = Command::new(compiler);
    build.args(compiler.starts_with("clang").then(|| format!("--target={}", Target::HOST)));
    build.args(["-std=c++17", option, "-w", "-shared", "-fPIC", "code.cc", "-lstdc++", "-o", "code.so"]);
    let output = build.current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // SAFETY: it has no constructors.
    unsafe { Library::open(folder.path().join("code.so")) }.unwrap()
}

fn gcc() -> String {
    env::var("CC").unwrap_or("gcc".into())
}

fn zoo_by(compiler: &str) -> [Library; 2] {
    ["-O0", "-O2"].map(|level| cpp_library(compiler, level, include_str!("object/zoo.cc")))
}

#[track_caller]
fn printed(output: &Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

#[test]
fn rust_and_gcc_call_each_other() {
    zoo_by(&gcc()).iter().for_each(zoo::check);
}

#[test]
#[ignore = "needs clang-19"]
fn rust_and_clang_call_each_other() {
    zoo_by("clang-19").iter().for_each(zoo::check);
}

#[test]
fn where_code_is_refused_rust_and_gcc_still_call_each_other() {
    printed(&in_own_process(|| {
        let libraries = zoo_by(&gcc());
        // SAFETY: `PR_SET_MDWE` with `PR_MDWE_REFUSE_EXEC_GAIN` takes only numbers.
        assert_eq!(unsafe { libc::prctl(65, 1_usize, 0_usize, 0_usize, 0_usize) }, 0, "it needs Linux 6.3");
        libraries.iter().for_each(zoo::check);
    }));
}

#[test]
fn the_examples_print_b_c_c() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--offline", "--example", "multiple_inheritance"]);
    assert_eq!(printed(&cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap()), "B\nC\nC\n");
}

#[test]
fn cpp_makes_the_calls_of_the_example() {
    use example::{A, B, C, OnlyB};
    let output = in_own_process(|| {
        let code = r#"
            class A { public: int a; virtual int Access(); };
            class B { public: int b; virtual int Access(); };
            class C : public A, public B { public: int Access() override; };
            extern "C" bool run(B *b, A *a) {
              B *b_of_c = static_cast<C *>(a);
              return b->Access() == 2 && b_of_c->Access() == 7 && a->Access() == 7 && b_of_c->b == 2;
            }"#;
        let library = cpp_library(&gcc(), "-O2", code);
        let run: unsafe extern "C" fn(&B, &A) -> bool = function_of(&library, "run");
        let (b, c) = (Object::new(OnlyB).unwrap(), Object::new(C { c: 4 }).unwrap());
        // SAFETY: that is its type.
        assert!(unsafe { run(b.base(), c.base()) });
    });
    assert!(printed(&output).ends_with("B\nC\nC\n"));
}

in_abi! {
    class Task {
        fn run(&self, divisor: i32) -> i32;
    }

    class Timer {
        fn tick(&self) {}
    }

    class Careless: Task {
        fn run(&self, divisor: i32) -> i32;
    }

    class Fussy: Task {
        first: i32 = "".parse().expect("no first value");
    }
}

#[implement(Timer, Task)]
struct Divider(i32);

impl TimerImpl for Divider {}

impl TaskImpl for Divider {
    fn run(this: &This<Self>, divisor: i32) -> i32 {
        this.0 / divisor
    }
}

#[test]
fn a_repeated_base_has_its_own_fields_and_thunks() {
    in_abi! {
        class Early: Timer, Task {
            order: i8 = 1;
        }

        class Late: Task {
            order: i64 = 2;
            override fn run(&self, divisor: i32) -> i32;
        }
    }

    #[implement(Early, Late)]
    struct Twice(i32);

    impl TimerImpl for Twice {}

    impl TaskImpl for Twice {
        fn run(this: &This<Self>, divisor: i32) -> i32 {
            this.0 / divisor
        }
    }

    let twice = Object::new(Twice(12)).unwrap();
    let (early, late) = (twice.base::<Early>(), twice.base::<Late>());
    assert_eq!((early.order().get(), late.order().get()), (1, 2));
    assert_eq!((early.base::<Task>().run(2), late.base::<Task>().run(3), late.run(4)), (6, 4, 3));
    // SAFETY: it has type information.
    unsafe {
        assert!(std::ptr::eq(early.base::<Task>().dynamic_cast::<Late>().unwrap(), late));
        assert!(twice.base::<Timer>().dynamic_cast::<Task>().is_none());
    }
}

#[test]
fn a_panic_does_not_leave_a_method() {
    let output =
        in_own_process(|| _ = panic::catch_unwind(|| Object::new(Divider(1)).unwrap().base::<Task>().run(0)));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && errors.contains("a panic cannot leave a virtual method"),
        "{output:?}"
    );
}

#[test]
fn an_object_costs_only_its_table_pointers_and_a_call_allocates_nothing() {
    assert_eq!(Divider::definition().unwrap().layout().size(), 3 * size_of::<usize>());
    let divider = Object::new(Divider(12)).unwrap();
    assert_eq!(divider.base::<Task>().run(4), 3);
    assert_eq!(allocations_of(|| assert_eq!(divider.base::<Task>().run(3), 4)), 0);
}

#[test]
fn mistakes_in_a_declaration_panic_and_leak_nothing() {
    #[implement(Fussy)]
    struct Holder(std::rc::Rc<i32>);

    impl TaskImpl for Holder {
        fn run(this: &This<Self>, _: i32) -> i32 {
            *this.0
        }
    }

    let message = panic::catch_unwind(|| _ = Careless::class()).unwrap_err();
    assert!(message.downcast_ref::<String>().unwrap().contains("so it needs `override`"));
    let held = std::rc::Rc::new(1);
    assert!(panic::catch_unwind(|| _ = Object::new(Holder(held.clone()))).is_err());
    assert_eq!(std::rc::Rc::strong_count(&held), 1);
}

#[test]
fn a_class_is_not_taken_for_another_of_its_name() {
    in_abi! {
        #[name = "Timer"]
        class Namesake {
            far: [u64; 32];
        }

        class Alarm: Timer {}
    }

    #[implement(Alarm)]
    #[name = "Task"]
    struct Impostor;

    impl TimerImpl for Impostor {}

    let object = Object::new(Impostor).unwrap();
    let casts: [&dyn Fn(); 3] = [&|| _ = object.base::<Task>(), &|| _ = object.base::<Namesake>(), &|| {
        _ = object.base::<Alarm>().base::<Namesake>()
    }];
    for cast in casts {
        let message = panic::catch_unwind(panic::AssertUnwindSafe(cast)).unwrap_err();
        assert!(message.downcast_ref::<String>().unwrap().contains("but another with the name"));
    }
}

#[test]
fn names_of_the_program_do_not_reach_into_the_macros() {
    in_abi! {
        class Echo {
            fn echo(&self, __this: *mut c_void) -> *mut c_void { __this }
        }
    }

    #[implement(Echo)]
    struct Drawn;

    impl EchoImpl for Drawn {}

    impl Drawn {
        const OUTLINE: usize = 1;
    }

    impl Echo {
        const OUTLINE: usize = 2;
    }

    let marker = std::ptr::without_provenance_mut(Drawn::OUTLINE + Echo::OUTLINE);
    assert_eq!(Object::new(Drawn).unwrap().base::<Echo>().echo(marker), marker);
}

#[test]
fn an_array_is_not_passed_by_value() {
    in_abi! {
        class Mover {
            fn shift(&self, by: [f32; 3]);
        }
    }

    let message = panic::catch_unwind(|| _ = Mover::class()).unwrap_err();
    assert!(message.downcast_ref::<String>().unwrap().contains("write a pointer"));
}

#[test]
fn the_sanitizer_of_table_pointers_accepts_rusts_objects() {
    let output = in_own_process(|| {
        let code = r#"
            struct Timer { virtual void tick() = 0; };
            struct Task { virtual int run(int) = 0; };
            extern "C" int run(Timer *timer, Task *task) { return timer->tick(), task->run(4); }"#;
        // That of a cross compiler is not where the loader looks.
        let runtime = printed(&Command::new(gcc()).arg("-print-file-name=libubsan.so").output().unwrap());
        // SAFETY: it is harmless to load.
        let _runtime = unsafe { Library::open(runtime.trim()) }.unwrap();
        let library = cpp_library(&gcc(), "-fsanitize=vptr", code);
        let run: unsafe extern "C" fn(&Timer, &Task) -> i32 = function_of(&library, "run");
        let divider = Object::new(Divider(12)).unwrap();
        // SAFETY: that is its type.
        assert_eq!(unsafe { run(divider.base(), divider.base()) }, 3);
    });
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn a_type_name_is_typeids_in_an_unnamed_namespace_too() {
    let code = r#"
        #include <typeinfo>
        struct Timer { virtual void tick() {} };
        namespace { struct Local : Timer {} local; }
        extern "C" Timer *timer(const char **name) { return *name = typeid(local).name(), &local; }"#;
    let library = cpp_library(&gcc(), "-O0", code);
    let timer: unsafe extern "C" fn(&mut *const c_char) -> *mut c_void = function_of(&library, "timer");
    let mut name = std::ptr::null();
    // SAFETY: that is its type, and it gives a `Timer` and a string.
    unsafe { assert_eq!(type_name(timer(&mut name), Timer::class()).unwrap(), CStr::from_ptr(name)) };
}

#[test]
fn a_derived_struct_and_variadic_arguments_pass_through_the_second_base() {
    let text = "struct Tag {}; struct Tagged : Tag { float x; }; struct First { virtual void first() = 0; };
        struct Second { virtual int mix(int a, Tagged b) = 0; virtual double last(int, ...) = 0; };
        struct Both : First, Second {};";
    let code = r#"
        #include <stdarg.h>
        extern "C" double last(void *, int n, ...) {
          va_list list;
          va_start(list, n);
          return n + va_arg(list, double);
        }
        struct Own : Both {
          void first() {}
          int mix(int a, Tagged b) { return a + b.x; }
          double last(int, ...) { return 0; }
        } own;
        extern "C" Second *second() { return &own; }
        extern "C" double run(Second *it) { return it->mix(30, {{}, 4}) + it->last(500, 0.5); }"#;
    let library = cpp_library(&gcc(), "-O2", &format!("{text}{code}"));
    let classes = Declarations::new(Target::HOST).add_classes(text, None).unwrap();
    let [.., second, both] = &classes[..] else { panic!("{classes:?}") };
    let mix = |values: &[Value]| {
        assert_eq!(values[1..], [30.into(), [4.0].into()]);
        Value::from(34)
    };
    let builder =
        DefinitionBuilder::new(both).closure("first", |_| Value::Void).unwrap().closure("mix", mix).unwrap();
    let definition = builder.function("last", library.symbol("last").unwrap()).unwrap().build().unwrap();
    let object = definition.instantiate().unwrap().as_ptr();
    let run: unsafe extern "C" fn(*mut c_void) -> f64 = function_of(&library, "run");
    let own: unsafe extern "C" fn() -> *mut c_void = function_of(&library, "second");
    // SAFETY: those are the functions' types, and each object is a `Second` there.
    unsafe {
        assert_eq!(run(object.byte_add(both.base("Second").unwrap().offset as usize)), 534.5);
        definition.delete(object);
        assert_eq!(
            Virtual::new(second, "mix").unwrap().call(own(), &[30.into(), [4.0].into()]),
            Ok(34.into())
        );
    }
}

#[test]
fn a_class_made_at_run_time_derives_from_declared_ones() {
    static ENDED: AtomicUsize = AtomicUsize::new(0);
    extern "C-unwind" fn end(_: *mut c_void, _: *mut c_void) {
        ENDED.fetch_add(1, Ordering::Relaxed);
    }
    extern "C" fn tick(object: *mut c_void) {
        // SAFETY: the field follows two table pointers.
        unsafe { *object.cast::<usize>().add(2).cast::<i32>() += 10 };
    }

    let pair = Signature::parse("struct pair { int a; double b; } pair(char a)").unwrap();
    let class = ClassBuilder::class(Target::HOST, "Script").base(Task::class()).base(Timer::class());
    let class = class.field("ticks", i32::c_type()).method(Method::new(pair)).build().unwrap();
    let ticks = class.field("ticks").unwrap().offset as usize;
    let run = move |values: &[Value]| {
        let [Value::Pointer(object), Value::Int(divisor)] = values else { panic!("{values:?}") };
        // SAFETY: the field is there.
        Value::from(unsafe { *object.byte_add(ticks).cast::<i32>() } / *divisor as i32)
    };
    let builder = DefinitionBuilder::new(&class).function("tick", tick as *const c_void).unwrap();
    let builder = builder.closure("Task::run", run).unwrap().destructor(end, std::ptr::null_mut());
    let definition = builder
        .closure("pair", |values| Value::List(vec![values[1].clone(), 0.5.into()]))
        .unwrap()
        .build()
        .unwrap();

    let object = definition.instantiate().unwrap().as_ptr();
    let (tick, pair) = (Virtual::new(&class, "tick").unwrap(), Virtual::new(&class, "pair(char)").unwrap());
    // SAFETY: it is an object of that class, which starts with a `Task`.
    unsafe {
        let task = &*object.cast::<Task>();
        task.dynamic_cast::<Timer>().unwrap().tick();
        tick.call(object, &[]).unwrap();
        assert_eq!(task.run(4), 5);
        assert_eq!(pair.call(object, &[3.into()]).unwrap(), Value::List(vec![3.into(), 0.5.into()]));
        assert!(pair.call(object, &[]).unwrap_err().to_string().contains("after the object, not 0"));
        assert!(pair.call(object, &[300.into()]).is_err() && This::<Divider>::of(task).is_none());
        definition.delete(object);
    }
    assert_eq!(ENDED.load(Ordering::Relaxed), 1);

    let foreign = ClassBuilder::class(Target::Aarch64Apple, "Far").build().unwrap();
    assert!(
        DefinitionBuilder::new(&foreign).build().unwrap_err().to_string().contains("is for aarch64-apple")
    );
}
