//! Lazy imports, hot reload and overlays.

mod imports;
mod overlays;
mod reload;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::support::example;

/// The bytes of a shared library.
fn build(code: &str, flags: &[&str]) -> Vec<u8> {
    let folder = crate::support::compile(code, &[&["-O1", "-shared", "-fPIC"], flags].concat());
    fs::read(folder.path().join("out")).unwrap()
}

fn folder() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

fn put(folder: &TempDir, name: &str, library: &[u8]) -> PathBuf {
    let path = folder.path().join(name);
    fs::write(&path, library).unwrap();
    path
}

/// How many files of a folder are mapped.
fn mapped(folder: &Path) -> usize {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let files = maps.lines().filter_map(|line| line.split_once(folder.to_str().unwrap()));
    files.map(|it| it.1).collect::<std::collections::BTreeSet<_>>().len()
}

/// C for hooks that keep `state`, whatever that is.
const HOOKS: &str = "
    #include <string.h>
    void thunkit_module_save(void (*write)(void *, const void *, size_t), void *sink) {
        write(sink, &state, sizeof state);
    }
    _Bool thunkit_module_restore(const void *saved, size_t size) {
        return size == sizeof state && memcpy(&state, saved, size);
    }";

#[test]
fn the_examples_print_versions_and_evictions() {
    assert_eq!(example("hot_reload"), "version 1\nversion 2\n");
    let output = example("overlays");
    let (changes, sizes): (Vec<_>, Vec<_>) =
        output.lines().filter_map(|line| line.split_once(".so: ")).unzip();
    assert_eq!(
        changes.join(", "),
        "Loaded libcheck, Loaded libparse, Evicted libparse, Loaded libemit, Evicted libcheck, Loaded libparse"
    );
    let megabytes = |size: &&str| size.strip_suffix(" KiB resident").unwrap().parse::<u32>().unwrap() / 1024;
    assert_eq!(sizes.iter().map(megabytes).collect::<Vec<_>>(), [1, 2, 1, 2, 1, 2]);
    assert!(output.ends_with("result 17\n"));
}
