//! A text file whose long lists are printed in parallel.

use std::fmt::{self, Write};

use rayon::prelude::*;

use super::write_failed;
use crate::error::Result;

const LINES_PER_TASK: usize = 1024;

#[derive(Default)]
pub(super) struct TextFile {
    parts: Vec<String>,
    tail: String,
}

impl TextFile {
    pub fn print(print: impl FnOnce(&mut Self) -> fmt::Result) -> Result<Vec<u8>> {
        let mut file = Self::default();
        print(&mut file).map_err(write_failed)?;
        file.parts.push(file.tail);
        Ok(file.parts.concat().into_bytes())
    }

    /// Prints each of `count` lines, and ends it.
    pub fn lines(
        &mut self,
        count: usize,
        line: impl Fn(&mut String, usize) -> fmt::Result + Sync,
    ) -> fmt::Result {
        let part = |first: usize| {
            let mut part = String::new();
            for index in first..count.min(first + LINES_PER_TASK) {
                line(&mut part, index)?;
                part.push('\n');
            }
            part.shrink_to_fit();
            Ok(part)
        };
        let parts = (0..count).into_par_iter().step_by(LINES_PER_TASK).map(part);
        self.parts.push(std::mem::take(&mut self.tail));
        self.parts.extend(parts.collect::<Result<Vec<_>, fmt::Error>>()?);
        Ok(())
    }
}

impl Write for TextFile {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.tail.write_str(text)
    }
}

/// Prints numbers with spaces between them. `Debug` gives a real the fewest digits that read back
/// as the same, and an exponent where `Display` would give hundreds of zeros.
pub(super) fn spaced(
    out: &mut impl Write,
    numbers: impl IntoIterator<Item: fmt::Debug>,
) -> fmt::Result {
    numbers.into_iter().enumerate().try_for_each(|(index, number)| match index {
        0 => write!(out, "{number:?}"),
        _ => write!(out, " {number:?}"),
    })
}
