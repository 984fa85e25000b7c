//! An expression at a few places in the mesh. The device sums the fields there, and the host does
//! the rest, so that no kernel is compiled.

use std::sync::Arc;

use super::{Coefficients, Integrand, Setup};
use crate::backend::{Buffer, RowMatrix, SparseRows};
use crate::element::{Point, determinant, padded};
use crate::error::{Result, invalid, require};
use crate::form::{Graph, Leaf, Program, Scope, Tensor};
use crate::mesh::{CellMaps, CellPlace, scaled_normal};
use crate::space::Space;

/// The leaves that come from one array: from a coefficient's, or else from `u`.
struct Gathered {
    coefficient: Option<usize>,
    /// Their places among the parameters.
    parameters: Vec<usize>,
    /// `[place][leaf]`
    rows: RowMatrix,
}

pub struct PointValues {
    setup: Arc<Setup>,
    coefficients: Coefficients,
    /// Its parameters are the coefficients' own, the position, and the gathered leaves.
    program: Program,
    n_parameters: usize,
    positions: Vec<Point>,
    gathered: Vec<Gathered>,
}

/// The weights that give a component of a field, or one of its derivatives, at a place.
fn field_row(
    space: &Space,
    maps: &CellMaps,
    (cell, at): CellPlace,
    component: usize,
    slot: usize,
) -> Vec<(u32, f64)> {
    let cell = cell as usize;
    let shapes = space.elements[cell].at(at);
    let weights: Vec<_> = match slot.checked_sub(1) {
        None => shapes.values().collect(),
        Some(axis) => {
            let (_, tangents) = maps.evaluate(cell, &maps.elements()[cell].at(at));
            let volume = determinant(tangents);
            shapes.gradients().map(|slope| scaled_normal(tangents, slope)[axis] / volume).collect()
        }
    };
    let entries =
        space.numbering().cell(cell).iter().map(|&node| space.layout.entry(node, component));
    entries.zip(weights).collect()
}

impl Integrand<'_> {
    /// The expression may use `u`, which [`PointValues::read`] is given.
    pub fn at_places(
        self,
        places: &[CellPlace],
        parse: impl Fn(&Scope) -> Result<Tensor>,
    ) -> Result<PointValues> {
        let Self { setup, coefficients, .. } = self;
        let graph = Graph::default();
        let scope = coefficients.scope(&graph, setup, Some(setup.points_per_cell()), false)?;
        let value = parse(&scope.with_field(setup.layout.components, false))?;
        let n_own = coefficients.bind().parameters.len();
        let mut leaves = graph.leaves(&value.entries);
        leaves.retain(|leaf| !matches!(leaf, Leaf::Parameter(_) | Leaf::Position(_)));
        let parameter = |leaf| match leaf {
            Leaf::Position(axis) => Some(n_own + axis),
            _ => Some(n_own + 3 + leaves.iter().position(|&other| other == leaf)?),
        };
        let outputs = graph
            .substitute(&value.entries, |leaf| Some(graph.leaf(Leaf::Parameter(parameter(leaf)?))));

        let n_weights = places.len() * leaves.len() * setup.elements.largest().n_nodes();
        require!(
            n_weights <= setup.max_constraint_weights,
            "there are too many points for one call"
        );
        let _host = setup.reserve_with_cells(24 * n_weights)?;
        let maps = setup.maps()?;
        let source = |leaf: &Leaf| match *leaf {
            Leaf::Field { .. } => Ok(None),
            Leaf::CoefficientField { id, .. } => Ok(Some(id)),
            Leaf::Array { array, .. } => Ok(Some(array - 1)),
            _ => Err(invalid!("JxW has no value at a single point")),
        };
        let by_id: Vec<_> = coefficients.0.values().collect();
        let row = |place: CellPlace, leaf| match leaf {
            Leaf::Field { component, slot } => field_row(setup, &maps, place, component, slot),
            Leaf::CoefficientField { id, component, slot } => {
                field_row(by_id[id].space(setup), &maps, place, component, slot)
            }
            Leaf::Array { array, index, .. } => {
                vec![((place.0 as usize * by_id[array - 1].width() + index) as u32, 1.0)]
            }
            _ => unreachable!("it has no source"),
        };
        let sources = leaves.iter().map(source).collect::<Result<Vec<_>>>()?;
        let mut gathered = Vec::new();
        for coefficient in crate::mesh::ascending(sources.clone()) {
            let own: Vec<_> = (0..leaves.len()).filter(|&k| sources[k] == coefficient).collect();
            let rows = SparseRows::gather(places.len() * own.len(), |rows, k| {
                rows.push(k as u32, row(places[k / own.len()], leaves[own[k % own.len()]]));
            });
            let parameters = own.iter().map(|k| n_own + 3 + k).collect();
            gathered.push(Gathered {
                coefficient,
                parameters,
                rows: RowMatrix::new(&setup.queue, &rows)?,
            });
        }
        Ok(PointValues {
            setup: setup.clone(),
            program: Program::new(&graph, &outputs)?,
            n_parameters: n_own + 3 + leaves.len(),
            positions: places
                .iter()
                .map(|&(cell, at)| padded(&maps.position(cell as usize, at)))
                .collect(),
            coefficients,
            gathered,
        })
    }
}

impl PointValues {
    /// The entries at each place.
    pub fn width(&self) -> usize {
        self.program.outputs.len()
    }

    pub fn reads(&self, name: &str) -> bool {
        let id = self.coefficients.0.keys().position(|own| own == name);
        id.is_some() && self.gathered.iter().any(|gathered| gathered.coefficient == id)
    }

    /// `[place][entry]`, with new values for some of the coefficients.
    pub fn read(&self, u: &Buffer, changes: &Coefficients) -> Result<Vec<f64>> {
        let bindings = self.coefficients.changed(changes).bind();
        let gather = |gathered: &Gathered| {
            let array = gathered.coefficient.and_then(|id| bindings.buffers[id].as_deref());
            self.setup.read_rows(&gathered.rows, array.unwrap_or(u))
        };
        let found = self.gathered.iter().map(gather).collect::<Result<Vec<_>>>()?;
        let n_own = bindings.parameters.len();
        let (mut parameters, mut values) = (bindings.parameters.clone(), Vec::new());
        parameters.resize(self.n_parameters, 0.0);
        for (k, position) in self.positions.iter().enumerate() {
            parameters[n_own..n_own + 3].copy_from_slice(position);
            for (gathered, found) in self.gathered.iter().zip(&found) {
                let own = &found[k * gathered.parameters.len()..];
                gathered
                    .parameters
                    .iter()
                    .zip(own)
                    .for_each(|(&place, &value)| parameters[place] = value);
            }
            let all = self.program.uniform_values(&parameters);
            values.extend(self.program.outputs.iter().map(|&output| all[output]));
        }
        Ok(values)
    }
}
