//! Supports that hold only the component along their faces' normal.
//!
//! A node has one normal for each smooth surface that it lies on, so it can slide along a crease
//! and not at all in a corner. Each normal that adds something becomes one row.

use foldhash::HashMap;
use rayon::prelude::*;

use super::bearings::freeing_normals;
use super::dirichlet::{CompiledDirichlet, Held};
use super::{ConstraintRows, ContinuousNodes};
use crate::backend::VectorLayout;
use crate::element::{Element, Point, ShapeValues, dot, length};
use crate::mesh::{CellMaps, Elements, scaled_normal};

/// Faces that meet at less than 40 degrees stand for one smooth surface, unless both are planes.
const SMOOTH_COSINE: f64 = 0.766;
/// What the digits of a file's coordinates do to the normal of a plane.
const FLAT_NOISE: f64 = 1e-6;
/// A normal that lies within this sine of what is held already holds nothing more.
const LEAST_SINE: f64 = 0.1;

/// A node's normal, as one face or one surface has it.
#[derive(Clone, Copy)]
pub(crate) struct NodeNormal {
    pub node: u32,
    pub condition: u32,
    pub position: Point,
    pub direction: Point,
    /// Small faces count for more, which makes the mean exact on a circle (Max, 1999).
    weight: f64,
}

/// A row's value is the sum over its terms of `factor` times the value along the normal.
#[derive(Clone, Copy)]
pub(crate) struct SlideTerm {
    pub row: u32,
    pub factor: f64,
    pub normal: NodeNormal,
}

fn plus(a: Point, factor: f64, b: Point) -> Point {
    std::array::from_fn(|d| a[d] + factor * b[d])
}

fn unit(vector: Point) -> Point {
    plus([0.0; 3], length(vector).recip(), vector)
}

fn without_noise(direction: Point, noise: f64) -> Point {
    direction.map(|x| if x.abs() < noise { 0.0 } else { x })
}

struct SlidingFaces<'a> {
    conditions: &'a [CompiledDirichlet],
    maps: &'a CellMaps,
    nodes: &'a ContinuousNodes,
    elements: &'a Elements,
}

impl SlidingFaces<'_> {
    /// Each face's own normal at each of its nodes, after `adjust` has had its say. That is told
    /// the cell and the functions of its map at the node.
    fn normals(
        &self,
        adjust: impl Fn(usize, &ShapeValues, Point) -> Point + Sync,
    ) -> Vec<NodeNormal> {
        let tabulate = |element: &Element| {
            let (geometry, places) =
                (self.maps.elements().on(element.reference()), element.nodes());
            let at = |local: usize| (local, geometry.at(places.get(local)));
            let on_side = |locals: Vec<usize>| locals.into_iter().map(at).collect::<Vec<_>>();
            element.side_nodes().into_iter().map(on_side).collect::<Vec<_>>()
        };
        let (tables, adjust) = (&self.elements.map(tabulate), &adjust);
        let mut all = Vec::new();
        for (given, condition) in
            self.conditions.iter().zip(0..).filter(|(given, _)| given.is_normal)
        {
            let faces =
                given.parts.par_iter().filter_map(|held| held.part.as_face(self.maps.shapes()));
            all.par_extend(faces.flat_map_iter(|face| {
                let cell = face.cell as usize;
                let outward = self.maps.shapes().of(cell).outward_normal(face.side);
                tables[cell][usize::from(face.side)].iter().filter_map(move |(local, at)| {
                    let (offset, tangents) = self.maps.evaluate(cell, at);
                    let across = scaled_normal(tangents, outward);
                    length(across).is_normal().then(|| NodeNormal {
                        node: self.nodes.numbering.cell(cell)[*local],
                        position: plus(self.maps.corner(cell, 0), 1.0, offset),
                        direction: adjust(cell, at, unit(across)),
                        weight: length(across).recip(),
                        condition,
                    })
                })
            }));
        }
        all
    }

    /// Those of the surfaces, by their nodes; and for each condition, whether it is on one plane.
    fn surface_normals(&self) -> (Vec<NodeNormal>, Vec<bool>) {
        let own = self.normals(|_, _, normal| normal);
        let mut is_flat = vec![true; self.conditions.len()];
        for same in own.chunk_by(|a, b| a.condition == b.condition) {
            let agrees = |other: &NodeNormal| {
                length(plus(other.direction, -1.0, same[0].direction)) < FLAT_NOISE
            };
            is_flat[same[0].condition as usize] = same.iter().all(agrees);
        }
        let merged = merged(own, &is_flat);
        if self.maps.degree() > 1 || self.elements.degree() == 1 {
            return (merged, is_flat);
        }
        // A facet's own normal would keep the body from turning in a bore, where that between its
        // corners' does not.
        let between_corners = |cell: usize, at: &ShapeValues, own: Point| {
            let corners = self.elements[cell].corner_nodes().iter().zip(at.values());
            unit(corners.fold([0.0; 3], |sum, (&local, share)| {
                let known = of_node(&merged, self.nodes.numbering.cell(cell)[local]).iter();
                let nearest = known
                    .map(|normal| normal.direction)
                    .max_by(|a, b| dot(*a, own).total_cmp(&dot(*b, own)));
                plus(sum, share, nearest.unwrap_or(own))
            }))
        };
        (self::merged(self.normals(between_corners), &is_flat), is_flat)
    }
}

