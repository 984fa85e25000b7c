//! The tokens file. A token is valid only while a good line of it says so.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use sha2::{Digest, Sha256};

use super::Grant;
use super::watched::Watched;
use crate::error::{Error, Result, invalid, require};
use crate::session::Identity;

const SHORTEST_TOKEN: usize = 16;

/// Tokens are kept and compared as hashes, so that timing gives none away.
type Hash = [u8; 32];

fn hash(token: &str) -> Hash {
    Sha256::digest(token).into()
}

pub struct Tokens {
    file: Watched,
    grants: RwLock<HashMap<Hash, Grant>>,
    /// When each identity that has no token lost its last.
    locked_out: RwLock<HashMap<Identity, Instant>>,
}

impl Tokens {
    pub fn new(path: &Path) -> Result<Self> {
        let (file, table) = Watched::open(&[path], |files| {
            let table = TokenTable::parse(&files[0]);
            table.faults.first().cloned().map_or(Ok(table), Err)
        })?;
        let tokens = Self { file, grants: RwLock::default(), locked_out: RwLock::default() };
        tokens.replace(table.names);
        Ok(tokens)
    }

    pub fn grant(&self, token: &str) -> Option<Grant> {
        self.grants.read().get(&hash(token)).cloned()
    }

    pub fn time_locked_out(&self, identity: &Identity) -> Option<Duration> {
        self.locked_out.read().get(identity).map(Instant::elapsed)
    }

    pub fn reload(&self) {
        let Some(table) = self.file.change(|files| Ok(TokenTable::parse(&files[0]))) else {
            return;
        };
        let TokenTable { names, faults } =
            table.unwrap_or_else(|error| TokenTable { names: HashMap::new(), faults: vec![error] });
        let n_tokens = names.len();
        self.replace(names);
        for error in faults {
            tracing::error!(%error, n_tokens, "only the good lines of the tokens file let callers in");
        }
    }

    fn replace(&self, names: HashMap<Hash, String>) {
        let mut grants = self.grants.write();
        let is_revoked = |hash: &Hash, grant: &mut Grant| {
            names.get(hash).is_none_or(|name| **name != *grant.identity.0)
        };
        let mut locked_out = self.locked_out.write();
        for (_, grant) in grants.extract_if(is_revoked) {
            grant.revoked.cancel();
            locked_out.insert(grant.identity, Instant::now());
        }
        for (hash, name) in names {
            locked_out.remove(&grants.entry(hash).or_insert_with(|| Grant::new(&name)).identity);
        }
    }
}

#[derive(Default)]
struct TokenTable {
    names: HashMap<Hash, String>,
    /// They name a line by its number, and never show what is on it.
    faults: Vec<Error>,
}

impl TokenTable {
    fn parse(file: &[u8]) -> Self {
        let text = String::from_utf8_lossy(file);
        let mut table = Self::default();
        let mut contested = Vec::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            match parse_line(line, number) {
                Ok(None) => (),
                Ok(Some((name, token))) => {
                    if table.names.entry(token).or_insert_with(|| name.into()) != name {
                        contested.push(token);
                        table
                            .faults
                            .push(invalid!("the token on line {number} is another identity's too"));
                    }
                }
                Err(error) => table.faults.push(error),
            }
        }
        contested.iter().for_each(|token| drop(table.names.remove(token)));
        if table.names.is_empty() {
            table.faults.push(invalid!("the file has no token"));
        }
        table
    }
}

fn parse_line(line: &str, number: usize) -> Result<Option<(&str, Hash)>> {
    let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
    let (name, token) = match words.collect::<Vec<_>>()[..] {
        [] => return Ok(None),
        [name, token] => (name, token),
        _ => return Err(invalid!("line {number} is not \"IDENTITY TOKEN\"")),
    };
    require!(!name.contains(char::REPLACEMENT_CHARACTER), "line {number} is not UTF-8 text");
    require!(
        token.len() >= SHORTEST_TOKEN && token.is_ascii(),
        "the token on line {number} must have at least {SHORTEST_TOKEN} characters, all ASCII"
    );
    Ok(Some((name, hash(token))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tokens_file_may_come_from_any_editor() {
        let clean = TokenTable::parse(b"ada 0123456789abcdef\nbo fedcba987654321#\n");
        let saved = TokenTable::parse(
            b"\xef\xbb\xbfada\t0123456789abcdef  \r\n\r\n# caf\xe9\r\n  bo  fedcba987654321# #new one",
        );
        assert_eq!((clean.names.len(), saved.faults.len()), (2, 0));
        assert_eq!(saved.names, clean.names);
    }

    #[test]
    fn a_bad_line_is_named_and_not_shown_and_lets_nobody_in() {
        for lines in [
            "\n0123456789abcdef",
            "\nada 01234",
            "\nada #0123456789abcdef",
            "\nada 0123456789abcdef more",
            "a 0123456789abcdef\nb 0123456789abcdef",
        ] {
            let table = TokenTable::parse(format!("{lines}\ngood fedcba9876543210").as_bytes());
            let text = table.faults[0].to_string();
            assert!(text.contains("line 2") && !text.contains("0123"), "{text}");
            assert_eq!(Vec::from_iter(table.names.into_values()), ["good"]);
        }
    }
}
