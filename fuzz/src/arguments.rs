//! Turns the words of `thunkit call` into arguments, and prints those that are outputs.
//!
//! The first byte chooses the target, the second the function, and the rest is words that zeros separate.
#![no_main]

#[path = "../../crates/thunkit-cli/src/call/arguments.rs"]
mod arguments;
#[path = "../../crates/thunkit-cli/src/call/initialise.rs"]
mod initialise;
#[path = "../../crates/thunkit-cli/src/call/literal.rs"]
mod literal;
#[path = "../../crates/thunkit-cli/src/call/memory.rs"]
mod memory;
#[path = "../../crates/thunkit-cli/src/call/number.rs"]
mod number;
#[path = "../../crates/thunkit-cli/src/call/output.rs"]
mod output;
#[path = "../../crates/thunkit-cli/src/call/space.rs"]
mod space;

/// For the command's own space, which [`Heap`] replaces.
mod system {
    pub fn map_before_guard(_: usize) -> std::io::Result<*mut u8> {
        unreachable!("the space is set before any input is read")
    }
}

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use anyhow::{Result, ensure};
use thunkit::{Declarations, Signature, Target};

use arguments::Arguments;
use initialise::Initialiser;
use memory::Buffer;
use output::Report;

const TARGETS: [Target; 4] =
    [Target::X86_64Linux, Target::I686Linux, Target::Aarch64Linux, Target::X86_64WindowsGnu];

const DECLARATIONS: &str = "
    struct point { int x, y; };
    enum colour { RED = 1, GREEN = 2, BLUE = 4 };
    struct shape {
        char name[4]; struct point corners[2]; union { float weight; int tag; }; unsigned open : 1; const char *note;
    };
    struct empty {};
    typedef float lanes __attribute__((vector_size(16)));
    struct odd { int none[0]; struct empty e[3]; _Bool flag : 1; int : 0; long long bits : 33; lanes v; char rest[]; };
    struct node { struct node *next; wchar_t text[3]; double _Complex z; int (*f)(void); FILE *file; short grid[2][2]; };
    void variadic(int, ...);
    void list(int, va_list);
    void integers(int, unsigned long long, enum colour);
    void floats([in, out] float *, [in, out] double *, [in, out] long double *);
    void parts([in, out] long double _Complex *);
    void shape(struct shape);
    void shapes([in, out] struct shape *);
    void odd([in, out] struct odd *);
    void node([in, out] struct node *);
    void empty([in, out] struct empty *);
    void texts([in, out] char **);
    void wide([in, out] wchar_t text[4]);
    void bytes([in, out] void *);
    void rows([in, out] unsigned char rows[][3]);
    void sized(int n, size_t m, const char text[n], [out] struct point points[n * m]);
    void counted([in, out] struct point points[n], signed char n);";

static DECLARED: LazyLock<[(Declarations, Vec<Signature>); 4]> = LazyLock::new(|| {
    TARGETS.map(|target| {
        let mut declarations = Declarations::new(target);
        declarations.add(DECLARATIONS).unwrap_or_else(|error| panic!("{error}"));
        let names = declarations.function_names();
        let signatures = names.map(|name| declarations.signature(name).unwrap().by_value()).collect();
        (declarations, signatures)
    })
});

static TARGET: AtomicUsize = AtomicUsize::new(0);
/// The buffers of one input.
static BLOCKS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// A callee's memory, in which AddressSanitizer stands in for the forbidden pages.
struct Heap;

impl space::Space for Heap {
    fn target(&self) -> Target {
        TARGETS[TARGET.load(Relaxed)]
    }

    fn map_before_guard(&self, len: usize) -> Result<(*mut u8, u64)> {
        ensure!(len <= 1 << 12, "there is no room");
        let (mut blocks, mut block) = (BLOCKS.lock().unwrap(), vec![0; len]);
        let end = block.as_mut_ptr_range().end;
        blocks.push(block);
        Ok((end, (blocks.len() as u64) << 16))
    }

    fn read(&self, address: u64, to: &mut [u8]) -> Result<()> {
        to.fill(address as u8);
        Ok(())
    }

    fn text(&self, address: u64, unit: usize) -> Result<Vec<u8>> {
        Ok(address.to_le_bytes()[..2 * unit].into())
    }
}

impl space::Symbols for Heap {
    fn address(&self, name: &str) -> Result<u64> {
        ensure!(name.starts_with('s'), "there is no such symbol");
        Ok(0x1000)
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    space::SPACE.get_or_init(|| Box::new(Heap));
    if let [target, function, words @ ..] = input {
        TARGET.store(usize::from(*target) % TARGETS.len(), Relaxed);
        let (declarations, signatures) = &DECLARED[TARGET.load(Relaxed)];
        call(declarations, &signatures[usize::from(*function) % signatures.len()], words);
        BLOCKS.lock().unwrap().clear();
    }
});

fn call(declarations: &Declarations, signature: &Signature, words: &[u8]) {
    let words: Vec<_> = words.split(|&byte| byte == 0).collect();
    match Arguments::new(signature, &words, &mut Initialiser::new(declarations.clone(), &Heap)) {
        Err(error) => assert!(!format!("{error:#}").is_empty()),
        Ok(Arguments { signature, pointers, outputs }) => {
            assert_eq!(pointers.len(), signature.parameters().len());
            let report = Report::new(&Buffer::new(signature.result(), 1).unwrap(), &outputs, 0).unwrap();
            assert_eq!(report.text().is_empty(), outputs.is_empty());
            serde_json::from_slice::<serde_json::Value>(&report.json()).unwrap();
        }
    }
}
