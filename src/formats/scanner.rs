//! Reads words, lines and numbers from a file that may mix text with binary data.

use std::fmt::Display;
use std::str::FromStr;

use rayon::prelude::*;

use crate::error::{Error, Reason, Result, invalid, quoted};
use crate::mesh::parallel;

/// About the least that a number takes in a long list, by which to guess how far one reaches.
const USUAL_BYTES: usize = 8;
const BYTES_PER_TASK: usize = 1 << 15;
const TASKS_AT_ONCE: usize = 256;

pub(super) trait ListedNumber: FromStr + Copy + Default + Send + Sync {}

impl ListedNumber for f64 {}
impl ListedNumber for u64 {}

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

    pub fn numbers<T: ListedNumber>(&mut self, count: usize, what: &str) -> Result<Vec<T>> {
        match self.plain_numbers(count) {
            Some(numbers) => Ok(numbers),
            None => (0..count).map(|_| self.number(what)).collect(),
        }
    }

    /// Reads `count` numbers on all cores, or nothing if anything else comes among them.
    pub fn plain_numbers<T: ListedNumber>(&mut self, count: usize) -> Option<Vec<T>> {
        let (mut lists, mut at, mut n_left) = (Vec::new(), self.at, count);
        while n_left > 0 {
            let pieces = pieces(&self.bytes[at..], n_left.saturating_mul(USUAL_BYTES));
            let parsed: Vec<_> = pieces.par_iter().map(|piece| leading_numbers(piece)).collect();
            pieces.first()?;
            for (piece, (mut numbers, is_whole)) in pieces.into_iter().zip(parsed) {
                if numbers.len() >= n_left {
                    let mut own = Scanner::new(piece);
                    (0..n_left).for_each(|_| _ = own.word());
                    (self.last, self.at) = (at + own.last, at + own.at);
                    numbers.truncate(n_left);
                    lists.push(numbers);
                    return Some(parallel::joined(&lists));
                }
                if !is_whole {
                    return None;
                }
                (at, n_left) = (at + piece.len(), n_left - numbers.len());
                lists.extend(Some(numbers).filter(|numbers| !numbers.is_empty()));
            }
        }
        Some(Vec::new())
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

/// About the first `length` bytes of a text, in pieces that break no word.
fn pieces(mut text: &[u8], mut length: usize) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while length > 0 && !text.is_empty() && pieces.len() < TASKS_AT_ONCE {
        let least = length.min(BYTES_PER_TASK).min(text.len());
        let end =
            least + text[least..].iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
        pieces.extend(text.split_off(..end));
        length = length.saturating_sub(end);
    }
    pieces
}

/// The numbers that a text begins with, and whether it has nothing else.
fn leading_numbers<T: ListedNumber>(text: &[u8]) -> (Vec<T>, bool) {
    let mut numbers = Vec::new();
    let add = |word| str::from_utf8(word).ok()?.parse().ok().map(|number| numbers.push(number));
    let is_whole = words(text).try_for_each(add).is_some();
    (numbers, is_whole)
}

pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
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

/// A name in a field of fixed width, which a NUL or spaces fill up.
pub(super) fn padded_text(field: &[u8]) -> String {
    text(field.split(|&byte| byte == 0).next().unwrap_or_default().trim_ascii())
}

/// A name or a keyword, without its quotation marks. What no name would need is cut off.
pub(super) fn text(bytes: &[u8]) -> String {
    const MAX_NAME: usize = 256;
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_NAME)]).trim_matches('"').to_owned()
}
