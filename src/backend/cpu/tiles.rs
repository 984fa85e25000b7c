//! Where a cell kernel keeps its fields at the points, and the sweeps between there and the nodes.

use super::sweep::{LineMatrix, Sweep};
use crate::backend::{CellOutput, CellSpec, FieldSpec, slot_pairs};
use crate::element::Matrix;
use crate::element::Symmetry;
use crate::form::Leaf;
use std::cell::OnceCell;

/// The tile of nodal values and two spare ones come first; then one for each slot of each
/// component, which the point function overwrites with its results.
pub struct Tiles<'a> {
    spec: &'a CellSpec,
    size: usize,
    slots: usize,
}

/// A component, its tile of nodal values, and its sweeps.
type Route = (usize, usize, Vec<Sweep>);

const NODAL: usize = 0;

impl<'a> Tiles<'a> {
    pub fn new(spec: &'a CellSpec) -> Self {
        let nodes = spec.source.iter().chain(spec.target()).map(|field| field.basis.n_nodes());
        let extent = nodes.fold(spec.rule.n_points(), usize::max);
        let slots = spec.output_slots();
        // An odd size keeps the tiles out of each other's cache sets.
        Self { spec, size: spec.rule.in_all_factors(extent) | 1, slots }
    }

    fn spare(&self) -> [usize; 2] {
        [self.size, 2 * self.size]
    }

    fn tile(&self, component: usize, slot: usize) -> usize {
        (3 + component * self.slots + slot) * self.size
    }

    pub fn end(&self) -> usize {
        let fields = self.spec.source.iter().chain(self.spec.target());
        self.tile(fields.map(|field| field.components).max().unwrap_or(0), 0)
    }

    pub fn of_leaf(&self, leaf: Leaf) -> Option<usize> {
        let Leaf::Field { component, slot } = leaf else { return None };
        Some(self.tile(component, slot))
    }

    /// An output that is zero has no tile, unless its component has nothing else to scatter.
    pub fn of_output(&self, output: usize) -> Option<usize> {
        self.spec.target()?;
        let (component, slot) = (output / self.slots, output % self.slots);
        self.written_slots(component).contains(&slot).then(|| self.tile(component, slot))
    }

    fn read_slots(&self, component: usize) -> Vec<usize> {
        let is_read = |&slot: &usize| {
            self.spec.program.leaves().any(|leaf| leaf == Leaf::Field { component, slot })
        };
        (0..=self.spec.dim).filter(is_read).collect()
    }

    fn written_slots(&self, component: usize) -> Vec<usize> {
        let nonzero = |slot: &usize| !self.spec.program.is_zero(component * self.slots + slot);
        let slots: Vec<_> = (0..self.slots).filter(nonzero).collect();
        if slots.is_empty() { vec![0] } else { slots }
    }

    pub fn evaluation(&self) -> Vec<Route> {
        let Some(field) = &self.spec.source else { return Vec::new() };
        if !self.spec.rule.is_product() {
            return self.dense_evaluation(field);
        }
        let ([value, derivative], collocation) = matrices(field, Matrix::clone);
        let dim = self.spec.dim;
        let route = |component| {
            let slots = self.read_slots(component);
            let tile = |slot| self.tile(component, slot);
            let chain = |slot| {
                let along: Vec<_> =
                    (0..dim).map(|d| if slot == 1 + d { &derivative } else { &value }).collect();
                Sweep::chain(&along, NODAL, self.spare(), tile(slot), false)
            };
            slots.first()?;
            let Some(collocation) = &collocation else {
                return Some((component, NODAL, slots.iter().copied().flat_map(chain).collect()));
            };
            let (nodal, mut sweeps) = match field.basis.identity {
                true => (tile(0), Vec::new()),
                false => (tile(dim % 2), self.back_and_forth(&value, component, dim % 2)),
            };
            let slopes = slots.iter().filter(|&&slot| slot > 0);
            sweeps.extend(
                slopes.map(|&slot| {
                    Sweep::along(collocation, dim, slot - 1, tile(0), tile(slot), false)
                }),
            );
            Some((component, nodal, sweeps))
        };
        (0..field.components).filter_map(route).collect()
    }

    pub fn integration(&self) -> Vec<Route> {
        match &self.spec.output {
            CellOutput::Array(_) => Vec::new(),
            CellOutput::Integrate(field, _) | CellOutput::Diagonal(field, _)
                if !self.spec.rule.is_product() =>
            {
                self.dense_integration(field)
            }
            CellOutput::Integrate(field, _) => {
                (0..field.components).map(|c| self.integrate(field, c)).collect()
            }
            CellOutput::Diagonal(FieldSpec { basis, components, .. }, _) => {
                let squares = [0, 1, 2]
                    .map(|order| LineMatrix::new(&basis.squares(order), basis.symmetry(order)));
                let pairs: Vec<_> = slot_pairs(self.spec.dim).collect();
                let matrix = |pair: usize, d| {
                    &squares
                        [usize::from(pairs[pair].0 == 1 + d) + usize::from(pairs[pair].1 == 1 + d)]
                };
                (0..*components)
                    .map(|c| (c, NODAL, self.sum_of_chains(c, &self.written_slots(c), matrix)))
                    .collect()
            }
        }
    }

