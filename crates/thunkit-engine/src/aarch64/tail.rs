//! The frame of a callback whose handler may name a tail call: a callback's frame, with a [`Tail`] above its room.

use super::frames::probe_down_to_x11;
use super::leaves::image;
use crate::layout::offset::{DATA, PLAN};
use crate::tail::{Tail, offset};
use crate::{callback_frames, epilogue};

pub(crate) const TAIL_BELOW_FRAME: usize = size_of::<Tail>().next_multiple_of(16);

callback_frames!(
    /// The frame for a [`crate::Closure`] whose handler gets a [`Tail`] as its last argument.
    tail_frame,
    extended: (
        TAIL_BELOW_FRAME as u32,
        "sub x11, x29, {tail}; str x10, [x11]; str xzr, [x11, {target}]
        ldr x10, [x29]; sub x10, x10, {tail}; cmp x12, x13; csel x10, x10, xzr, eq; str x10, [x11, {outer}]; mov x10, x11",
        "sub x0, x29, {tail}; ldr x10, [x0, {target}]; cbnz x10, 41f",
        concat!(
            "41: ldr x11, [x0, {landing}]; cbz x11, 42f\n",
            probe_down_to_x11!(),
            "\n42: bl {finish}; sub x12, x29, {tail}; add x11, x12, {image}\n",
            image!("ldp"),
            "\nldr x16, [x12, {target}]; ldr x12, [x12, {landing}]; cbz x12, 44f; blr x16; 43: b 2b",
            "\n44: mov sp, x29\n",
            epilogue!("br x16"),
        )
    ),
    // The return address is compared before it is signed.
    preamble: "ldr x9, [x17, {plan}]; ldr x10, [x17, {data}]; mov x12, x30; adr x13, 43f",
    miss: "",
    plan = const PLAN,
    data = const DATA,
    tail = const TAIL_BELOW_FRAME,
    target = const offset::TARGET,
    outer = const offset::OUTER,
    landing = const offset::LANDING,
    image = const offset::IMAGE,
    finish = sym Tail::finish,
);