fn of_node(normals: &[NodeNormal], node: u32) -> &[NodeNormal] {
    let rest = &normals[normals.partition_point(|normal| normal.node < node)..];
    &rest[..rest.partition_point(|normal| normal.node == node)]
}

/// One for each surface at each node, ascending. A plane keeps its own where it meets a curve.
fn merged(mut normals: Vec<NodeNormal>, is_flat: &[bool]) -> Vec<NodeNormal> {
    let is_flat = |normal: &NodeNormal| is_flat[normal.condition as usize];
    normals.par_sort_by_key(|normal| {
        (normal.node, !is_flat(normal), std::cmp::Reverse(normal.condition))
    });
    let of_one_node = |normals: &[NodeNormal]| {
        let mut surfaces: Vec<NodeNormal> = Vec::new();
        for normal in normals {
            let least_cosine = if is_flat(normal) { 1.0 - FLAT_NOISE } else { SMOOTH_COSINE };
            match surfaces
                .iter_mut()
                .find(|known| dot(known.direction, normal.direction) > least_cosine)
            {
                Some(known) if is_flat(known) => {}
                Some(known) => {
                    let sum = plus(
                        known.direction.map(|x| x * known.weight),
                        normal.weight,
                        normal.direction,
                    );
                    (known.direction, known.weight) = (unit(sum), length(sum));
                }
                None => surfaces.push(*normal),
            }
        }
        surfaces
    };
    normals.par_chunk_by(|a, b| a.node == b.node).flat_map_iter(of_one_node).collect()
}

/// A hanging node follows others, which must then slide in its place.
fn without_hanging(mut normals: Vec<NodeNormal>, hanging: &ConstraintRows) -> Vec<NodeNormal> {
    let row_of: HashMap<_, _> = hanging.dofs.iter().copied().zip(0..).collect();
    while normals.iter().any(|normal| row_of.contains_key(&normal.node)) {
        let mut passed_on = Vec::new();
        for normal in normals.iter().filter(|normal| row_of.contains_key(&normal.node)) {
            let is_known =
                |known: &NodeNormal| dot(known.direction, normal.direction) > SMOOTH_COSINE;
            let parents = hanging.row(row_of[&normal.node]).into_iter().map(|(node, _)| node);
            let lacking = parents.filter(|&node| !of_node(&normals, node).iter().any(is_known));
            passed_on.extend(lacking.map(|node| NodeNormal { node, ..*normal }));
        }
        normals.retain(|normal| !row_of.contains_key(&normal.node));
        normals.extend(passed_on);
        normals.sort_by_key(|normal| normal.node);
        normals.dedup_by(|a, b| a.node == b.node && dot(a.direction, b.direction) > SMOOTH_COSINE);
    }
    normals
}

