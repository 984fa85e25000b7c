//! The recovered flux, and from it the error of a solution (Zienkiewicz and Zhu, 1987).
//!
//! A cell's indicator is how far its own flux is from the recovered one, in the energy norm. An
//! error that makes no jump, as is usual at even degrees, shows in the recovered flux's residual.

use std::sync::Arc;

use rayon::prelude::*;

use super::materials::Medium;
use super::meshed::MeshedModel;
use crate::backend::Buffer;
use crate::error::Result;
use crate::form::{Node, Scope, Tensor};
use crate::operator::{
    Averaging, Coefficient, CoefficientValues, Coefficients, Integrand, PointWork,
};
use crate::physics::MaterialPoint;
use crate::space::{Algebra, Array};

/// The coefficient that has the recovered flux, packed.
pub(super) const RECOVERED: &str = "_recovered";
const PACKED_FLUX: &str = "_packed_flux";
/// The densities of the squares of the error and of the solution.
const ENERGIES: &str = "_energies";
/// The coefficient that turns the square of a cell's residual into that of an error.
const REACH: &str = "_reach";
/// Beside this share of `grad u` squared, a flux is rounding: that of a rigid motion, say.
const LEAST_STRAIN: f64 = 1e-12;

/// The entries that are kept of a symmetric matrix. A 2D model has only the first four.
const PACKED: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];

fn packed_width(medium: &Medium, dim: usize) -> usize {
    match (medium.physics.is_vector, dim) {
        (false, _) => dim,
        (true, 3) => 6,
        (true, _) => 4,
    }
}

fn packed(flux: Tensor, width: usize) -> Tensor {
    if flux.shape.len() < 2 {
        return flux;
    }
    Tensor::from_fn(&[width], |k| flux.at(PACKED[k].0, PACKED[k].1))
}

/// If the scope has it.
pub(super) fn recovered(medium: &Medium, scope: &Scope) -> Option<Tensor> {
    let given = scope.defined(RECOVERED)?;
    if !medium.physics.is_vector {
        return Some(given.clone());
    }
    let entry = |i: usize, j: usize| {
        let mut entries = PACKED.iter().zip(&given.entries);
        entries
            .find(|(pair, _)| **pair == (i.min(j), i.max(j)))
            .map_or(Node::ZERO, |(_, &entry)| entry)
    };
    Some(Tensor::matrix(3, 3, entry))
}

/// The square of what the equation leaves over, with `flux` in place of the solution's own.
fn residual_square(
    medium: &Medium,
    point: &MaterialPoint,
    flux: &Tensor,
    in_form: f64,
) -> Result<Node> {
    let (scope, physics) = (point.scope, medium.physics);
    let (graph, dim, weight) = (scope.graph, scope.dim, medium.weight(scope)?);
    let own =
        (physics.terms)(point)?.value(dim).minus(graph, &(physics.sources)(point)?.value(dim));
    let (slopes, width) = (scope.gradient(&flux.scaled(graph, weight))?.entries, flux.shape[0]);
    let residual = Tensor::from_fn(&own.shape, |c| {
        let divergence = graph.sum((0..dim).map(|d| slopes[(c * width + d) * dim + d]));
        graph.sub(own.entries[c], graph.scale(in_form, graph.div(divergence, weight)))
    });
    Ok(residual.inner(graph, &residual))
}

fn energies(medium: &Medium, point: &MaterialPoint, smooth: &Tensor) -> Result<Tensor> {
    let (scope, graph, flux) = (point.scope, point.scope.graph, &medium.physics.flux);
    let (own, modulus) = ((flux.value)(point)?, (flux.modulus)(point));
    let square = |tensor: &Tensor| tensor.inner(graph, tensor);
    let mut error = square(&own.minus(graph, smooth));
    if let (Some(reach), Some(in_form)) = (scope.defined(REACH), flux.in_form) {
        error = graph.add(
            error,
            graph.mul(reach.entries[0], residual_square(medium, point, smooth, in_form)?),
        );
    }
    let energy = |square| graph.select(modulus, graph.div(square, modulus), Node::ZERO);
    let least =
        graph.mul(graph.scale(LEAST_STRAIN, modulus), square(&scope.gradient(&scope.named("u")?)?));
    let entries = vec![energy(error), graph.add(energy(square(&own)), least)];
    Ok(Tensor { shape: vec![2], entries })
}

