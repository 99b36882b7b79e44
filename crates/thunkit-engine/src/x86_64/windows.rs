//! How frames and leaves meet Windows, after Microsoft's "x64 prolog and epilog" and "x64 exception handling".
//!
//! A frame saves `rsi` and `rdi`, so that it and its leaves can use the same registers as elsewhere. A leaf
//! in the library's text is described as a fragment of its frame. A generated leaf or a slot has no unwind
//! data, so it leaves `rsp` alone.

/// DWARF's unwind directives, where those are used.
#[doc(hidden)]
#[macro_export]
macro_rules! cfi {
    ($directives:literal) => {
        ""
    };
}

/// Windows' unwind directives, where those are used.
#[doc(hidden)]
#[macro_export]
macro_rules! seh {
    ($directives:literal) => {
        concat!($directives, "\n")
    };
}

/// Assembly that starts a frame. What precedes it has no frame.
#[doc(hidden)]
#[macro_export]
macro_rules! prologue {
    () => {
        ".seh_proc .Lthunkit_frame; push rsi; .seh_pushreg rsi; push rdi; .seh_pushreg rdi
        push rbp; .seh_pushreg rbp; mov rbp, rsp; .seh_setframe rbp, 0; .seh_endprologue;"
    };
}

/// Assembly that returns from a frame. What follows it is still inside the frame.
#[doc(hidden)]
#[macro_export]
macro_rules! epilogue {
    () => {
        $crate::epilogue!("ret;")
    };
    ($last:expr) => {
        concat!("lea rsp, [rbp]; pop rbp; pop rdi; pop rsi;", $last)
    };
}

/// Assembly after which there is no frame.
#[doc(hidden)]
#[macro_export]
macro_rules! end_frame {
    () => {
        ".seh_endproc;"
    };
}

/// Assembly that starts or ends a leaf. To an unwinder, a leaf is its frame.
#[doc(hidden)]
#[macro_export]
macro_rules! leaf {
    (start) => {
        ".p2align 6; .seh_proc .Lthunkit_leaf; .seh_pushreg rsi; .seh_pushreg rdi; .seh_pushreg rbp
        .seh_setframe rbp, 0; .seh_endprologue; endbr64"
    };
    (end) => {
        ".seh_endproc"
    };
}

/// The register of a C function's argument, the fifth argument, or the room that its caller must leave.
#[doc(hidden)]
#[macro_export]
macro_rules! native {
    (0) => {
        "rcx"
    };
    (2) => {
        "r8"
    };
    (4) => {
        "[rsp + 40]"
    };
    (shadow) => {
        "32"
    };
}

/// Assembly that moves a C function's first four arguments to `rdi`, `rsi`, `rdx` and `rcx`, or back.
#[doc(hidden)]
#[macro_export]
macro_rules! from_native {
    () => {
        "mov rdi, rcx; mov rsi, rdx; mov rdx, r8; mov rcx, r9;"
    };
    (back) => {
        "mov r9, rcx; mov r8, rdx; mov rdx, rsi; mov rcx, rdi;"
    };
}

/// Assembly that calls a C function with those four. A stage takes the middle two as one struct.
#[doc(hidden)]
#[macro_export]
macro_rules! call_rust {
    (stage $target:literal) => {
        concat!(
            "push rdx; push rsi; mov rdx, rsp; mov rcx, rdi; sub rsp, 32; call ",
            $target,
            "; add rsp, 48"
        )
    };
    ($target:literal) => {
        concat!($crate::from_native!(back), "sub rsp, 32; call ", $target, "; add rsp, 32")
    };
}

/// Expands a macro with the names of the argument registers, or gives the numbers of the vector ones.
#[doc(hidden)]
#[macro_export]
macro_rules! for_registers {
    (vectors) => {
        "0, 1, 2, 3, 4, 5"
    };
    (result_vectors) => {
        "0, 1, 2, 3"
    };
    ($each:ident) => {
        $each!(rcx rdx r8 r9)
    };
}
