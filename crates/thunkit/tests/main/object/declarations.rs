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

/// Each ends with a class `T`, whose size depends on what a name means there.
const SCOPES: [&str; 17] = [
    "using S = long; class A { using S = char; virtual void f(); }; class T { S s[9]; };",
    "namespace a { using S = char; } namespace b { using S = long; } namespace a { class T { S s; }; } using a::T;",
    "namespace a { using S = char; } namespace b { using S = long; } using namespace b; class T { S s; };",
    "namespace a { using S = char; } namespace b { using S = long; } using b::S; class T { S s; };",
    "struct A { using S = char; int a; }; class B { using S = long; }; class T : A { S s[9]; };",
    "class A { typedef int S; enum K { k }; }; class T { typedef double S; enum K : char { k }; S s; K ks[9]; };",
    "class A { typedef int S; }; typedef double S; class T { S s; };",
    "struct Shape { long a; }; enum class Kind { Shape, Other }; class T : Shape { Kind kind; };",
    "enum { N = 5 }; enum struct Kind { N }; class T { char s[N]; };",
    "enum { A = 6, B = 3, N = A & B }; class T { char s[N]; };",
    "const int N = 3; class T { inline constexpr static int M = N + 2; char s[M]; };",
    "struct A { enum { N = 7 }; static const int M = 2; int a; }; class T : A { int s[N], t[A::M]; };",
    "enum class X : short; class T { X x[3]; };",
    "typedef struct { int x; char c; } P; class T : P { char d; };",
    "class T { struct In { int x; } in, *next; class Other { virtual void f(); } other; };",
    "struct E {}; struct I : E { int x; }; class T : E { virtual void f(); I inner; };",
    "#define API\n#define DEPRECATED(x)\nclass T {\n DEPRECATED(1)\n virtual void f(); };",
];

#[test]
fn names_mean_what_they_mean_to_the_compiler() {
    let mut code = String::new();
    for (index, text) in SCOPES.iter().enumerate() {
        let mut declarations = Declarations::new(Target::HOST);
        declarations.add_classes(text, None).unwrap_or_else(|error| panic!("{error}"));
        let size = declarations.class("T").unwrap().ty().size();
        code += &format!("namespace n{index} {{\n{text}\nstatic_assert(sizeof(T) == {size}); }}\n");
    }
    // The compiler makes the assertions.
    super::cpp_library(&super::gcc(), "-O0", &code);
}

#[test]
fn overriding_sees_through_typedefs_and_tells_member_types_apart() {
    let class = last(
        "struct A { enum Mode { a }; virtual void f(A *); virtual void g(const A &); virtual void h(Mode); };
         typedef A Alias; typedef const A &Ref;
         struct B : A { enum Mode { b }; virtual void f(Alias *); virtual void g(Ref); virtual void h(Mode); };",
    );
    assert_eq!(entries(&class), ["B::f(A *)", "B::g(const A &)", "A::h(A::Mode)", "B::h(B::Mode)"]);
}

#[test]
fn microsofts_padding_between_empty_classes_is_refused() {
    let text = "struct E {}; struct F {}; struct A { int x; F last; }; struct B : E { char y; }; struct C : A, B {};";
    assert!(read(Target::X86_64WindowsMsvc, text).unwrap_err().contains("beside the field `last`"));
    assert_eq!(last(text).ty().size(), 12);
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
        ("struct E {}; struct I : E { int x; }; class O : E { I inner; };", "beside the field `inner`"),
        ("struct E {}; struct H { E first; int x; }; class D : E, H {};", "beside the field `first`"),
        ("class A {\n Q_OBJECT\n virtual void f(); };", "the macro `Q_OBJECT` may declare"),
        ("class A {\r\n DECLARE_CLASS(A) // Ours.\r\npublic: };", "the macro `DECLARE_CLASS` may declare"),
        ("class A : Box<int> {};", "templates are passed over"),
        ("typedef int V; typedef double V;", "already defined"),
        ("class A { virtual void f(); } PACKED;", "expected `;`"),
        (
            "MIDL_INTERFACE(\"00000000-0000-0000-C000-000000000046\") U { virtual int f(); };",
            "has the GUID of `IUnknown`",
        ),
        ("#pragma pack(8)\nstruct A { virtual void f(); long double x; };", "packed or aligned"),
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

#[test]
fn what_only_cpp_sees_is_read() {
    let text = "#ifdef __cplusplus\nextern \"C\" {\n#endif\nint plain(void);\n#ifdef __cplusplus\n}\n#endif\n\
        struct A {\n#ifdef __cplusplus\nvirtual int f();\n#else\nvoid *table[4];\n#endif\n};";
    let classes = Declarations::new(Target::HOST).add_classes(text, None).unwrap();
    assert_eq!(classes[0].ty().size(), size_of::<usize>() as u64);
}
