//! Resolves the constraints that refer to other constrained entries.

use rayon::iter::Either;
use rayon::prelude::*;

use crate::backend::SparseRows;
use crate::error::{Error, Result, require};
use crate::mesh::parallel;

/// The weights that are read between two reports to the caller.
const WEIGHTS_PER_REPORT: usize = 1 << 14;

/// `g[to] += weight * g[from]`, by the indices of rows. In their order, links resolve every chain.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub to: u32,
    pub from: u32,
    pub weight: f64,
}

/// Sorts a row's entries by column and adds up those that share one.
pub(super) fn merged(mut entries: Vec<(u32, f64)>) -> Vec<(u32, f64)> {
    entries.sort_by_key(|entry| entry.0);
    entries.dedup_by(|later, first| {
        let is_same = later.0 == first.0;
        if is_same {
            first.1 += later.1;
        }
        is_same
    });
    entries.retain(|entry| entry.1 != 0.0);
    entries
}

/// Replaces each column that is itself a row. The rows of `open` ascend. Reads at most
/// `max_entries` weights, and tells `admit` now and then how many it is about to hold.
pub(super) fn resolve(
    open: SparseRows,
    max_entries: usize,
    mut admit: impl FnMut(usize) -> Result<()>,
) -> Result<(SparseRows, Vec<Link>)> {
    let require_allowed = |n_read: usize| {
        if n_read > max_entries {
            return Err(Error::TooLarge(format!(
                "constraints: resolving them takes more than the {max_entries} weights allowed"
            )));
        }
        Ok(())
    };
    // Most rows are in no chain, so only this search reads them all.
    let chained = chained_rows(&open);
    let in_chains: usize = chained.iter().map(|&index| open.entries(index).len()).sum();
    let mut n_stored = open.columns.len() - in_chains;
    let (mut n_read, mut n_reported) = (n_stored, n_stored);
    require_allowed(n_read)?;
    if chained.is_empty() {
        return Ok((open, Vec::new()));
    }

    let (mut closed, mut links) = (vec![Vec::new(); chained.len()], Vec::new());
    for place in dependency_order(&open, &chained)? {
        let (index, mut row) = (chained[place], Vec::new());
        for (column, weight) in open.entries(index) {
            let before = row.len();
            match open.rows.binary_search(&column) {
                Ok(from) => {
                    links.push(Link { to: index as u32, from: from as u32, weight });
                    let followed = closed_row(&open, &chained, &closed, from);
                    row.extend(followed.map(|(column, share)| (column, weight * share)));
                }
                Err(_) => row.push((column, weight)),
            }
            n_read += row.len() - before;
            require_allowed(n_read)?;
            if n_read - n_reported > WEIGHTS_PER_REPORT {
                admit(n_stored + row.len())?;
                n_reported = n_read;
            }
        }
        closed[place] = merged(row);
        n_stored += closed[place].len();
        require!(
            closed[place].iter().all(|entry| entry.1.is_finite()),
            "the weights of entry {} overflow when its chain is resolved",
            open.rows[index]
        );
    }
    let matrix = SparseRows::gather(open.rows.len(), |matrix, index| {
        matrix.push(open.rows[index], closed_row(&open, &chained, &closed, index));
    });
    Ok((matrix, links))
}

/// A row that is in no chain is closed as it stands. `closed` has those that are in `chained`.
fn closed_row(
    open: &SparseRows,
    chained: &[usize],
    closed: &[Vec<(u32, f64)>],
    index: usize,
) -> impl Iterator<Item = (u32, f64)> {
    match chained.binary_search(&index) {
        Ok(place) => Either::Left(closed[place].iter().copied()),
        Err(_) => Either::Right(open.entries(index)),
    }
}

/// The indices of the rows with a column that is itself a row, ascending.
fn chained_rows(open: &SparseRows) -> Vec<usize> {
    let mut are_rows = vec![0u64; open.rows.last().map_or(0, |&last| last as usize / 64 + 1)];
    open.rows.iter().for_each(|&row| are_rows[row as usize / 64] |= 1 << (row % 64));
    let is_row = |(column, _): (u32, f64)| {
        are_rows.get(column as usize / 64).is_some_and(|word| word >> (column % 64) & 1 == 1)
    };
    parallel::indices(open.rows.len()).filter(|&index| open.entries(index).any(is_row)).collect()
}

/// The places in `chained`, each after all those that its row refers to.
fn dependency_order(open: &SparseRows, chained: &[usize]) -> Result<Vec<usize>> {
    #[derive(Clone, PartialEq)]
    enum State {
        New,
        OnPath,
        Done,
    }
    let entries: Vec<_> = chained.iter().map(|&index| open.rows[index]).collect();
    let mut states = vec![State::New; chained.len()];
    let mut order = Vec::with_capacity(states.len());
    let mut path = Vec::new();
    for start in 0..states.len() {
        if states[start] == State::New {
            path.push((start, open.entries(chained[start])));
        }
        while let Some((place, columns)) = path.last_mut() {
            let place = *place;
            states[place] = State::OnPath;
            let followed = columns.filter_map(|(column, _)| entries.binary_search(&column).ok());
            let Some(next) = { followed }.find(|&next| states[next] != State::Done) else {
                states[place] = State::Done;
                order.push(place);
                path.pop();
                continue;
            };
            require!(
                states[next] == State::New,
                "entry {} depends on itself through entry {}; constraints may form chains, but no cycle",
                entries[next],
                entries[place]
            );
            path.push((next, open.entries(chained[next])));
        }
    }
    Ok(order)
}
