//! The decoder, against a helper whose memory is corrupt. A thread plays that helper on a lane of a real
//! session, and sends messages that are nearly right.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{ptr, slice, thread};

use fastrand::Rng;

use super::call::Trip;
use super::crossing::Crossing;
use super::mailbox::{Mailbox, SCRATCH, Side};
use super::wire::{self, Outgoing, Room};
use super::{Fate, Library};
use crate::{Error, Signature, Target};

const DECLARATION: &str = "
    struct inner { _Bool flag; long number; unsigned bits : 5; const char *name; long double real; };
    char *f([out] struct inner items[3], [out] char **text, [in, out] unsigned char bytes[16],
            int (*back)(const char *name, const struct inner items[n], int n, [out] char room[size], [in, out] long *size));";

static CALLBACKS: AtomicUsize = AtomicUsize::new(0);

/// Touches all that it was promised.
unsafe extern "C" fn back(
    name: *const c_char,
    items: *const u8,
    n: i32,
    room: *mut u8,
    size: *const std::ffi::c_long,
) -> i32 {
    let item = Signature::parse(DECLARATION).unwrap().parameters()[0].ty.pointee().unwrap().size() as usize;
    // SAFETY: that is what is under test.
    unsafe {
        if (name.addr() as isize).unsigned_abs() >= 4096 {
            std::hint::black_box(CStr::from_ptr(name).count_bytes());
        }
        if !items.is_null() {
            assert!(slice::from_raw_parts(items, n as usize * item).chunks(item).all(|item| item[0] <= 1));
        }
        if !room.is_null() {
            room.write_bytes(1, *size as usize);
        }
    }
    CALLBACKS.fetch_add(1, SeqCst) as i32
}

/// A word that is likely to be at an edge.
fn word(rng: &mut Rng) -> u64 {
    let (any, near_copies) = (rng.u64(..), 0x1000_0000 + SCRATCH as u64 + rng.u64(..256));
    rng.choice([0, 0, 1, 2, 3, any % 16, any % 64, u64::MAX, 1 << 31, 1 << 63, near_copies, any >> 17, any])
        .unwrap()
}

fn words(rng: &mut Rng, len: usize) -> Vec<u8> {
    std::iter::repeat_with(|| word(rng).to_le_bytes()).flatten().take(len).collect()
}

fn misbehave(mailbox: &Mailbox, rng: &mut Rng, sizes: [usize; 2], is_over: &AtomicBool) {
    while let Ok(request) = mailbox.receive(&mut Room::new(), None, || is_over.load(SeqCst)) {
        let (mut kind, mut body) = match (request.kind, request.split()) {
            (wire::READ, Some(([_, len], _))) => (wire::DONE, words(rng, len as usize)),
            (wire::WRITE, _) => (wire::DONE, (request.body.len() as u64 - 8).to_le_bytes().into()),
            _ if rng.bool() => (wire::CALLBACK, [vec![0; 8], words(rng, sizes[1])].concat()),
            _ => (wire::DONE, words(rng, sizes[0])),
        };
        // SAFETY: the scratch is longer.
        unsafe { mailbox.mapping.start().add(SCRATCH).copy_from(words(rng, 512).as_ptr(), 512) };
        match rng.u8(..60) {
            0 => kind = rng.u32(..20),
            1 => body.truncate(rng.usize(..=body.len())),
            2 => body.extend(words(rng, 8).into_iter().take(wire::MAX_BYTES - body.len())),
            3 => body = words(rng, body.len()),
            4 => (kind, body) = (wire::FAILED, words(rng, 40)),
            5 => {
                mailbox.post(kind, 0, rng.u32(..) as usize);
                continue;
            }
            6 => {
                mailbox.head()[0].store(rng.u32(..), SeqCst);
                return mailbox.interrupt();
            }
            _ => {}
        }
        mailbox.send(Outgoing { kind, errno: rng.i32(..), words: &[], bytes: &body });
    }
}

#[test]
fn nothing_that_a_helper_sends_harms_the_caller() {
    let (library, local) = (Library::open("c").unwrap(), Signature::parse(DECLARATION).unwrap());
    let item = local.parameters()[0].ty.pointee().unwrap().size() as usize;
    let linux: Vec<_> = Target::ALL.iter().filter(|it| it.triple().contains("linux")).collect();
    let (mut rng, mut counts) = (Rng::with_seed(1), [0; 3]);
    for _ in 0..400 {
        let crossing = Crossing::call(
            &local,
            &Signature::parse_for(**rng.choice(&linux).unwrap(), DECLARATION).unwrap(),
        )
        .unwrap();
        let super::layout::Way::Pointer(super::layout::Pointee::Function(callback)) =
            &crossing.rules[3].value.way
        else {
            panic!()
        };
        let (session, is_over) = (library.session(), AtomicBool::new(false));
        let lane = session.new_lane("a test", Side::Caller).unwrap();
        lane.address.get_or_init(|| 0x1000_0000);
        // The real helper makes the proxy, so its plan must be for this machine.
        let own = Crossing::call(&local, &local).unwrap();
        let super::layout::Way::Pointer(super::layout::Pointee::Function(own)) = &own.rules[3].value.way
        else {
            panic!()
        };
        session.proxy(own, back as *const () as usize).unwrap();
        session.proxies.cross_as(0, callback);
        let mailbox = Mailbox::new(&session.shared.file, lane.mailbox.mapping.offset, Side::Helper).unwrap();
        let (mut forked, sizes) = (rng.fork(), [crossing.result.sizes[1], callback.len]);
        thread::scope(|scope| {
            scope.spawn(|| misbehave(&mailbox, &mut forked, sizes, &is_over));
            while session.is_alive() {
                // The result, then the three buffers, each of which is followed by 8 bytes that must stay.
                let lens = [size_of::<usize>(), 3 * item, size_of::<usize>(), 16];
                let mut memory = lens.map(|len| vec![0x55_u8; len + 8]);
                let [result, values @ ..] = memory.each_mut().map(|it| it.as_mut_ptr());
                let values = [values[0], values[1], values[2], ptr::null_mut()];
                let arguments = values.each_ref().map(|it| ptr::from_ref(it).cast::<c_void>());
                // SAFETY: the buffers have their declared sizes.
                let outcome = unsafe {
                    Trip::new(&session, &lane, &crossing).call(0, 0, result, &arguments, &mut |_| None)
                };
                for (bytes, len) in memory.iter().zip(lens) {
                    assert!(bytes[if outcome.is_ok() { len } else { 0 }..].iter().all(|&byte| byte == 0x55));
                }
                counts[match outcome {
                    Ok(_) if memory[1][0] <= 1 => 0,
                    Ok(_) => panic!("a _Bool is {}", memory[1][0]),
                    Err(Error::Helper(error)) if error.fate == Fate::Broken => 1,
                    Err(_) => 2,
                }] += 1;
            }
            is_over.store(true, SeqCst);
            mailbox.interrupt();
        });
        library.restart().unwrap();
    }
    let callbacks = CALLBACKS.load(SeqCst);
    assert!(counts[0] > 50 && counts[1] == 400 && counts[2] > 5 && callbacks > 30, "{counts:?}, {callbacks}");
}
