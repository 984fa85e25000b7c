//! Which entries Dirichlet conditions hold, and at what values.

use rayon::prelude::*;

use crate::backend::VectorLayout;
use crate::error::{Error, Result, invalid, require};
use crate::form::{Graph, Leaf, Program, Scope, TIME, Tensor};
use crate::mesh::Elements;
use crate::mesh::{CellMaps, CellPart, HeldNode, HeldPart, Mesh, Numbering, held_nodes, parallel};

/// A file's nodes may be off by this share of a cell, and so a value by its change over as much.
const POSITION_NOISE: f64 = 1e-5;
const VALUE_NOISE: f64 = 1e-12;

/// Given values on some faces, edges, points or cells.
pub struct Dirichlet {
    pub parts: Vec<CellPart>,
    pub components: Vec<usize>,
    /// A scalar for all of them, or a vector with an entry for each.
    pub value: String,
    /// It holds the component along the faces' outward normal, and no `components`.
    pub is_normal: bool,
    /// Its value may use `t`, which is zero at first.
    pub has_time: bool,
}

/// A Dirichlet condition with its value compiled.
#[derive(Clone)]
pub(crate) struct CompiledDirichlet {
    pub parts: Vec<HeldPart>,
    pub components: Vec<usize>,
    pub is_normal: bool,
    program: Program,
}

/// What one condition asks of one vector entry.
#[derive(Clone, Copy, Default)]
pub(crate) struct Held {
    pub entry: u32,
    pub condition: u32,
    pub value: f64,
    pub at: HeldNode,
    /// Which of the condition's components it is.
    pub slot: usize,
}

impl Held {
    /// Puts its condition's path on an error.
    pub fn blame(&self, error: Error) -> Error {
        error.in_field(&format!("dirichlet[{}]", self.condition))
    }
}

impl CompiledDirichlet {
    pub fn new(given: Dirichlet, mesh: &Mesh, n_components: usize) -> Result<Self> {
        let Dirichlet { parts, components, value, is_normal, has_time } = given;
        for &component in &components {
            require!(
                component < n_components,
                "components has {component}; it must be below {n_components}"
            );
        }
        let graph = Graph::default();
        let mut scope = Scope::new(&graph, mesh.dim());
        if has_time {
            scope.define(TIME, Tensor::scalar(graph.leaf(Leaf::Parameter(3))))?;
        }
        let value = scope.parse_field("value", &value, &[&[], &[components.len().max(1)]])?;
        let as_parameter = |leaf| match leaf {
            Leaf::Position(axis) => Some(graph.leaf(Leaf::Parameter(axis))),
            _ => None,
        };
        let program = Program::new(&graph, &graph.substitute(&value.entries, as_parameter))?;
        Ok(Self { parts: mesh.with_coarse_parts(parts), components, is_normal, program })
    }

    /// About the most host memory that [`evaluate`] takes for it.
    pub fn bytes_to_evaluate(&self, elements: &Elements) -> u128 {
        let count = |held: &HeldPart| {
            let reference = elements.shapes().of(held.part.cell as usize);
            reference.reference_of(held.part.local).n_points(elements.degree() + 1)
        };
        let n_nodes: usize = self.parts.par_iter().map(count).sum();
        (n_nodes * (3 * size_of::<HeldNode>() + size_of::<Held>() * self.components.len())) as u128
    }

    /// For the one of its components that `slot` counts.
    pub fn value_at(&self, [x, y, z]: [f64; 3], time: f64, slot: usize) -> f64 {
        let outputs = &self.program.outputs;
        self.program.uniform_values(&[x, y, z, time])[outputs[slot % outputs.len()]]
    }

    /// For each of its components, at first.
    fn values(&self, [x, y, z]: [f64; 3]) -> impl Iterator<Item = f64> {
        let values = self.program.uniform_values(&[x, y, z, 0.0]);
        self.program.outputs.iter().cycle().take(self.components.len()).map(move |&k| values[k])
    }

