//! Splits an expression into numbers, names and signs.

use winnow::ascii::float;
use winnow::combinator::{alt, peek, preceded};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_while};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Number(f64),
    Name(&'a str),
    Sign(&'a str),
    End,
}

/// The tokens with their byte offsets, or the offset of something that is no token.
pub fn tokenize(text: &str) -> Result<Vec<(usize, Token<'_>)>, usize> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        tokens.push((offset, token(&mut rest).map_err(|_| offset)?));
        rest = rest.trim_start();
    }
    tokens.push((text.len(), Token::End));
    Ok(tokens)
}

/// Whether a name stands anywhere in an expression.
pub fn mentions(text: &str, name: &str) -> bool {
    text.contains(name)
        && tokenize(text).is_ok_and(|all| all.iter().any(|(_, token)| *token == Token::Name(name)))
}

fn token<'a>(rest: &mut &'a str) -> Result<Token<'a>, EmptyError> {
    alt((
        preceded(peek(one_of(('0'..='9', '.'))), float).map(Token::Number),
        take_while(1.., ('a'..='z', 'A'..='Z', '0'..='9', '_')).map(Token::Name),
        "**".value(Token::Sign("^")),
        alt(("<=", ">=", one_of(|c| "+-*/^()[],;=<>".contains(c)).take())).map(Token::Sign),
    ))
    .parse_next(rest)
}
