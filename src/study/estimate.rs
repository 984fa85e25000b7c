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
    Averaging, Coefficient, CoefficientValues, Coefficients, Integrand, PointWork, Setup,
};
use crate::physics::MaterialPoint;
use crate::space::{Algebra, Array};

/// The coefficient that has the recovered flux, packed.
pub(super) const RECOVERED: &str = "_recovered";
const PACKED_FLUX: &str = "_packed_flux";
/// The densities of the squares of the error and of the solution, and of three more integrals that
/// tell how large a flux rounding can make.
const ENERGIES: &str = "_energies";
/// The coefficient that has each cell's shortest edge and its longest.
const EDGES: &str = "_edges";
/// The parameter that turns the square of a residual times an edge into that of an error.
const REACH: &str = "_reach";
/// The parameter that is some point of the mesh.
const CORNER: &str = "_corner";
/// Below this share of `(u / size)^2`, a strain's square is rounding: that of a rigid motion, say.
const LEAST_STRAIN: f64 = 1e-15;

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
    if let Some(in_form) = flux.in_form {
        let reach = scope.parse(&format!("{REACH} * {EDGES}[0]^2"))?.entries[0];
        error =
            graph.add(error, graph.mul(reach, residual_square(medium, point, smooth, in_form)?));
    }
    let energy = |square| graph.select(modulus, graph.div(square, modulus), Node::ZERO);
    let arm = scope.named("position")?.minus(graph, &scope.named(CORNER)?);
    let of_u = graph.mul(modulus, square(&scope.named("u")?));
    let entries = vec![energy(error), energy(square(&own)), of_u, square(&arm), Node::ONE];
    Ok(Tensor { shape: vec![entries.len()], entries })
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
    edges: Coefficient,
}

impl Recovery {
    pub fn new(model: &MeshedModel) -> Result<Self> {
        let setup = &model.setup;
        let averaging =
            Averaging::new(setup, &model.cells.numbers, packed_width(&model.medium, setup.dim()))?;
        Ok(Self { placeholder: averaging.placeholder()?, averaging, edges: edges(setup)? })
    }

    pub fn prepare(&self, model: &MeshedModel, u: &Arc<Buffer>) -> Result<PointWork> {
        self.averaging.prepare(
            self.integrand(model, u),
            PACKED_FLUX,
            &format!("{EDGES}[1]^{}", model.setup.dim()),
        )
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

    fn integrand<'m>(&self, model: &'m MeshedModel, u: &Arc<Buffer>) -> Integrand<'m> {
        let coefficients = model.coefficients().clone().with(EDGES, self.edges.clone());
        Integrand { coefficients, ..model.integrand(Some(u)) }
    }

    pub fn estimator(&self, model: &MeshedModel, u: &Arc<Buffer>) -> Result<Estimator> {
        let (mut integrand, p) = (self.integrand(model, u), model.setup.degree() as f64);
        integrand.coefficients = (integrand.coefficients)
            .with(RECOVERED, self.placeholder.clone())
            .with(CORNER, Coefficient::parameter(&model.setup.some_corner()))
            // In 1D the bubble of the next degree has just this ratio.
            .with_number(REACH, 1.0 / (2.0 * p * (p + 1.0) * (2.0 * p + 1.0)));
        integrand.integrals(&[ENERGIES.into()], &[])?.compiling().map(Estimator)
    }
}

fn edges(setup: &Setup) -> Result<Coefficient> {
    let _host = setup.queue.host_bytes.reserve(16 * setup.n_cells() as u128)?;
    let maps = setup.mesh()?.maps();
    let of_cell = |cell| {
        let lengths = maps.edge_lengths(cell).filter(|&length| length > 0.0);
        lengths.fold([f64::INFINITY, 0.0], |[least, most], length| {
            [least.min(length), length.max(most)]
        })
    };
    let values: Vec<_> = (0..setup.n_cells()).into_par_iter().map(of_cell).collect();
    let values = CoefficientValues::PerCell(Array::new(setup.queue.upload(values.as_flattened())?));
    Ok(Coefficient { shape: vec![2], values })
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
        let integrals = self.0.values(algebra, Some(u))?;
        let [error, energy, of_u, of_arm, volume] = std::array::from_fn(|k| integrals[k]);
        if error.max(energy) <= LEAST_STRAIN * of_u * volume / of_arm {
            return Ok(0.0);
        }
        Ok((error / energy.max(error)).sqrt())
    }

    /// After `share`: each cell's share of the error's square.
    pub fn by_cell(&mut self, algebra: &Algebra, u: &Buffer) -> Result<Vec<f64>> {
        let mut squares = self.0.by_cell(algebra, u)?;
        let total = squares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        squares.iter_mut().for_each(|square| *square /= total);
        Ok(squares)
    }
}