/// Of the names in this file.
pub(super) fn meaning(
    name: &str,
    medium: &Medium,
    point: &MaterialPoint,
) -> Result<Option<Tensor>> {
    match (name, recovered(medium, point.scope)) {
        (PACKED_FLUX, _) => Ok(Some(packed(
            (medium.physics.flux.value)(point)?,
            packed_width(medium, point.scope.dim),
        ))),
        (ENERGIES, Some(smooth)) => energies(medium, point, &smooth).map(Some),
        _ => Ok(None),
    }
}

/// What the recoveries on one space share.
pub(super) struct Recovery {
    averaging: Averaging,
    /// Zeros, to prepare work with.
    pub placeholder: Coefficient,
    reach: Option<Coefficient>,
}

impl Recovery {
    pub fn new(model: &MeshedModel) -> Result<Self> {
        let setup = &model.setup;
        let averaging =
            Averaging::new(setup, &model.cells.numbers, packed_width(&model.medium, setup.dim()))?;
        Ok(Self { placeholder: averaging.placeholder()?, averaging, reach: None })
    }

    pub fn prepare(&self, model: &MeshedModel, u: &Arc<Buffer>) -> Result<PointWork> {
        self.averaging.prepare(model.integrand(Some(u)), PACKED_FLUX)
    }

    /// The coefficient [`RECOVERED`], by the work from `prepare`.
    pub fn recover(
        &mut self,
        algebra: &Algebra,
        work: &mut PointWork,
        u: &Buffer,
    ) -> Result<Coefficients> {
        Ok(Coefficients::default().with(RECOVERED, self.averaging.recover(algebra, work, u)?))
    }

    /// In 1D the bubble of the next degree has just this ratio of the two squares.
    fn reach(model: &MeshedModel) -> Result<Coefficient> {
        let (setup, p) = (&model.setup, model.setup.degree() as f64);
        let _host = setup.queue.host_bytes.reserve(8 * setup.n_cells() as u128)?;
        let maps = setup.mesh()?.maps();
        let of_cell = |cell| {
            let size = maps
                .edge_lengths(cell)
                .filter(|&length| length > 0.0)
                .fold(f64::INFINITY, f64::min);
            size * size / (2.0 * p * (p + 1.0) * (2.0 * p + 1.0))
        };
        let values: Vec<_> = (0..setup.n_cells()).into_par_iter().map(of_cell).collect();
        let values = CoefficientValues::PerCell(Array::new(setup.queue.upload(&values)?));
        Ok(Coefficient { shape: Vec::new(), values })
    }

    pub fn estimator(&mut self, model: &MeshedModel, u: &Arc<Buffer>) -> Result<Estimator> {
        if self.reach.is_none() && model.setup.degree() > 1 {
            self.reach = Some(Self::reach(model)?);
        }
        let mut coefficients =
            model.coefficients().clone().with(RECOVERED, self.placeholder.clone());
        coefficients.0.extend(self.reach.clone().map(|reach| (REACH.into(), reach)));
        let integrand = Integrand { coefficients, ..model.integrand(Some(u)) };
        integrand.integrals(&[ENERGIES.into()], &[])?.compiling().map(Estimator)
    }
}

pub(super) struct Estimator(PointWork);

impl Estimator {
    /// The error as a share of the solution.
    pub fn share(
        &mut self,
        algebra: &Algebra,
        u: &Buffer,
        recovered: &Coefficients,
    ) -> Result<f64> {
        self.0.change(recovered);
        let squares = self.0.values(algebra, Some(u))?;
        Ok(if squares[0] == 0.0 { 0.0 } else { (squares[0] / squares[1].max(squares[0])).sqrt() })
    }

    /// After `share`: each cell's share of the error's square.
    pub fn by_cell(&mut self, algebra: &Algebra, u: &Buffer) -> Result<Vec<f64>> {
        let mut squares = self.0.by_cell(algebra, u)?;
        let total = squares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        squares.iter_mut().for_each(|square| *square /= total);
        Ok(squares)
    }
}
