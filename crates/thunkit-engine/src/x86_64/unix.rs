//! How frames and leaves meet System V and DWARF.

/// DWARF's unwind directives, where those are used.
#[doc(hidden)]
#[macro_export]
macro_rules! cfi {
    ($directives:literal) => {
        concat!($directives, "\n")
    };
}

/// Windows' unwind directives, where those are used.
#[doc(hidden)]
#[macro_export]
macro_rules! seh {
    ($directives:literal) => {
        ""
    };
}

/// Assembly that starts a frame. What precedes it has no frame.
#[doc(hidden)]
#[macro_export]
macro_rules! prologue {
    () => {
        ".cfi_remember_state; push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16
        mov rbp, rsp; .cfi_def_cfa_register rbp;"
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
        concat!(
            ".cfi_remember_state; leave; .cfi_def_cfa rsp, 8; .cfi_restore rbp;",
            $last,
            ".cfi_restore_state;"
        )
    };
}

/// Assembly after which there is no frame.
#[doc(hidden)]
#[macro_export]
macro_rules! end_frame {
    () => {
        ".cfi_restore_state;"
    };
}

/// Assembly that starts or ends a leaf. To an unwinder, a leaf is its frame.
#[doc(hidden)]
#[macro_export]
macro_rules! leaf {
    (start) => {
        ".p2align 6; .cfi_startproc; .cfi_def_cfa rbp, 16; .cfi_offset rbp, -16; endbr64"
    };
    (end) => {
        ".cfi_endproc"
    };
}

/// The register of a C function's argument, the fifth argument, or the room that its caller must leave.
#[doc(hidden)]
#[macro_export]
macro_rules! native {
    (0) => {
        "rdi"
    };
    (2) => {
        "rdx"
    };
    (4) => {
        "r8"
    };
    (shadow) => {
        "0"
    };
}

/// Assembly that moves a C function's first four arguments to `rdi`, `rsi`, `rdx` and `rcx`, or back.
#[doc(hidden)]
#[macro_export]
macro_rules! from_native {
    ($(back)?) => {
        ""
    };
}

/// Assembly that calls a C function with those four. A stage takes the middle two as one struct.
#[doc(hidden)]
#[macro_export]
macro_rules! call_rust {
    ($(stage)? $target:literal) => {
        concat!("call ", $target)
    };
}

/// Expands a macro with the names of the argument registers, or gives the numbers of the vector ones.
#[doc(hidden)]
#[macro_export]
macro_rules! for_registers {
    (vectors) => {
        "0, 1, 2, 3, 4, 5, 6, 7"
    };
    (result_vectors) => {
        "0, 1"
    };
    ($each:ident) => {
        $each!(rdi rsi rdx rcx r8 r9)
    };
}
