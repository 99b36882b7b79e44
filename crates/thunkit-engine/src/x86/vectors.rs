//! Assembly that moves vector registers of any width to and from an image.

/// Assembly that runs `$line` for each `\n` in `$numbers`.
macro_rules! each {
    ($numbers:expr, $($line:literal),*) => {
        concat!(".irp n, ", $numbers, "\n", $($line,)* "\n.endr\n")
    };
}

pub(crate) use each;

/// Assembly that saves vector registers to the image at `$base + {vectors}`. `eax` is their width.
macro_rules! save_vectors {
    ($base:literal, $numbers:expr) => {
        concat!(
            "test eax, eax; jz 24f; cmp eax, 32; ja 23f; je 22f\n",
            each!($numbers, "movups [", $base, " + {vectors} + 16 * \\n], xmm\\n"),
            "jmp 24f; 22:\n",
            each!($numbers, "vmovups [", $base, " + {vectors} + 64 * \\n], ymm\\n"),
            "vzeroupper; jmp 24f; 23:\n",
            each!($numbers, "vmovups [", $base, " + {vectors} + 64 * \\n], zmm\\n"),
            "vzeroupper; 24:",
        )
    };
}

/// The reverse. No load is wider than it must be: it would wait for narrower stores to reach the cache.
macro_rules! load_vectors {
    ($base:literal, $numbers:expr) => {
        concat!(
            "test eax, eax; jz 24f; cmp eax, 8; jbe 21f; cmp eax, 32; ja 23f; je 22f\n",
            each!($numbers, "movups xmm\\n, [", $base, " + {vectors} + 16 * \\n]"),
            "jmp 24f; 22:\n",
            each!($numbers, "vmovups ymm\\n, [", $base, " + {vectors} + 64 * \\n]"),
            "jmp 24f; 23:\n",
            each!($numbers, "vmovups zmm\\n, [", $base, " + {vectors} + 64 * \\n]"),
            "jmp 24f; 21:\n",
            each!($numbers, "movq xmm\\n, qword ptr [", $base, " + {vectors} + 16 * \\n]"),
            "24:",
        )
    };
}

pub(crate) use {load_vectors, save_vectors};
