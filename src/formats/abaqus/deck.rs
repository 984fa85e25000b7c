//! The syntax of an input deck: keyword lines, each followed by lines of data.

use std::fmt;

use crate::error::{Result, invalid};
use crate::formats::scanner::{Scanner, text};

/// A keyword line. Abaqus ignores the case of keywords, and the spaces in them.
pub(super) struct Keyword<'a> {
    pub name: String,
    line: &'a [u8],
}

impl Keyword<'_> {
    /// A parameter's value; empty for one that has none.
    pub fn get(&self, key: &str) -> Option<String> {
        fields(self.line).skip(1).find_map(|field| {
            let mut parts = field.splitn(2, |&byte| byte == b'=');
            let is_it = plain(parts.next()?) == key;
            is_it.then(|| text(parts.next().unwrap_or_default().trim_ascii()))
        })
    }

    pub fn require(&self, key: &str) -> Result<String> {
        let value = self.get(key).filter(|value| !value.is_empty());
        value.ok_or_else(|| invalid!("{self} needs the parameter {key}"))
    }
}

impl fmt::Display for Keyword<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = text(fields(self.line).next().unwrap_or_default());
        write!(out, "*{}", name.to_ascii_uppercase().escape_debug())
    }
}

fn plain(word: &[u8]) -> String {
    text(word).split_whitespace().collect::<String>().to_ascii_uppercase()
}

/// The parts of a line between commas, but for the empty one after a final comma.
pub(super) fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut is_quoted = false;
    let separates = move |&byte: &u8| {
        is_quoted ^= byte == b'"';
        byte == b',' && !is_quoted
    };
    line.strip_suffix(b",").unwrap_or(line).split(separates).map(<[u8]>::trim_ascii)
}

#[derive(Clone)]
pub(super) struct Deck<'a> {
    pub scanner: Scanner<'a>,
}

impl<'a> Deck<'a> {
    /// The first byte of the next line that is no comment.
    fn peek(&mut self) -> Option<u8> {
        while self.scanner.has_more() && self.scanner.rest().starts_with(b"**") {
            self.scanner.line();
        }
        self.scanner.rest().first().copied()
    }

    pub fn has_data(&mut self) -> bool {
        self.peek().is_some_and(|first| first != b'*')
    }

    /// The next line, if it is data.
    pub fn data(&mut self) -> Option<&'a [u8]> {
        self.has_data().then(|| self.scanner.line())
    }

    /// Skips the data that is left, and reads the next keyword.
    pub fn keyword(&mut self) -> Option<Keyword<'a>> {
        while self.data().is_some() {}
        self.peek()?;
        let rest = self.scanner.rest();
        // A comma continues the line, though some writers put one before plain data.
        while self.scanner.line().ends_with(b",") && self.scanner.clone().line().contains(&b'=') {
            if self.scanner.rest().starts_with(b"*") {
                break;
            }
        }
        let line = rest[1..rest.len() - self.scanner.rest().len()].trim_ascii();
        Some(Keyword { name: plain(fields(line).next().unwrap_or_default()), line })
    }
}
