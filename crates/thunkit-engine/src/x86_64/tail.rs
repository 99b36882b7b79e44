//! The frame of a callback whose handler may name a tail call: a callback's frame, with a [`Tail`] above its room.

use super::frames::{jump, probe_down_to_r11};
use super::geometry::{IMAGE_VECTORS, STACK_ARGUMENTS};
use crate::layout::offset::{DATA, PLAN};
use crate::tail::{Tail, offset};
use crate::x86::vectors::{each, load_vectors};
use crate::{call_rust, callback_frames, for_registers};

/// It lies below the most that a callback's frame saves.
pub(crate) const TAIL_BELOW_FRAME: usize = 208 + size_of::<Tail>().next_multiple_of(16);

callback_frames!(
    /// The frame for a [`crate::Closure`] whose handler gets a [`Tail`] as its last argument.
    tail_frame,
    extended: (
        TAIL_BELOW_FRAME as u32,
        "mov [rbp - {tail}], r10; mov qword ptr [rbp - {tail} + {target}], 0
        mov qword ptr [rbp - {tail} + {outer}], 0; lea r10, [rip + 43f]; cmp r10, [rbp + {stack} - 8]; jne 40f
        mov r10, [rbp]; sub r10, {tail}; mov [rbp - {tail} + {outer}], r10
        40: lea r10, [rbp - {tail}]",
        "cmp qword ptr [rbp - {tail} + {target}], 0; jne 41f",
        [
            (
                concat!(
                    "41: mov r11, [rbp - {tail} + {landing}]; test r11, r11; jz 42f;",
                    probe_down_to_r11!(),
                    "42: lea rdi, [rbp - {tail}];",
                    call_rust!("{finish}"),
                    "; lea r11, [rbp - {tail} + {image}]; mov eax, [rbp - {tail} + {width}];",
                    load_vectors!("r11", for_registers!(vectors)),
                    "mov rax, [r11]; mov rcx, [r11 + 8]; mov rdx, [r11 + 16]",
                    "; mov rsi, [r11 + 48]; mov rdi, [r11 + 56]; mov r8, [r11 + 64]; mov r9, [r11 + 72]",
                    "; mov r11, [rbp - {tail} + {target}]; cmp qword ptr [rbp - {tail} + {landing}], 0; jne 44f"
                ),
                jump!(r11)
            ),
            ("44: call r11; 43: nop", "ret;")
        ]
    ),
    preamble: "mov rax, [r11 + {plan}]; mov r10, [r11 + {data}]",
    miss: "",
    plan = const PLAN,
    data = const DATA,
    tail = const TAIL_BELOW_FRAME,
    stack = const STACK_ARGUMENTS,
    target = const offset::TARGET,
    outer = const offset::OUTER,
    landing = const offset::LANDING,
    width = const offset::VECTOR_WIDTH,
    image = const offset::IMAGE,
    vectors = const IMAGE_VECTORS,
    finish = sym Tail::finish,
);
