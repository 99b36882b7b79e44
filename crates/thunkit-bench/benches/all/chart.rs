//! Draws the rows that have a peer, as each contestant's time over thunkit's, on a logarithmic axis.

use std::fmt::Write;

use crate::Row;

const LABELS: f64 = 370.0;
const WIDTH: f64 = 900.0;
const LINE: usize = 15;
const TOP: usize = 62;
const TICKS: [f64; 10] = [0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0];

/// Each has a name, and the shape of its mark around the origin.
const SERIES: [(&str, &str); 3] = [
    ("the floor", r##"<rect x="-1.5" y="-5" width="3" height="10" fill="#555"/>"##),
    ("THUNKIT_JIT=off", r##"<circle r="3.5" fill="#fff" stroke="#0072b2" stroke-width="1.5"/>"##),
    ("the fastest peer", r##"<circle r="4" fill="#d55e00"/>"##),
];

/// A ratio past either end is drawn at that end.
fn x(ratio: f64) -> f64 {
    let (least, most) = (TICKS[0], TICKS[TICKS.len() - 1]);
    LABELS + 15.0 + (ratio.clamp(least, most) / least).log(most / least) * (WIDTH - LABELS - 45.0)
}

fn mark(svg: &mut String, shape: &str, x: f64, y: usize) {
    writeln!(svg, r#"<g transform="translate({x:.0} {y})">{shape}</g>"#).unwrap();
}

fn text(svg: &mut String, words: &str, anchor: &str, x: f64, y: usize) {
    let words = words.replace('`', "").replace('&', "&amp;").replace('<', "&lt;");
    writeln!(svg, r#"<text x="{x:.0}" y="{}" text-anchor="{anchor}">{words}</text>"#, y + 4).unwrap();
}

pub fn draw(rows: &[Row]) -> String {
    let rows: Vec<_> = rows.iter().filter(|row| !row.theirs.is_nan()).collect();
    let bottom = TOP + LINE * rows.len();
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom}" font-family="sans-serif" font-size="11">
<rect width="100%" height="100%" fill="#fff"/>
"##
    );
    text(&mut svg, "Time over thunkit's: to the right of 1× is slower", "end", LABELS, 14);
    for (index, (name, shape)) in SERIES.iter().enumerate() {
        let left = LABELS + 40.0 + 150.0 * index as f64;
        mark(&mut svg, shape, left, 14);
        text(&mut svg, name, "start", left + 10.0, 14);
    }
    for tick in TICKS {
        let colour = if tick == 1.0 { "#0072b2" } else { "#ddd" };
        writeln!(svg, r#"<path d="M{:.0} {} V{bottom}" stroke="{colour}"/>"#, x(tick), TOP - 10).unwrap();
        text(&mut svg, &format!("{tick}×"), "middle", x(tick), TOP - 22);
    }
    for (row, y) in rows.iter().zip((TOP..).step_by(LINE)) {
        text(&mut svg, &format!("{}: {} ({})", row.kind, row.work, row.face), "end", LABELS, y);
        writeln!(
            svg,
            r##"<path d="M{:.0} {y} H{:.0}" stroke="#f0c0a0"/>"##,
            x(1.0),
            x(row.theirs / row.ours)
        )
        .unwrap();
        for (time, (_, shape)) in [row.floor, row.without_jit, row.theirs].into_iter().zip(SERIES) {
            if !time.is_nan() {
                mark(&mut svg, shape, x(time / row.ours), y);
            }
        }
    }
    svg + "</svg>\n"
}
