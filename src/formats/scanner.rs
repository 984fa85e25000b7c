//! Reads words, lines and numbers from a file that may mix text with binary data.

use std::fmt::Display;
use std::str::FromStr;

use rayon::prelude::*;

use crate::error::{Error, Reason, Result, invalid, quoted};
use crate::mesh::parallel::{self, GRAIN};

#[derive(Clone)]
pub(super) struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
    last: usize,
    /// Starts a comment that runs to the end of its line.
    pub comment: Option<u8>,
    /// Places are given in bytes, since the file has no lines to speak of.
    pub is_binary: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, last: 0, comment: None, is_binary: false }
    }

    /// A complaint about the last thing that was read.
    pub fn error(&self, text: impl Display) -> Error {
        self.locate(invalid!("{text}"))
    }

    /// Adds the present place to a complaint that has none.
    pub fn locate(&self, error: Error) -> Error {
        if self.is_binary {
            let error = error.in_field(&format!("byte {}", self.last));
            return error.because(Reason::BadFile).with_fact("byte", self.last);
        }
        error.at_line(1 + memchr::memchr_iter(b'\n', &self.bytes[..self.last]).count())
    }

    pub fn unexpected(&self, expected: &str, found: &[u8]) -> Error {
        self.locate(unexpected(expected, found))
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    /// Where the last thing that was read starts.
    pub fn place(&self) -> usize {
        self.last
    }

    pub fn jump(&mut self, place: usize) {
        self.at = place.min(self.bytes.len());
        self.last = self.at;
    }

    fn advance(&mut self, length: usize) -> &'a [u8] {
        (self.last, self.at) = (self.at, self.at + length);
        &self.bytes[self.last..self.at]
    }

    /// Skips white space and comments, and tells whether anything follows.
    pub fn has_more(&mut self) -> bool {
        loop {
            self.at = self.bytes.len() - self.rest().trim_ascii_start().len();
            match self.rest().first() {
                first @ Some(_) if first == self.comment.as_ref() => self.line(),
                first => return first.is_some(),
            };
        }
    }

    /// The next word; empty at the end of the file.
    pub fn word(&mut self) -> &'a [u8] {
        self.has_more();
        let rest = self.rest();
        self.advance(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()))
    }

    /// The rest of the line without the white space around it.
    pub fn line(&mut self) -> &'a [u8] {
        let rest = self.rest();
        self.advance(memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)).trim_ascii()
    }

    /// Takes the next word if it is `keyword`, in either case.
    pub fn accept(&mut self, keyword: &str) -> bool {
        let mut ahead = self.clone();
        let found = ahead.word().eq_ignore_ascii_case(keyword.as_bytes());
        if found {
            *self = ahead;
        }
        found
    }

    pub fn expect(&mut self, keyword: &str) -> Result<()> {
        match self.word() {
            word if word.eq_ignore_ascii_case(keyword.as_bytes()) => Ok(()),
            word => Err(self.unexpected(keyword, word)),
        }
    }

    /// Reads a word, or up to the second of two quotation marks.
    pub fn name(&mut self) -> Result<String> {
        self.has_more();
        let Some(inside) = self.rest().strip_prefix(b"\"") else { return Ok(text(self.word())) };
        let length = memchr::memchr(b'"', inside);
        let name = text(self.advance(length.map_or(0, |length| length + 2)));
        length.map(|_| name).ok_or_else(|| self.error("the name's quotation mark is not closed"))
    }

    pub fn number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let word = self.word();
        parse(word, what).map_err(|error| self.locate(error))
    }

    /// `n_lines` lines that have `width` numbers each, read on all cores. Reads nothing and gives
    /// `None` if something else follows.
    pub fn table<T: FromStr + Copy + Default + Send + Sync>(
        &mut self,
        n_lines: usize,
        width: usize,
    ) -> Option<Vec<T>> {
        /// More than any usual number takes. This keeps the search for the lines short.
        const MOST_BYTES: usize = 32;
        let start = self.bytes.len() - self.rest().trim_ascii_start().len();
        let rest = &self.bytes[start..];
        let rest = &rest[..rest.len().min(n_lines.checked_mul(width)?.saturating_mul(MOST_BYTES))];
        let per_task = GRAIN.div_ceil(width);
        let mut line_ends = memchr::memchr_iter(b'\n', rest);
        let mut ends = vec![0];
        for first in (0..n_lines).step_by(per_task) {
            ends.push(line_ends.nth(per_task.min(n_lines - first) - 1)?);
        }
        let mut numbers = parallel::filled(
            T::default(),
            Some(n_lines * width).filter(|&count| count <= rest.len())?,
        );
        let read = |(numbers, ends): (&mut [T], &[usize])| {
            let mut words = str::from_utf8(&rest[ends[0]..ends[1]]).ok()?.split_ascii_whitespace();
            for number in numbers {
                *number = words.next()?.parse().ok()?;
            }
            words.next().is_none().then_some(())
        };
        numbers.par_chunks_mut(per_task * width).zip(ends.par_windows(2)).try_for_each(read)?;
        self.jump(start + ends[ends.len() - 1]);
        Some(numbers)
    }

    pub fn take(&mut self, length: usize, what: &str) -> Result<&'a [u8]> {
        if length > self.rest().len() {
            self.advance(0);
            return Err(self.error(format!("the file ends before {what}")));
        }
        Ok(self.advance(length))
    }

    /// Moves to where `marker` next starts.
    pub fn skip_to(&mut self, marker: &[u8]) -> Result<()> {
        let length = memchr::memmem::find(self.rest(), marker);
        let missing = || self.error(format!("no {} follows", quoted(&text(marker))));
        self.advance(length.ok_or_else(missing)?);
        Ok(())
    }
}

pub(super) fn parse<T: FromStr>(word: &[u8], what: &str) -> Result<T> {
    let number = str::from_utf8(word).ok().and_then(|word| word.parse().ok());
    number.ok_or_else(|| unexpected(what, word))
}

fn unexpected(expected: &str, found: &[u8]) -> Error {
    match found {
        [] => invalid!("expected {expected}, but nothing follows"),
        _ => invalid!("expected {expected}, found {}", quoted(&text(found))),
    }
}

/// A name or a keyword, without its quotation marks. What no name would need is cut off.
pub(super) fn text(bytes: &[u8]) -> String {
    const MAX_NAME: usize = 256;
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_NAME)]).trim_matches('"').to_owned()
}
