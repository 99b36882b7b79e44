//! Reading C++ class declarations.

use thunkit::object::{Abi, Class, Special};
use thunkit::{Declarations, Target};

fn read(target: Target, text: &str) -> Result<Vec<Class>, String> {
    Declarations::new(target).add_classes(text, None).map_err(|error| error.to_string())
}

fn last(text: &str) -> Class {
    read(Target::X86_64Linux, text).unwrap_or_else(|error| panic!("{error}")).pop().unwrap()
}

fn entries(class: &Class) -> Vec<String> {
    class.tables()[0].entries.iter().map(|entry| entry.overriders[0].to_string()).collect()
}

const PASTED: &str = r#"
    #pragma once
    namespace a { struct Node { virtual void f(); }; } namespace b { struct Node { virtual void g(); }; }
    namespace a {
    class Later;
    enum class Colour : unsigned char { red, green = 1 << 2 };
    using Id = unsigned long;
    int helper(int x) { return x & 1; }
    template <class T> class Box { T value; };
    class LIB_API Widget final : public Node {
        friend class Later;
        enum { most = 4 };
        struct Inner { int x : 3; };
      public:
        typedef void (*Hook)(Widget &, void *);
        explicit Widget(int n = 0) : ids{}, hook(nullptr) {}
        Widget(const Widget &) = delete;
        Widget &operator=(Widget &&) noexcept;
        static const int limit = 3;
        static Widget *make();
        template <class T> T get() const { return T(); }
        void f() final;
        void f(int);
        LIB_DEPRECATED("no") virtual Colour paint(Later *with, ::a::Id id = Id(3)) const noexcept = 0;
        virtual bool operator()(std::map<int, std::vector<int>> &&all);
        virtual explicit operator bool() const;
        virtual void put(long); virtual void put(long long);
        virtual void put(std::size_t, class Later &); virtual void put(int &); virtual void put(int *);
        virtual int log(const char *format, ...);
      private:
        mutable Id ids[most];
        Hook hook;
        Inner inner;
        union { int i; float x; };
        int &shared, (*pick)(int);
    };
    }"#;

#[test]
fn a_class_is_read_as_people_write_it() {
    let class = last(PASTED);
    let expected = [
        "f()",
        "paint(a::Later *, unsigned long) const",
        "operator()(std::map<int, std::vector<int>> &&)",
        "operator bool() const",
        "put(long)",
        "put(long long)",
        "put(size_t, a::Later &)",
        "put(int &)",
        "put(int *)",
        "log(const char *, ...)",
    ];
    assert_eq!(entries(&class), expected.map(|name| format!("a::Widget::{name}")));
    assert_eq!((class.ty().size(), class.field("pick").unwrap().offset), (72, 64));
    assert_eq!((class.bases()[0].class.name(), class.mangled_name()), ("a::Node", "N1a6WidgetE"));
    assert_eq!(class.member("operator()").unwrap().method.signature().parameters().len(), 1);
}

#[test]
fn special_members_decide_how_a_class_is_passed() {
    use Special::{Copy, DestructorOrMove, None};
    for (body, itanium, microsoft) in [
        ("T(int); ~T() = default; T(const T &) = default;", None, None),
        ("~T();", DestructorOrMove, DestructorOrMove),
        ("T(const T &other);", Copy, Copy),
        ("T(const T &) = delete;", Copy, Copy),
        ("T(T &&);", Copy, Copy),
        ("T(T &&); T(const T &) = default;", DestructorOrMove, DestructorOrMove),
        ("T(T &&) = default;", None, Copy),
        ("T &operator=(const T &);", None, None),
        ("virtual void f();", Copy, Copy),
    ] {
        let text = format!("struct T {{ int x; {body} }}; struct Holder {{ T held[2]; }};");
        let special = |target| read(target, &text).unwrap().pop().unwrap().ty().special();
        assert_eq!(
            (special(Target::X86_64Linux), special(Target::X86_64WindowsMsvc)),
            (itanium, microsoft),
            "{body}"
        );
    }
}

#[test]
fn what_cannot_be_laid_out_or_found_is_named() {
    let chain = (1..300).fold("struct K0 { virtual void f(); };".to_owned(), |text, n| {
        format!("{text} struct K{n} : K{} {{}};", n - 1)
    });
    for (text, part) in [
        ("struct A { int a; }; class B : public virtual A {};", "`A` is a virtual base of `B`"),
        ("struct A { virtual int f(); }; struct B : A { long f(); };", "returns `long`"),
        ("struct A { virtual void f(int); virtual void f(const int); };", "declares `f(const int)` twice"),
        ("struct A { virtual void f(); std::string name; };", "unknown type `std::string`"),
        ("struct A { virtual void f(); }; struct B : A, A {};", "the base `A` twice"),
        ("struct A : A { virtual void f(); };", "the base `A` is not defined"),
        ("struct E {}; struct F : E {}; struct G : E {}; struct H : F, G {};", "the empty base"),
        ("#pragma pack(1)\nstruct A { virtual void f(); char c; };", "packed or aligned"),
        ("struct alignas(32) A { virtual void f(); };", "packed or aligned"),
        ("struct A { STDMETHOD(Read)(int n) PURE; };", "is a macro"),
        ("struct A { virtual void f(); [[no_unique_address]] int a; };", "no_unique_address"),
        ("struct A { virtual void f() __attribute__((ms_abi)); };", "convention"),
        (&chain, "more than 255 bases"),
    ] {
        let error = read(Target::X86_64Linux, text).unwrap_err();
        assert!(error.contains(part), "{text}: {error}");
    }

    let class = last(
        "struct N { int n; virtual void visit(); }; struct L : N {}; struct R : N {}; struct D : L, R {};",
    );
    assert_eq!((class.base("R/N").unwrap().offset, class.field("R::n").unwrap().offset), (16, 24));
    assert_eq!((class.abi(), class.members("visit").unwrap().len()), (Abi::Itanium, 2));
    for (error, part) in [
        (class.base("N").unwrap_err(), "more than one `N`"),
        (class.field("n").unwrap_err(), "several bases"),
        (class.member("visit").unwrap_err(), "name the base"),
        (class.member("vist").unwrap_err(), "did you mean `visit`?"),
    ] {
        assert!(error.to_string().contains(part), "{error}");
    }
}

#[test]
fn damaged_text_gives_classes_or_an_error() {
    let mut words = vec![];
    for word in PASTED.split_inclusive(|it: char| !it.is_alphanumeric()) {
        words.extend([&word[..word.len() - 1], &word[word.len() - 1..]]);
    }
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let mut damaged = words.clone();
        for _ in 0..rng.usize(1..5) {
            let at = rng.usize(..words.len());
            if !"(){}[]".contains(damaged[at]) {
                damaged[at] =
                    Some(words[rng.usize(..words.len())]).filter(|it| !"(){}[]".contains(it)).unwrap_or(" ");
            }
        }
        let text = damaged.concat();
        accepted += usize::from(Declarations::is_cpp(&text) & read(Target::X86_64WindowsMsvc, &text).is_ok());
    }
    assert!((300..2900).contains(&accepted), "{accepted}");
}
