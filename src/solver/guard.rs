//! Keeps cells from inverting between their quadrature points.
//!
//! An energy sees det J only at those points, so it may press a cell to its limit between them,
//! and the line search would stall there. Such a cell gets a barrier on a dense rule. det J dips
//! between those points too, so the barrier stands above zero by more than the cell's dip. Its
//! weight falls in stages, as in an interior-point method.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::backend::Buffer;
use crate::element::{MAX_POINTS, Quadrature};
use crate::error::Result;
use crate::form::{MeshQuality, Metric, Target};
use crate::mesh::least_determinants;
use crate::operator::{Coefficient, CoefficientValues, Coefficients, Operator, Setup, Validity};
use crate::space::Array;

/// The parameter that the guard shares with the operator to which it is added.
pub const WEIGHT: &str = "_guard";
/// Relative to the energy, stage by stage. The last stage only lets cells go.
const WEIGHTS: [f64; 5] = [1e-1, 1e-2, 1e-3, 1e-4, 1e-4];
/// det J is to stay above this share of its least value at the cell's quadrature points.
const MARGIN: f64 = 0.1;
/// A cell is guarded once it has cut this many steps short.
const STRIKES: usize = 2;

/// Includes the cells' sides, and leaves det J little room to dip.
pub fn dense_rule(setup: &Setup) -> Quadrature {
    let degree = setup.degree();
    Quadrature::lobatto(match setup.dim() {
        2 => (4 * degree + 2).min(MAX_POINTS),
        _ => (3 * degree + 2).min(12),
    })
}

pub struct Guard {
    setup: Arc<Setup>,
    /// The mean of det W.
    unit: f64,
    stage: usize,
    strikes: BTreeMap<u32, usize>,
    /// For each guarded cell, the det J at which its barrier stands.
    floors: BTreeMap<u32, f64>,
    on_device: Option<Arc<Array>>,
}

impl Guard {
    pub fn new(setup: &Arc<Setup>, unit: f64) -> Self {
        let (strikes, floors) = Default::default();
        Self { setup: setup.clone(), unit, stage: 0, strikes, floors, on_device: None }
    }

    pub fn can_weaken(&self) -> bool {
        !self.floors.is_empty() && self.stage + 1 < WEIGHTS.len()
    }

    /// Goes to the next stage, with each barrier as low as its cell now allows, and none for the
    /// cells that are well clear of theirs.
    pub fn weaken(
        &mut self,
        validity: &Validity,
        operator: &mut Operator,
        state: &Arc<Array>,
    ) -> Result<()> {
        self.stage += 1;
        let cells: Vec<_> = std::mem::take(&mut self.floors).into_keys().collect();
        let maps = validity.cells_at(&cells, &state.read())?;
        let usual = least_determinants(&maps, &self.setup.rule);
        for ((cell, quality), usual) in cells.into_iter().zip(self.setup.judge(&maps)?).zip(usual) {
            if quality.bound < 4.0 * MARGIN * usual {
                self.floors.insert(cell, 0.0);
            } else {
                self.strikes.remove(&cell);
            }
        }
        self.on_device = None;
        if self.floors.is_empty() {
            operator.replace_term(WEIGHT, None);
            return Ok(());
        }
        self.raise_floors(validity, &state.read())?;
        self.install(operator, state)
    }

    /// Follows a step that `blockers` have cut short, and tells whether the operator has changed.
    pub fn follow(
        &mut self,
        blockers: &[u32],
        validity: &Validity,
        operator: &mut Operator,
        state: &Arc<Array>,
    ) -> Result<bool> {
        let n_guarded = self.floors.len();
        for &cell in blockers {
            if *self.strikes.entry(cell).and_modify(|n| *n += 1).or_insert(1) == STRIKES {
                self.floors.insert(cell, 0.0);
            }
        }
        let changed = !self.floors.is_empty() && self.raise_floors(validity, &state.read())?
            || self.floors.len() > n_guarded;
        if changed { self.install(operator, state).map(|()| true) } else { Ok(false) }
    }

    fn raise_floors(&mut self, validity: &Validity, positions: &Buffer) -> Result<bool> {
        let maps =
            validity.cells_at(&self.floors.keys().copied().collect::<Vec<_>>(), positions)?;
        let [dense, usual] = [&dense_rule(&self.setup), &self.setup.rule]
            .map(|rule| least_determinants(&maps, rule));
        let mut raised = false;
        for (cell, (floor, quality)) in
            self.floors.values_mut().zip(self.setup.judge(&maps)?).enumerate()
        {
            let (dip, margin) = (dense[cell] - quality.bound, MARGIN * usual[cell]);
            // The mesh must stay clear of the barrier, so that rises only as the cell gives way.
            let clearance = (margin + dip / 2.0).min(0.8 * quality.bound);
            if *floor < dip + clearance / 2.0 {
                (*floor, raised) = (dip + clearance, true);
            }
        }
        Ok(raised)
    }

    fn install(&mut self, operator: &mut Operator, state: &Arc<Array>) -> Result<()> {
        let floors = self.setup.queue.upload(&self.floors.values().copied().collect::<Vec<_>>())?;
        match &self.on_device {
            Some(array) if array.length() == floors.length() => array.replace(floors.into()),
            _ => {
                let values =
                    CoefficientValues::PerCell(self.on_device.insert(Array::new(floors)).clone());
                let mut coefficients = Coefficients::parameter(WEIGHT, 0.0);
                coefficients.reserve("t0", Coefficient { shape: Vec::new(), values })?;
                let form = MeshQuality {
                    factor: WEIGHT.into(),
                    // Zero, or beyond the barrier not finite.
                    penalty: "1 / (det(grad(u)) > t0) - 1".into(),
                    ..MeshQuality::new(
                        Metric::find(self.setup.dim(), "untangle")?,
                        Target::Size("1".into()),
                    )
                };
                let cells: Vec<_> = self.floors.keys().copied().collect();
                let setup = self.setup.on_cells(&cells, dense_rule(&self.setup))?;
                operator.replace_term(
                    WEIGHT,
                    Some(Operator::of_mesh(&setup, form, coefficients, state)?),
                );
            }
        }
        operator.set_coefficients(Coefficients::parameter(WEIGHT, WEIGHTS[self.stage] * self.unit))
    }
}
