//! The classes of `zoo.cc` in Rust, called and implemented. The includer sets `in_abi!`.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::ptr;
use std::rc::Rc;

use thunkit::object::{
    Guid, IUnknown, InPlace, Interface, NonTrivial, Object, Out, Owned, Special, This, implement,
};
use thunkit::{Library, ReprC};

thread_local! {
    /// The library's count of objects.
    static ALIVE: Cell<*mut i32> = const { Cell::new(ptr::null_mut()) };
}

fn alive(change: i32) -> i32 {
    // SAFETY: `check` has set it, and has the library to itself.
    unsafe {
        *ALIVE.get() += change;
        *ALIVE.get()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ReprC)]
#[repr(C)]
struct Point(f32, f32);

#[derive(ReprC)]
#[repr(C)]
struct Anchored(*const Anchored, i32);

// SAFETY: the C++ class has a copy constructor.
unsafe impl NonTrivial for Anchored {}

impl Anchored {
    fn new_in(out: Out<'_, Self>, value: i32) -> InPlace<'_, Self> {
        alive(1);
        // SAFETY: it writes one.
        unsafe { out.construct(|at| at.write(Self(at, value))) }
    }
}

impl Drop for Anchored {
    fn drop(&mut self) {
        assert!(ptr::eq(self.0, self));
        alive(-1);
    }
}

#[derive(ReprC)]
#[repr(C)]
struct Token(i32);

// SAFETY: the C++ class has only a destructor.
unsafe impl NonTrivial for Token {
    const SPECIAL: Special = Special::DestructorOrMove;
}

impl Token {
    fn new(value: i32) -> Self {
        alive(1);
        Self(value)
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        alive(-1);
    }
}

in_abi! {
    struct Tagged {
        tag: i32 = 7;
        mark: u8;
    }

    #[name = "zoo::Named"]
    class Named {
        initial: u8 = b'n';
        const fn name(&self) -> *const c_char;
        virtual drop;
    }

    #[name = "zoo::Shape"]
    class Shape: Tagged {
        virtual drop;
        fn scale(&self, by: f64) -> f64;
        const fn centre(&self) -> Point;
        #[name = "scale"]
        fn scale_both(&self, x: i32, y: i32) -> f64;
        #[name = "scale"]
        const fn scale_constant(&self, by: f64) -> f64;
        fn same(&self, is_null: bool) -> *mut Shape {
            if is_null { ptr::null_mut() } else { this.base::<Shape>().as_ptr() }
        }
        fn add(&self, a: class Anchored, b: class Token) -> class Anchored;
        fn token(&self) -> class Token;
        fn run(&self, step: extern "C-unwind" fn(i32), number: i32) -> i32;
        sides: i16 = 3;
    }

    #[name = "zoo::Labelled"]
    class Labelled: Named, Shape {
        colour: u8 = b'r';
        override fn same(&self, is_null: bool) -> *mut Labelled;
        fn sum(&self, a: i8, b: i16, c: i32, d: i64, e: f32, f: f64, g: i32, h: i32, i: i32) -> i64;
    }

    #[name = "zoo::Listener"]
    class Listener {
        fn hear(&self, number: i32) -> i32;
        virtual drop;
    }

    #[name = "zoo::Stranger"]
    class Stranger {
        virtual drop;
    }

    #[name = "zoo::Guest"]
    class Guest: Stranger {}

    #[com = "11111111-2222-3333-4444-555555555555"]
    struct IRead: IUnknown {
        fn Read(&self) -> i32;
    }

    #[com = "66666666-7777-8888-9999-aaaaaaaaaaaa"]
    struct IWrite: IUnknown {
        fn Write(&self, value: i32);
    }

    #[com = "66666666-7777-8888-9999-bbbbbbbbbbbb"]
    struct ISeek: IUnknown {}
}

/// Its alignment moves it away from the bases.
#[implement(Listener, Labelled)]
#[name = "zoo::Square"]
#[repr(align(64))]
struct Square {
    side: i32,
    _counted: Token,
}

impl NamedImpl for Square {
    fn name(this: &This<Self>) -> *const c_char {
        assert!(ptr::from_ref::<Self>(this).is_aligned());
        c"square".as_ptr()
    }
}

impl ShapeImpl for Square {
    fn scale(this: &This<Self>, by: f64) -> f64 {
        f64::from(this.side) * by
    }

    fn centre(this: &This<Self>) -> Point {
        Point(this.side as f32 / 2.0, 1.0)
    }

    fn scale_both(this: &This<Self>, x: i32, y: i32) -> f64 {
        (this.side * x + y).into()
    }

    fn scale_constant(this: &This<Self>, by: f64) -> f64 {
        -this.base::<Shape>().scale(by)
    }

    fn add<'r>(
        this: &This<Self>,
        result: Out<'r, Anchored>,
        a: &Anchored,
        b: &Token,
    ) -> InPlace<'r, Anchored> {
        assert!(ptr::eq(a.0, a));
        Anchored::new_in(result, a.1 + b.0 + this.side)
    }

    fn token<'r>(this: &This<Self>, result: Out<'r, Token>) -> InPlace<'r, Token> {
        result.write(Token::new(this.side))
    }

    fn run(this: &This<Self>, step: extern "C-unwind" fn(i32), number: i32) -> i32 {
        let _dropped_by_an_exception = Token::new(0);
        step(number);
        this.side
    }
}

