//! What the user wants to know of a solution, beside what is always told.

use std::collections::BTreeSet;

use crate::error::{Error, Result, invalid, quoted};
use crate::form::Formula;

#[derive(Default)]
pub struct Questions {
    pub probes: Vec<Vec<f64>>,
    pub named_probes: Vec<NamedProbe>,
    pub extremes: Vec<Extreme>,
    pub integrals: Vec<Integral>,
}

pub struct NamedProbe {
    pub name: String,
    pub at: Vec<f64>,
    pub of: Formula,
    /// If there are any, the point is sought only in these.
    pub region: Vec<String>,
}

/// Over the whole mesh, unless it has regions.
pub struct Extreme {
    pub name: String,
    pub of: Formula,
    pub region: Vec<String>,
}

/// Over the whole mesh, unless it has groups of one kind.
pub struct Integral {
    pub name: String,
    pub of: Formula,
    pub region: Vec<String>,
    pub boundary: Vec<String>,
}

impl Questions {
    pub(super) fn check_names(&self) -> Result<()> {
        let lists: [(_, Vec<_>); 3] = [
            ("integral", self.integrals.iter().map(|own| &own.name).collect()),
            ("probe", self.named_probes.iter().map(|own| &own.name).collect()),
            ("extreme", self.extremes.iter().map(|own| &own.name).collect()),
        ];
        for (list, names) in lists {
            let mut seen = BTreeSet::new();
            if let Some(k) = names.iter().position(|&name| !seen.insert(name)) {
                return Err(blamed(
                    list,
                    k,
                    names[k],
                    invalid!("two {list}s are named {}", quoted(names[k])),
                ));
            }
        }
        Ok(())
    }
}

/// For an entry of a list. Its name is a phrase in the message, and no part of the field's path.
pub(super) fn blamed(list: &str, number: usize, name: &str, error: Error) -> Error {
    error.in_field(&format!("the {list} {}", quoted(name))).in_field(&format!("{list}[{number}]"))
}

/// Gives each text of `of` to `work` as an expression, and an error in one its path in `of`.
pub(super) fn with_entries<T>(
    of: &Formula,
    work: impl FnOnce(&[String]) -> Result<T>,
) -> Result<T> {
    let (fields, texts): (Vec<_>, Vec<_>) =
        of.entries("of").into_iter().map(|(field, text)| (field, text.to_owned())).unzip();
    work(&texts).map_err(|error| {
        let is_at = |k: &usize| error.path() == [format!("expressions[{k}]")];
        match (0..fields.len()).find(is_at) {
            Some(k) => error.with_path([&fields[k]]),
            None => error,
        }
    })
}
