//! Interfaces of libraries that know nothing of thunkit: snappy's, and libstdc++'s.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::slice;

use thunkit::object::{Object, This, Virtual, classes, implement, type_name};
use thunkit::{Declarations, Library, Target, Value};

use crate::support::function_of;

classes! {
    unsafe extern "C++" {
        #[name = "snappy::Source"]
        class Source {
            virtual drop;
            const fn Available(&self) -> usize;
            fn Peek(&self, len: &mut usize) -> *const u8;
            fn Skip(&self, len: usize);
        }

        #[name = "snappy::Sink"]
        class Sink {
            virtual drop;
            unsafe fn Append(&self, bytes: *const u8, len: usize);
            fn GetAppendBuffer(&self, len: usize, scratch: *mut u8) -> *mut u8 {
                scratch
            }
            unsafe fn AppendAndTakeOwnership(
                &self,
                bytes: *mut u8,
                len: usize,
                deleter: unsafe extern "C" fn(*mut c_void, *const u8, usize),
                data: *mut c_void,
            ) {
                // SAFETY: the caller gives those bytes, and the way to free them.
                unsafe {
                    Self::Append(this, bytes, len);
                    deleter(data, bytes, len);
                }
            }
            fn GetAppendBufferVariable(&self, least: usize, wanted: usize, scratch: *mut u8, len: usize, given: &mut usize) -> *mut u8 {
                *given = len;
                scratch
            }
        }
    }
}

/// Both ends of a transfer, so that every write comes through the second base.
#[implement(Source, Sink)]
struct Pipe {
    input: Vec<u8>,
    read: Cell<usize>,
    output: RefCell<Vec<u8>>,
}

impl SourceImpl for Pipe {
    fn Available(this: &This<Self>) -> usize {
        this.input.len() - this.read.get()
    }

    fn Peek(this: &This<Self>, len: &mut usize) -> *const u8 {
        *len = Self::Available(this).min(1000);
        this.input[this.read.get()..].as_ptr()
    }

    fn Skip(this: &This<Self>, len: usize) {
        this.read.set(this.read.get() + len);
    }
}

impl SinkImpl for Pipe {
    unsafe fn Append(this: &This<Self>, bytes: *const u8, len: usize) {
        // SAFETY: the caller has that many there.
        this.output.borrow_mut().extend(unsafe { slice::from_raw_parts(bytes, len) });
    }
}

#[test]
#[ignore = "needs libsnappy1v5"]
fn snappy_compresses_from_and_to_one_rust_object() {
    // SAFETY: snappy is harmless to load.
    let snappy = unsafe { Library::open("libsnappy.so.1") }.unwrap();
    let through = |symbol, input| {
        let transfer: unsafe extern "C" fn(&Source, &Sink) = function_of(&snappy, symbol);
        let pipe = Object::new(Pipe { input, read: 0.into(), output: vec![].into() }).unwrap();
        // SAFETY: both functions take those, and return a number.
        unsafe { transfer(pipe.base(), pipe.base()) };
        pipe.output.take()
    };
    let text =
        (0..40_000).flat_map(|number| format!("thunk {} ", number % 97).into_bytes()).collect::<Vec<_>>();
    let compressed = through("_ZN6snappy8CompressEPNS_6SourceEPNS_4SinkE", text.clone());
    assert!(compressed.len() < text.len() / 5);
    assert!(through("_ZN6snappy10UncompressEPNS_6SourceEPNS_4SinkE", compressed) == text);
}

#[test]
fn a_memory_resource_of_the_cpp_library_is_called_from_its_declaration() {
    let text = "namespace std::pmr {
        class memory_resource {
          static constexpr size_t most = alignof(max_align_t);
        public:
          memory_resource() = default;
          virtual ~memory_resource();
          [[nodiscard]] void *allocate(size_t bytes, size_t align = most) { return do_allocate(bytes, align); }
        private:
          virtual void *do_allocate(size_t bytes, size_t align) = 0;
          virtual void do_deallocate(void *memory, size_t bytes, size_t align) = 0;
          virtual bool do_is_equal(const memory_resource &other) const noexcept = 0;
        }; }";
    let class = Declarations::new(Target::HOST).add_classes(text, None).unwrap().remove(0);
    assert_eq!(class.mangled_name(), "NSt3pmr15memory_resourceE");
    // SAFETY: those are the library's own declarations.
    unsafe {
        let library = Library::open("libstdc++.so.6").unwrap();
        let resource = function_of::<unsafe extern "C" fn() -> *mut c_void>(
            &library,
            "_ZNSt3pmr19new_delete_resourceEv",
        )();
        let call =
            |name, values: &[Value]| Virtual::new(&class, name).unwrap().call(resource, values).unwrap();
        let Value::Pointer(memory) = call("do_allocate", &[100.into(), 4096.into()]) else { panic!() };
        assert!(!memory.is_null() && memory.addr() % 4096 == 0);
        call("do_deallocate", &[memory.into(), 100.into(), 4096.into()]);
        assert_eq!(call("do_is_equal", &[resource.into()]), true.into());
        assert!(type_name(resource, &class).unwrap().to_str().unwrap().contains("newdel"));
    }
}