impl LabelledImpl for Square {
    fn sum(this: &This<Self>, a: i8, b: i16, c: i32, d: i64, e: f32, f: f64, g: i32, h: i32, i: i32) -> i64 {
        i64::from(this.side + i32::from(a) + i32::from(b) + c + g + 10 * h + 100 * i)
            + d
            + (f64::from(e) + f) as i64
    }
}

impl ListenerImpl for Square {
    fn hear(this: &This<Self>, number: i32) -> i32 {
        this.side + number
    }
}

#[implement(IRead, IWrite)]
struct Stream(Rc<Cell<i32>>);

impl IReadImpl for Stream {
    fn Read(this: &This<Self>) -> i32 {
        this.0.get()
    }
}

impl IWriteImpl for Stream {
    fn Write(this: &This<Self>, value: i32) {
        this.0.set(value);
    }
}

/// What `check_square` does in C++.
fn check_square(shape: &Shape) {
    assert_eq!((shape.tag().get(), shape.sides().get()), (7, 3));
    assert_eq!((shape.scale(2.0), shape.scale_constant(2.0), shape.scale_both(2, 1)), (10.0, -10.0, 11.0));
    assert_eq!(shape.centre(), Point(2.5, 1.0));
    let before = alive(0);
    {
        let (mut a, mut sum) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (mut b, mut token) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (a, b) = (Anchored::new_in(Out::new(&mut a), 10), Out::new(&mut b).write(Token::new(20)));
        let sum = shape.add(Out::new(&mut sum), a, b);
        let token = shape.token(Out::new(&mut token));
        assert_eq!((sum.1, token.0, alive(0)), (35, 5, before + 2));
    }
    assert_eq!(alive(0), before);

    // SAFETY: it is the base of a `Labelled`, it has type information, and its name is a string.
    unsafe {
        let (labelled, listener) = (shape.derived::<Labelled>(), shape.dynamic_cast::<Listener>().unwrap());
        assert!(ptr::eq(listener.dynamic_cast::<Labelled>().unwrap(), labelled));
        assert!(shape.dynamic_cast::<Stranger>().is_none() && ptr::eq(labelled.base::<Shape>(), shape));
        assert_eq!((shape.same(false), labelled.same(false)), (shape.as_ptr(), labelled.as_ptr()));
        assert!(shape.same(true).is_null() && labelled.same(true).is_null());
        assert_eq!((CStr::from_ptr(labelled.name()), labelled.initial().get()), (c"square", b'n'));
        assert_eq!((labelled.sum(1, 2, 3, 4, 5.0, 6.0, 7, 8, 9), listener.hear(2)), (1013, 7));
    }
}

fn function<F>(library: &Library, name: &str) -> F {
    // SAFETY: `F` is a pointer that is `unsafe` to call.
    unsafe { std::mem::transmute_copy(&library.symbol(name).unwrap()) }
}

/// Each language calls a square of each, and deletes it. `library` is a build of `zoo.cc`.
pub fn check(library: &Library) {
    let count: unsafe extern "C" fn() -> *mut i32 = function(library, "count_of_alive");
    let new_square: unsafe extern "C" fn() -> *mut Shape = function(library, "new_square");
    let new_hosted: unsafe extern "C" fn() -> *mut Stranger = function(library, "new_hosted");
    let check_in_cpp: unsafe extern "C" fn(&Shape) -> i32 = function(library, "check_square");
    let delete: unsafe extern "C" fn(*mut Shape, i32) = function(library, "delete_through");
    let check_stream: unsafe extern "C" fn(*mut IRead, &Guid, &Guid) -> i32 =
        function(library, "check_stream");
    let ours = || Object::new(Square { side: 5, _counted: Token::new(0) }).unwrap();
    // SAFETY: those are the functions' types, and each object is given away once.
    unsafe {
        ALIVE.set(count());
        for (shape, is_ours) in [(Owned::from_raw(new_square()).unwrap(), false), (ours().into_base(), true)]
        {
            // Bridges are interpreted at first, and then compiled.
            for _ in 0..600 {
                assert_eq!(check_in_cpp(&shape), 0, "that line of zoo.cc failed");
                check_square(&shape);
            }
            assert_eq!(This::<Square>::of(&*shape).map(|square| square.side), is_ours.then_some(5));
        }
        for base in 0..4 {
            let shape = ours().into_raw();
            assert_eq!(alive(0), 1);
            delete(shape, base);
        }
        drop(Object::<Square>::from_raw(ours().into_raw::<Shape>()));
        assert_eq!(alive(0), 0);

        let hosted = Owned::from_raw(new_hosted()).unwrap();
        assert!(hosted.dynamic_cast::<Guest>().is_some() && hosted.dynamic_cast::<Listener>().is_none());

        let value = Rc::new(Cell::new(0));
        let stream = Object::new(Stream(value.clone())).unwrap();
        let reader = Owned::retain(stream.base::<IRead>()).into_raw();
        assert_eq!(check_stream(reader, &IWrite::class().guid().unwrap(), &Guid::UNKNOWN), 0);
        let writer = Owned::<IWrite>::query(stream.base::<IRead>()).unwrap();
        assert!(Owned::<ISeek>::query(&*writer).is_none());
        drop(stream);
        writer.Write(9);
        assert_eq!((value.get(), Rc::strong_count(&value)), (9, 2));
        drop(writer);
        assert_eq!(Rc::strong_count(&value), 1);
    }
}
