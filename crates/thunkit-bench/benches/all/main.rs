//! Runs every benchmark, hot and with `THUNKIT_JIT=off`, and prints one table: `cargo bench --bench all`.
//!
//! With `-- --write` it also puts the table, the targets and the chart in the manual.

mod chart;

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

const BENCHES: [&str; 15] = [
    "calls",
    "handlers",
    "declarations",
    "drop_in",
    "sizes",
    "typed_closures",
    "closures",
    "adapters",
    "tail_calls",
    "lazy",
    "delayed",
    "objects",
    "reload",
    "link",
    "remote",
];

const KINDS: [&str; 10] = [
    "Call",
    "Callback",
    "Closure",
    "Adapter",
    "Tail call",
    "Delayed value",
    "C++ object",
    "Link",
    "Remote",
    "Declaration",
];

/// Nanoseconds, which are NaN where there is no floor or no peer.
struct Row {
    kind: String,
    work: String,
    face: String,
    floor: f64,
    ours: f64,
    without_jit: f64,
    theirs: f64,
    peer: String,
}

/// Gives a benchmark's rows, and what it printed.
fn run(bench: &str, tier: &str) -> (Vec<Row>, String) {
    eprintln!("{bench}, with THUNKIT_JIT={tier}");
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("summary.tsv");
    fs::write(&file, "").unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["bench", "--quiet", "--workspace", "--features", "peers", "--bench", bench]);
    let output = cargo
        .env("THUNKIT_BENCH_SUMMARY", &file)
        .env("THUNKIT_JIT", tier)
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "{bench} failed");
    let row = |line: &str| {
        let [kind, work, face, floor, ours, theirs, peer] =
            line.split('\t').map(String::from).collect::<Vec<_>>().try_into().unwrap();
        let [floor, ours, theirs] = [floor, ours, theirs].map(|time| time.parse().unwrap());
        Row { kind, work, face, floor, ours, without_jit: f64::NAN, theirs, peer }
    };
    (fs::read_to_string(file).unwrap().lines().map(row).collect(), String::from_utf8(output.stdout).unwrap())
}

fn time(nanoseconds: f64) -> String {
    let (number, unit) = match nanoseconds {
        ..1e3 => (nanoseconds, ""),
        ..1e6 => (nanoseconds / 1e3, " µs"),
        1e6.. => (nanoseconds / 1e6, " ms"),
        _ => return String::new(),
    };
    format!("{number:.0$}{unit}", usize::from(number < 100.0))
}

fn table(rows: &[Row]) -> String {
    let mut text = String::from(
        "| Work, ns | Face | Floor | thunkit | JIT off | Fastest peer | Its time | Lead |\n|---|---|--:|--:|--:|---|--:|--:|\n",
    );
    for group in rows.chunk_by(|a, b| a.kind == b.kind) {
        writeln!(text, "| **{}** | | | | | | | |", group[0].kind).unwrap();
        for row in group {
            let [floor, ours, off, theirs] = [row.floor, row.ours, row.without_jit, row.theirs].map(time);
            let lead = if row.theirs.is_nan() {
                String::new()
            } else {
                format!("{:.1$}×", row.theirs / row.ours, if row.theirs < row.ours { 2 } else { 1 })
            };
            writeln!(
                text,
                "| {} | {} | {floor} | {ours} | {off} | {} | {theirs} | {lead} |",
                row.work, row.face, row.peer
            )
            .unwrap();
        }
    }
    text
}

/// Replaces what stands between a page's two marks of this name.
fn fill(page: &mut String, name: &str, text: &str) {
    let mark = format!("<!-- {name} -->\n");
    let inside = page.find(&mark).unwrap() + mark.len()..page.rfind(&mark).unwrap();
    page.replace_range(inside, &format!("\n{text}\n"));
}

fn main() {
    let (mut rows, mut targets) =
        (Vec::new(), String::from("| Work | Measured | Target | |\n|---|---|---|---|\n"));
    for bench in BENCHES {
        let (hot, printed) = run(bench, "auto");
        let is_target = |line: &&str| {
            ["| met |", "| missed |", "| below the floor", "| linear |"].iter().any(|end| line.contains(end))
        };
        targets.extend(printed.lines().filter(is_target).flat_map(|line| [line, "\n"]));
        rows.extend(
            hot.into_iter().zip(run(bench, "off").0).map(|(hot, off)| Row { without_jit: off.ours, ..hot }),
        );
    }
    let first_of = |row: &Row| rows.iter().position(|it| (&it.kind, &it.work) == (&row.kind, &row.work));
    let keys: Vec<_> = rows
        .iter()
        .map(|row| (KINDS.iter().position(|kind| *kind == row.kind).unwrap(), first_of(row)))
        .collect();
    let mut keyed: Vec<_> = keys.into_iter().zip(rows).collect();
    keyed.sort_by_key(|(key, _)| *key);
    let rows: Vec<_> = keyed.into_iter().map(|(_, row)| row).collect();
    println!("{}\n{targets}", table(&rows));

    if std::env::args().any(|argument| argument == "--write") {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/performance.md");
        let mut page = fs::read_to_string(&path).unwrap();
        fill(&mut page, "table", &table(&rows));
        fill(&mut page, "targets", &targets);
        fs::write(&path, page).unwrap();
        fs::write(path.with_extension("svg"), chart::draw(&rows)).unwrap();
    }
}
