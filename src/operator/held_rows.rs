//! Other values for what a set-up holds: at another time, in a load case, or on the way to a load.

use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use super::Setup;
use super::on_mesh::reserve_to_evaluate;
use crate::backend::Buffer;
use crate::element::Point;
use crate::error::{Result, invalid};
use crate::space::dirichlet::{self, CompiledDirichlet};
use crate::space::{DeviceConstraints, Dirichlet};

/// Adds `factor` times a condition's value to a row.
struct HeldTerm {
    row: u32,
    condition: u32,
    slot: usize,
    position: Point,
    factor: f64,
}

/// Dropping it gives the set-up its own values back.
pub struct HeldRows {
    setup: Arc<Setup>,
    conditions: Vec<CompiledDirichlet>,
    terms: Vec<HeldTerm>,
    /// For each given row. Zero in those that have terms.
    others: Vec<f64>,
    own: Option<Arc<Buffer>>,
}

impl HeldRows {
    /// The set-up's own conditions, and then `changes` to entries that those hold.
    pub fn new(setup: &Arc<Setup>, changes: Vec<Dirichlet>) -> Result<Self> {
        let lacking = || invalid!("the set-up holds nothing by dirichlet conditions");
        let origin = setup.origin.as_ref().ok_or_else(lacking)?;
        let mut others = origin.inhomogeneities.lock().clone().ok_or_else(lacking)?;
        let (mut conditions, n_own) = (origin.conditions.clone(), origin.conditions.len());
        for (k, given) in changes.into_iter().enumerate() {
            let compiled = CompiledDirichlet::new(given, &origin.mesh, setup.layout.components);
            conditions.push(compiled.map_err(|error| error.in_field(&format!("dirichlet[{k}]")))?);
        }
        let _host = reserve_to_evaluate(&setup.queue, &conditions, &setup.elements)?;
        let (maps, mut terms) = (setup.maps()?, Vec::new());
        // Their rows come first.
        let hanging: HashSet<_> = setup
            .constraints
            .host
            .given_entries()
            .take(origin.n_hanging * setup.layout.components)
            .collect();
        for held in dirichlet::evaluate(
            &conditions,
            &maps,
            setup.numbering(),
            &setup.elements,
            setup.layout,
        )? {
            let dirichlet::Held { condition, slot, at, .. } = held;
            match origin.supports.binary_search_by_key(&held.entry, |support| support.entry) {
                Ok(k) => {
                    let row = origin.supports[k].row;
                    terms.push(HeldTerm {
                        row,
                        condition,
                        slot,
                        position: at.position,
                        factor: 1.0,
                    });
                }
                Err(_) if hanging.contains(&held.entry) => {}
                Err(_) => {
                    let position = &at.position[..setup.dim()];
                    let error = invalid!(
                        "it can only change values that are held already, and the node at {position:?} is free"
                    );
                    return Err(
                        error.in_field(&format!("dirichlet[{}]", condition as usize - n_own))
                    );
                }
            }
        }
        terms.extend(origin.slides.iter().map(|slide| HeldTerm {
            row: slide.row,
            condition: slide.normal.condition,
            slot: 0,
            position: slide.normal.position,
            factor: slide.factor,
        }));
        terms.iter().for_each(|term| others[term.row as usize] = 0.0);
        let own = setup.constraints.inhomogeneities.lock().clone();
        Ok(Self { setup: setup.clone(), conditions, terms, others, own })
    }

    /// Holds the values of some time, as `change` makes them.
    pub fn hold(&self, time: f64, change: impl Fn(f64) -> f64 + Sync) -> Result<()> {
        let value = |term: &HeldTerm| {
            let condition = &self.conditions[term.condition as usize];
            term.factor * change(condition.value_at(term.position, time, term.slot))
        };
        let values: Vec<_> = self.terms.par_iter().with_min_len(1024).map(value).collect();
        let mut rows = self.others.clone();
        for (term, value) in self.terms.iter().zip(values) {
            if !value.is_finite() {
                let position = &term.position[..self.setup.dim()];
                return Err(invalid!(
                    "a dirichlet value is {value} at {position:?} for t = {time}; it must be finite"
                ));
            }
            rows[term.row as usize] += value;
        }
        let constraints = &self.setup.constraints;
        *constraints.inhomogeneities.lock() =
            DeviceConstraints::resolve(&self.setup.queue, &constraints.host, &rows)?;
        Ok(())
    }

    /// Of the values at first. `None` if there are none.
    pub fn mean(&self) -> Option<f64> {
        let value = |term: &HeldTerm| {
            self.conditions[term.condition as usize].value_at(term.position, 0.0, term.slot)
        };
        (!self.terms.is_empty())
            .then(|| self.terms.iter().map(value).sum::<f64>() / self.terms.len() as f64)
    }
}

impl Drop for HeldRows {
    fn drop(&mut self) {
        *self.setup.constraints.inhomogeneities.lock() = self.own.take();
    }
}