    /// How far a value may be off because its node is.
    fn uncertainty(&self, maps: &CellMaps, held: &Held) -> f64 {
        let cell = held.at.cell as usize;
        let step = POSITION_NOISE * maps.edge_lengths(cell).fold(0.0, f64::max);
        let change = |axis: usize, step: f64| {
            let mut position = held.at.position;
            position[axis] += step;
            self.values(position).nth(held.slot).map_or(0.0, |value| (value - held.value).abs())
        };
        // The lesser side, since a value may jump or end at the seam.
        let changes = (0..maps.dim()).map(|axis| change(axis, step).min(change(axis, -step)));
        VALUE_NOISE * held.value.abs() + changes.filter(|change| change.is_finite()).sum::<f64>()
    }
}

/// The held entries, ascending. Where conditions meet, the later one holds.
pub(crate) fn evaluate(
    conditions: &[CompiledDirichlet],
    maps: &CellMaps,
    numbering: &Numbering,
    elements: &Elements,
    layout: VectorLayout,
) -> Result<Vec<Held>> {
    let mut asked = Vec::new();
    for (given, condition) in conditions.iter().zip(0..).filter(|(given, _)| !given.is_normal) {
        let nodes = held_nodes(maps, numbering, elements, &given.parts);
        let (before, width) = (asked.len(), given.components.len());
        asked.par_extend(parallel::indices(nodes.len() * width).map(|_| Held::default()));
        parallel::fill_rows(&mut asked[before..], width, &|(), k, entries: &mut [Held]| {
            let at = nodes[k];
            for (slot, value) in given.values(at.position).enumerate() {
                let entry = layout.entry(at.node, given.components[slot]);
                entries[slot] = Held { entry, condition, value, at, slot };
            }
        });
    }
    if let Some(held @ Held { value, at, .. }) =
        asked.par_iter().find_first(|a| !a.value.is_finite())
    {
        let position = &at.position[..maps.dim()];
        return Err(held.blame(invalid!("value is {value} at {position:?}; it must be finite")));
    }
    if asked.par_windows(2).all(|pair| pair[0].entry < pair[1].entry) {
        return Ok(asked);
    }
    asked.par_sort_by_key(|held| held.entry);
    let entries = || asked.par_chunk_by(|a, b| a.entry == b.entry);
    match entries().find_map_first(|same| check_seam(conditions, maps, same).err()) {
        Some(error) => Err(error),
        None => Ok(entries().map(|same| same[same.len() - 1]).collect()),
    }
}

/// Refuses what is asked of one entry if its periodic copies would differ.
fn check_seam(conditions: &[CompiledDirichlet], maps: &CellMaps, asked: &[Held]) -> Result<()> {
    let (last, earlier) = asked.split_last().expect("an entry is asked for");
    let uncertainty = |held: &Held| conditions[held.condition as usize].uncertainty(maps, held);
    let meets_a_later = |held: &Held| {
        let own = || asked.iter().filter(|own| own.condition == held.condition);
        let mut later = asked.iter().filter(|later| later.condition > held.condition);
        later.any(|later| own().any(|own| !own.at.is_apart_from(&later.at, maps)))
    };
    let contradicts = |held: &&Held| {
        held.value != last.value
            && held.at.is_apart_from(&last.at, maps)
            && !meets_a_later(held)
            && (held.value - last.value).abs() > uncertainty(held) + uncertainty(last)
    };
    let Some(other) = earlier.iter().find(contradicts) else { return Ok(()) };
    Err(last.blame(invalid!(
        "the value is {} at {:?}, but {} is given at {:?}. The mesh is periodic, and \
         these are one node on the two sides of a seam; give them the same value",
        last.value,
        &last.at.position[..maps.dim()],
        other.value,
        &other.at.position[..maps.dim()]
    )))
}
