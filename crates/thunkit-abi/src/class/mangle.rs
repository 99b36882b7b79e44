//! The names of classes in run-time type information.

use super::Abi;
use crate::types::{TypeError, ensure};

pub(super) fn mangle(abi: Abi, name: &str, is_struct: bool) -> Result<String, TypeError> {
    let parts: Vec<_> = name.split("::").collect();
    let is_identifier = |part: &&str| {
        part.starts_with(|it: char| !it.is_ascii_digit())
            && part.chars().all(|it| it.is_alphanumeric() || "_$".contains(it))
    };
    ensure!(
        parts.iter().all(is_identifier),
        "`{}` is not a name such as `Shape` or `gfx::Shape`; for a template, give the mangled name too",
        name.escape_debug()
    );
    Ok(if abi == Abi::Itanium { itanium(&parts) } else { microsoft(&parts, is_struct) })
}

fn itanium(parts: &[&str]) -> String {
    let (prefix, parts) = match parts {
        ["std", rest @ ..] if !rest.is_empty() => ("St", rest),
        _ => ("", parts),
    };
    let names: String = parts.iter().map(|part| format!("{}{part}", part.len())).collect();
    if parts.len() == 1 { format!("{prefix}{names}") } else { format!("N{prefix}{names}E") }
}

/// The innermost name comes first, and a digit stands for one of the first ten.
fn microsoft(parts: &[&str], is_struct: bool) -> String {
    let (mut text, mut seen) = (String::from(if is_struct { ".?AU" } else { ".?AV" }), Vec::new());
    for part in parts.iter().rev() {
        match seen.iter().take(10).position(|known| *known == part) {
            Some(index) => text += &index.to_string(),
            None => {
                text += &format!("{part}@");
                seen.push(part);
            }
        }
    }
    text + "@"
}
