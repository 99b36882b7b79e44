//! The manual pages, which are made from the same definitions as `--help`.

use std::{io, iter};

use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

/// The file name and the content of the command's page, and of each subcommand's.
pub fn pages() -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut thunkit = crate::Command::command().disable_help_subcommand(true);
    thunkit.build();
    iter::once(&thunkit).chain(thunkit.get_subcommands()).map(page).collect()
}

/// clap_mangen's own synopsis leaves out the values of options, and it runs examples together as prose.
fn page(command: &clap::Command) -> io::Result<(String, Vec<u8>)> {
    // A page has no date, so that it is the same whenever it is written. Unquoted, the gap would close up.
    let man = Man::new(command.clone()).date("\"\"").source(concat!("thunkit ", env!("CARGO_PKG_VERSION")));
    let man = man.manual("User Commands");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    let usage = command.clone().render_usage().to_string();
    Roff::new()
        .control("SH", ["SYNOPSIS"])
        .text([roman(usage.trim_start_matches("Usage: "))])
        .to_writer(&mut page)?;
    man.render_options_section(&mut page)?;

    let mut roff = Roff::new();
    if let Some(text) = command.get_after_help() {
        closing_text(&mut roff, &text.to_string());
    }
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    } else {
        roff.control("SH", ["SEE ALSO"]).control("BR", ["thunkit", "(1)"]);
    }
    roff.to_writer(&mut page)?;
    Ok((man.get_filename(), page))
}

/// A paragraph under a heading such as `Examples:` is a section, whose lines are kept. Any other is prose.
fn closing_text(roff: &mut Roff, text: &str) {
    for (index, paragraph) in text.split("\n\n").enumerate() {
        if let Some((heading, lines)) = paragraph.split_once(":\n") {
            roff.control("SH", [heading.to_uppercase().as_str()]).control("nf", []);
            for line in lines.lines() {
                roff.text([roman(line.strip_prefix("  ").unwrap_or(line))]);
            }
            roff.control("fi", []);
        } else {
            if index == 0 {
                roff.control("SH", ["NOTES"])
            } else {
                roff.control("PP", [])
            };
            roff.text([roman(paragraph)]);
        }
    }
}