/// `coefficients . u` is the sum of some normals' values times their factors.
struct SlideEquation {
    pivot: usize,
    coefficients: Point,
    values: Vec<(f64, NodeNormal)>,
}

/// Gaussian elimination at one node, with each pivot scaled to one.
fn eliminated(normals: &[NodeNormal], mut is_free: [bool; 3]) -> Vec<SlideEquation> {
    let mut equations: Vec<SlideEquation> = Vec::new();
    for &normal in normals {
        let mut coefficients = without_noise(normal.direction, 8.0 * f64::EPSILON);
        let mut values = vec![(1.0, normal)];
        for earlier in &equations {
            let factor = -coefficients[earlier.pivot];
            coefficients = plus(coefficients, factor, earlier.coefficients);
            values.extend(earlier.values.iter().map(|&(own, normal)| (factor * own, normal)));
        }
        let open: Point =
            std::array::from_fn(|d| if is_free[d] { coefficients[d].abs() } else { 0.0 });
        if length(open) < LEAST_SINE {
            continue;
        }
        let pivot = (0..3).max_by(|&a, &b| open[a].total_cmp(&open[b])).expect("there are three");
        let size = coefficients[pivot];
        values.iter_mut().for_each(|(factor, _)| *factor /= size);
        is_free[pivot] = false;
        equations.push(SlideEquation {
            pivot,
            coefficients: coefficients.map(|x| x / size),
            values,
        });
    }
    equations
}

/// Adds the rows of the conditions along normals. What `held` has, which ascends, stays as it is.
pub(crate) fn add_rows(
    conditions: &[CompiledDirichlet],
    (maps, nodes, elements): (&CellMaps, &ContinuousNodes, &Elements),
    layout: VectorLayout,
    held: &[Held],
    rows: &mut ConstraintRows,
) -> Vec<SlideTerm> {
    if !conditions.iter().any(|given| given.is_normal) {
        return Vec::new();
    }
    let (mut normals, is_flat) =
        SlidingFaces { conditions, maps, nodes, elements }.surface_normals();
    let (mut flat, mut curved): (Vec<_>, Vec<_>) =
        normals.iter_mut().partition(|normal| is_flat[normal.condition as usize]);
    flat.iter_mut()
        .for_each(|normal| normal.direction = without_noise(normal.direction, FLAT_NOISE));
    let restraint = |normal: &&mut NodeNormal| (normal.position, normal.direction);
    let of_held = |held: &Held| {
        (held.at.position, std::array::from_fn(|d| f64::from(d == layout.component(held.entry))))
    };
    let exact = flat.iter().map(restraint).chain(held.iter().map(of_held));
    let freeing =
        freeing_normals(&curved.iter().map(restraint).collect::<Vec<_>>(), exact, maps.dim());
    curved
        .iter_mut()
        .zip(freeing.into_iter().flatten())
        .for_each(|(normal, new)| normal.direction = new);
    let mut terms = Vec::new();
    for normals in without_hanging(normals, &nodes.constraints).chunk_by(|a, b| a.node == b.node) {
        let entry = |component| layout.entry(normals[0].node, component);
        let is_free = |c| {
            c < layout.components
                && held.binary_search_by_key(&entry(c), |held| held.entry).is_err()
        };
        for SlideEquation { pivot, coefficients, values } in
            eliminated(normals, [0, 1, 2].map(is_free))
        {
            let (row, mut value) = (rows.dofs.len() as u32, 0.0);
            for (factor, normal) in values.into_iter().filter(|&(factor, _)| factor != 0.0) {
                value += factor
                    * conditions[normal.condition as usize].value_at(normal.position, 0.0, 0);
                terms.push(SlideTerm { row, factor, normal });
            }
            let others = (0..layout.components).filter(|&c| c != pivot && coefficients[c] != 0.0);
            rows.push(entry(pivot), others.map(|c| (entry(c), -coefficients[c])), value);
        }
    }
    terms
}
