//! The repeated fields of messages.

use crate::error::{Error, Result};

/// Converts the entries of a repeated field, and names the one at fault.
pub fn each<Theirs, Ours>(
    field: &str,
    entries: Vec<Theirs>,
    convert: impl Fn(Theirs) -> Result<Ours>,
) -> Result<Vec<Ours>> {
    let convert = |(k, entry)| {
        convert(entry).map_err(|error: Error| error.in_field(&format!("{field}[{k}]")))
    };
    entries.into_iter().enumerate().map(convert).collect()
}
