//! A value as its user wrote it. Each entry of a list is read apart, so that a column in a message
//! counts in the user's own text.

use super::parser::stacked;
use super::{MAX_EXTENT, Scope, Tensor};
use crate::error::{Result, invalid, require};

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Text(String),
    /// The entries of a vector, or the rows of a matrix.
    List(Vec<Formula>),
}

impl Formula {
    /// An error's path is `field`, with the indices of the entry at fault.
    pub fn parse(&self, scope: &Scope, field: &str) -> Result<Tensor> {
        let items = match self {
            Self::Text(text) if text.trim().is_empty() => return scope.parse("0"),
            Self::Text(text) => return scope.parse(text).map_err(|error| error.in_field(field)),
            Self::List(items) => items,
        };
        require!(
            (1..=MAX_EXTENT).contains(&items.len()),
            "{field} has {} entries; a list has 1 to {MAX_EXTENT}",
            items.len()
        );
        let parse = |(k, item): (usize, &Self)| item.parse(scope, &format!("{field}[{k}]"));
        stacked(items.iter().enumerate().map(parse).collect::<Result<_>>()?)
            .map_err(|complaint| invalid!("{complaint}").in_field(field))
    }

    pub fn mentions(&self, name: &str) -> bool {
        match self {
            Self::Text(text) => super::mentions(text, name),
            Self::List(items) => items.iter().any(|item| item.mentions(name)),
        }
    }

    /// The whole as one expression.
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::List(items) => {
                format!("[{}]", items.iter().map(Self::text).collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// Each text, with `field` and its indices.
    pub fn entries(&self, field: &str) -> Vec<(String, &str)> {
        match self {
            Self::Text(text) => vec![(field.into(), text)],
            Self::List(items) => {
                let items = items.iter().enumerate();
                items.flat_map(|(k, item)| item.entries(&format!("{field}[{k}]"))).collect()
            }
        }
    }

    /// The entries, if all are plain numbers and make this shape. It is much quicker than `parse`.
    pub fn numbers(&self, shape: &[usize]) -> Option<Vec<f64>> {
        match (self, shape) {
            (Self::Text(text), []) => {
                text.parse().ok().filter(|number: &f64| number.is_finite()).map(|one| vec![one])
            }
            (Self::List(items), [length, rest @ ..]) if items.len() == *length => {
                let rows: Option<Vec<_>> = items.iter().map(|item| item.numbers(rest)).collect();
                Some(rows?.concat())
            }
            _ => None,
        }
    }
}
