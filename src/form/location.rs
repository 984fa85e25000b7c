//! Where in the user's own text an expression is at fault.

use crate::error::{Error, Reason, invalid, quoted};

/// White space that a client puts around each text that it joins into a list.
const ENTRY_MARK: char = '\x0c';

pub(super) fn located(text: &str, offset: usize, complaint: &str) -> Error {
    let (before, rest) = text.split_at(offset);
    // The client's brackets and the user's texts take turns.
    let pieces: Vec<_> = before.split(ENTRY_MARK).collect();
    let (column, entry, rest) = match pieces[..] {
        [.., own] if pieces.len().is_multiple_of(2) => {
            (own.chars().count(), entry(&pieces), rest.split(ENTRY_MARK).next().unwrap_or(rest))
        }
        [.., own, ""] => (own.chars().count(), entry(&pieces), ""),
        _ => (pieces.concat().chars().count(), String::new(), rest),
    };
    let column = column + 1;
    let place =
        if rest.is_empty() { "the end".to_owned() } else { quoted(&rest.replace(ENTRY_MARK, "")) };
    invalid!("at column {column}{entry}, {place}: {complaint}")
        .because(Reason::BadExpression)
        .with_fact("column", column)
}

/// Names the entry that the brackets and commas among `pieces` lead to.
fn entry(pieces: &[&str]) -> String {
    let mut indices = Vec::new();
    for sign in pieces.iter().step_by(2).flat_map(|piece| piece.chars()) {
        match (sign, indices.last_mut()) {
            ('[', _) => indices.push(0),
            (']', _) => drop(indices.pop()),
            (',', Some(index)) => *index += 1,
            _ => (),
        }
    }
    if indices.is_empty() {
        return String::new();
    }
    format!(" of entry {}", indices.iter().map(|index| format!("[{index}]")).collect::<String>())
}
