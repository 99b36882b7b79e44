//! An archive in GNU's format, which starts with an index of its members' symbols.

use std::io::Write;

use anyhow::{Context, Result};

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_LEN: usize = 60;

#[derive(Default)]
pub struct Archive {
    members: Vec<u8>,
    count: usize,
    /// For each symbol, where its member is in `members`.
    starts: Vec<usize>,
    symbols: Vec<u8>,
}

/// It has no date and no owner, so the same library always gives the same archive.
fn append(out: &mut Vec<u8>, name: &str, content: &[u8]) -> Result<()> {
    writeln!(out, "{name:<16}0           0     0     644     {:<10}`", content.len())?;
    out.extend(content);
    out.resize(out.len().next_multiple_of(2), b'\n');
    Ok(())
}

impl Archive {
    pub fn add(&mut self, symbols: &[&[u8]], content: &[u8]) -> Result<()> {
        for symbol in symbols {
            self.starts.push(self.members.len());
            self.symbols.extend(*symbol);
            self.symbols.push(0);
        }
        self.count += 1;
        append(&mut self.members, &format!("{}.o/", self.count), content)
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.symbols.resize(self.symbols.len().next_multiple_of(2), 0);
        let first = MAGIC.len() + HEADER_LEN + 4 * (1 + self.starts.len()) + self.symbols.len();
        let mut index = Vec::new();
        for number in [self.starts.len()].into_iter().chain(self.starts.iter().map(|start| first + start)) {
            index.extend(u32::try_from(number).context("the archive would be over 4 GiB")?.to_be_bytes());
        }
        index.extend(self.symbols);
        let mut head = MAGIC.to_vec();
        append(&mut head, "/", &index)?;
        self.members.splice(..0, head);
        Ok(self.members)
    }
}