    fn dense_evaluation(&self, field: &FieldSpec) -> Vec<Route> {
        let matrix = |slot| LineMatrix::new(field.basis.slot(slot), Symmetry::None);
        let matrices: Vec<_> = (0..=self.spec.dim).map(matrix).collect();
        let route = |component| {
            let slots = self.read_slots(component);
            if field.basis.identity && slots == [0] {
                return Some((component, self.tile(component, 0), Vec::new()));
            }
            let sweep = |&slot: &usize| {
                Sweep::along(&matrices[slot], 1, 0, NODAL, self.tile(component, slot), false)
            };
            (!slots.is_empty()).then(|| (component, NODAL, slots.iter().map(sweep).collect()))
        };
        (0..field.components).filter_map(route).collect()
    }

    fn dense_integration(&self, field: &FieldSpec) -> Vec<Route> {
        let matrix =
            |slot| LineMatrix::new(&self.spec.tested_by(slot).transposed(), Symmetry::None);
        let matrices: Vec<OnceCell<_>> = vec![OnceCell::new(); self.slots];
        let route = |component| {
            let slots = self.written_slots(component);
            if field.basis.identity && slots == [0] {
                return (component, self.tile(component, 0), Vec::new());
            }
            let sweep = |(k, &slot): (usize, &usize)| {
                let matrix = matrices[slot].get_or_init(|| matrix(slot));
                Sweep::along(matrix, 1, 0, self.tile(component, slot), NODAL, k > 0)
            };
            (component, NODAL, slots.iter().enumerate().map(sweep).collect())
        };
        (0..field.components).map(route).collect()
    }

    fn integrate(&self, field: &FieldSpec, component: usize) -> Route {
        let ([value, derivative], collocation) = matrices(field, Matrix::transposed);
        let matrix = |slot, d| if slot == 1 + d { &derivative } else { &value };
        let slots = self.written_slots(component);
        let Some(collocation) = &collocation else {
            return (component, NODAL, self.sum_of_chains(component, &slots, matrix));
        };
        let tile = |slot| self.tile(component, slot);
        let test = |(k, &slot)| {
            Sweep::along(collocation, self.spec.dim, slot - 1, tile(slot), tile(0), k > 0)
        };
        let mut sweeps: Vec<_> =
            slots.iter().enumerate().filter(|&(_, &slot)| slot > 0).map(test).collect();
        if field.basis.identity {
            return (component, tile(0), sweeps);
        }
        sweeps.extend(self.back_and_forth(&value, component, 0));
        (component, tile(self.spec.dim % 2), sweeps)
    }

    /// Sweeps along every direction between a component's first two tiles, starting from slot
    /// `first`. With collocation both are free, and using no others saves room in the caches.
    fn back_and_forth(&self, matrix: &LineMatrix, component: usize, first: usize) -> Vec<Sweep> {
        let (dim, tile) = (self.spec.dim, |step: usize| self.tile(component, (first + step) % 2));
        (0..dim).map(|d| Sweep::along(matrix, dim, d, tile(d), tile(d + 1), false)).collect()
    }

    /// Contracts each slot's tile with `matrix(slot, direction)`, and adds them up at the nodes.
    fn sum_of_chains<'m>(
        &self,
        component: usize,
        slots: &[usize],
        matrix: impl Fn(usize, usize) -> &'m LineMatrix,
    ) -> Vec<Sweep> {
        let chain = |(k, &slot)| {
            let along: Vec<_> = (0..self.spec.dim).map(|d| matrix(slot, d)).collect();
            Sweep::chain(&along, self.tile(component, slot), self.spare(), NODAL, k > 0)
        };
        slots.iter().enumerate().flat_map(chain).collect()
    }
}

/// A basis's value and derivative matrices, and its collocation matrix if it has one.
fn matrices(
    field: &FieldSpec,
    orient: fn(&Matrix) -> Matrix,
) -> ([LineMatrix; 2], Option<LineMatrix>) {
    let basis = &field.basis;
    let pack = |matrix, order| LineMatrix::new(&orient(matrix), basis.symmetry(order));
    (
        [pack(&basis.values, 0), pack(basis.slot(1), 1)],
        basis.collocation.as_ref().map(|matrix| pack(matrix, 1)),
    )
}
