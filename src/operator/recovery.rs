//! A continuous field from one that jumps between cells: at each node the mean of the cells'
//! values, weighted by det J over a size of the cell. Cells of different materials are kept apart.

use std::sync::Arc;

use foldhash::HashMap;

use super::integrand::{Goal, parse_all};
use super::{Coefficient, CoefficientValues, Coefficients, Integrand, PointWork, Setup};
use crate::backend::{Buffer, ElementType, MapArgs, VectorLayout};
use crate::element::Quadrature;
use crate::error::Result;
use crate::form::{Binary, Node, Unary};
use crate::mesh::{Numbering, require_32_bits};
use crate::space::{Algebra, Array, Constraints, Items, Recipe, Space};

/// While it is one, the cells' weights are summed in place of their values.
const COUNTS: &str = "_counts";

const MEAN: Recipe = Recipe {
    name: "nodal mean",
    vectors: "sum weight",
    writes: &["if(weight, sum / weight, 0)"],
    ..Recipe::EMPTY
};

/// The nodes of a set-up, with one copy for each material that meets there.
pub struct Averaging {
    space: Arc<Space>,
    weights: Option<Buffer>,
}

fn split_by_material(numbering: &Numbering, materials: &[u32]) -> Numbering {
    let (mut owners, mut copies) = (vec![None; numbering.n_nodes], HashMap::default());
    let mut table = numbering.table.to_vec();
    for (cell, &material) in materials.iter().enumerate() {
        for node in &mut table[numbering.spans.of(cell)] {
            if *owners[*node as usize].get_or_insert(material) != material {
                let next = (numbering.n_nodes + copies.len()) as u32;
                *node = *copies.entry((*node, material)).or_insert(next);
            }
        }
    }
    Numbering {
        n_nodes: numbering.n_nodes + copies.len(),
        spans: numbering.spans.clone(),
        table: table.into(),
    }
}

impl Averaging {
    /// For a field of `width` entries. `materials` has a number for each cell.
    pub fn new(setup: &Setup, materials: &[u32], width: usize) -> Result<Self> {
        let mut blocks = setup.blocks.clone();
        if materials.iter().any(|&material| material != materials[0]) {
            let bytes = 4 * setup.numbering().table.len() + 32 * setup.layout.n_nodes;
            let _host = setup.queue.host_bytes.reserve(bytes as u128)?;
            let numbering = split_by_material(setup.numbering(), materials);
            let split = |items: &Arc<Items>| {
                items.with_nodes(&setup.queue, numbering.clone()).map(Arc::new)
            };
            blocks = blocks.iter().map(split).collect::<Result<_>>()?;
        }
        let n_nodes = blocks[0].numbering.n_nodes;
        require_32_bits(n_nodes * width, "entries of the recovered flux", setup.degree())?;
        let free = setup.homogeneous(Constraints::new(&Default::default(), 0, 0)?)?;
        let layout = VectorLayout { n_nodes, components: width, interleaved: false };
        let space = Space { layout, blocks, ..setup.space.with_field(width, free)? };
        Ok(Self { space: space.into(), weights: None })
    }

    /// The work for [`Self::recover`], of an expression with as many entries. `volume` is the
    /// expression for what a cell of its size could hold, so that only its shape gives it weight.
    pub fn prepare(
        &self,
        mut integrand: Integrand,
        expression: &str,
        volume: &str,
    ) -> Result<PointWork> {
        integrand.rule = Some(Quadrature::samples(integrand.setup.elements.line().to_vec()));
        integrand.coefficients = integrand.coefficients.with_number(COUNTS, 0.0);
        let mut work = integrand.prepare(Goal::NodalSums, None, |scope| {
            let (graph, counts) = (scope.graph, scope.named(COUNTS)?.entries[0]);
            let weight = graph.div(scope.measure(), scope.parse(volume)?.entries[0]);
            // A collapsed corner has no gradient, and no weight.
            let weighted = |entry| {
                let product = graph.mul(graph.select(counts, Node::ONE, entry), weight);
                let is_finite = graph.binary(
                    Binary::Less,
                    graph.unary(Unary::Abs, product),
                    graph.constant(f64::MAX),
                );
                graph.select(is_finite, product, Node::ZERO)
            };
            Ok(parse_all(scope, &[expression.into()], self.space.layout.components)?
                .into_iter()
                .map(weighted)
                .collect())
        })?;
        work.space = Some(self.space.clone());
        work.compiling()
    }

    fn zeros(&self) -> Result<Buffer> {
        self.space.queue.zeros(self.space.layout.n_entries(), ElementType::F64)
    }

    fn field(&self, values: Buffer) -> Coefficient {
        let values = CoefficientValues::FieldOf(self.space.clone(), Array::new(values));
        Coefficient { shape: vec![self.space.layout.components], values }
    }

    /// A coefficient of the kind that [`Self::recover`] gives, to prepare other work with.
    pub fn placeholder(&self) -> Result<Coefficient> {
        Ok(self.field(self.zeros()?))
    }

    pub fn recover(
        &mut self,
        algebra: &Algebra,
        work: &mut PointWork,
        u: &Buffer,
    ) -> Result<Coefficient> {
        if self.weights.is_none() {
            let weights = self.zeros()?;
            work.change(&Coefficients::parameter(COUNTS, 1.0));
            work.run_at(algebra, Some(u), &weights, false)?;
            work.change(&Coefficients::parameter(COUNTS, 0.0));
            self.weights = Some(weights);
        }
        let sums = self.zeros()?;
        work.run_at(algebra, Some(u), &sums, false)?;
        let weights = self.weights.as_ref().expect("they have just been summed");
        algebra.run(&MEAN, MapArgs::new(&[&sums, weights], &[&sums]))?;
        Ok(self.field(sums))
    }
}
