//! Times the drop-in beside libffi and the floor: `cargo bench --bench drop_in`.

mod common;

use std::process::Command;

use common::support::{Run, drop_in, source, thunkit};
use common::timing::{NONE, summary};

fn main() {
    common::run(common::program("drop_in", &[]).arg(drop_in()).arg(common::libffi()), 2);
    if std::env::args().all(|argument| argument != "--no-python") {
        python_loops();
    }
}

/// Whole calls from Debian's Python, on its libffi and on ours.
fn python_loops() {
    const PYTHON: &str = "/usr/bin/python3";
    let script = source("benches/python_loops.py");
    let mut best = [vec![], vec![]];
    for _ in 0..5 {
        let mut ours = thunkit();
        ours.args(["run", "--", PYTHON]).envs(std::env::vars().filter(|it| it.0 == "THUNKIT_JIT"));
        for (best, mut command) in best.iter_mut().zip([Command::new(PYTHON), ours]) {
            for (index, line) in command.arg(&script).succeeds().lines().enumerate() {
                let (time, name) = line.split_once(' ').unwrap();
                best.resize(best.len().max(index + 1), (name.to_owned(), f64::MAX));
                best[index].1 = best[index].1.min(time.parse().unwrap());
            }
        }
    }
    println!("\n| Python loop | system libffi, ns | thunkit, ns | gain |\n|---|---|---|---|");
    for ((name, system), (_, ours)) in best[0].iter().zip(&best[1]) {
        println!("| {name} | {system:.0} | {ours:.0} | {:.2}× |", system / ours);
        let kind = if name.contains("callback") { "Callback" } else { "Call" };
        summary(kind, name, "command", [NONE, *ours, *system], "Debian's libffi");
    }
}
