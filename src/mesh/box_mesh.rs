//! Meshes of a box, so that a small request can set up a large problem.

use std::f64::consts::PI;
use std::sync::Arc;

use super::box_cells::{corner_steps, filling, node_steps, sides_at};
use super::topology::Topology;
use super::{Boundary, CellMaps, Face, Mesh, Numbering, ascending, parallel};
use super::{CellShapes, Elements};
use crate::element::{Figure, Steps, mix, noise};
use crate::element::{ReferenceCell, Scratch};
use crate::error::{Result, require, require_finite, require_length};

/// Cells and nodes are numbered with x fastest.
#[derive(Clone, Debug)]
pub struct BoxMesh {
    /// The number of cells along each direction; its length is the dimension.
    pub cells: Vec<usize>,
    /// That of the cells which fill each of those; `None` for one hypercube.
    pub figure: Option<Figure>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// Moves inner vertices at random by up to this share of a cell, along each direction.
    pub distortion: f64,
    pub seed: u64,
    /// The Kershaw map's parameter; 1 leaves the mesh alone.
    pub kershaw: f64,
    pub geometry_degree: usize,
    /// The height, as a share of a cell, of a smooth wave that curves the cells.
    pub bend: f64,
}

impl BoxMesh {
    /// The unit box in equal cells.
    pub fn unit(cells: Vec<usize>) -> Self {
        Self {
            lower: vec![0.0; cells.len()],
            upper: vec![1.0; cells.len()],
            cells,
            figure: None,
            distortion: 0.0,
            seed: 0,
            kershaw: 1.0,
            geometry_degree: 1,
            bend: 0.0,
        }
    }

    pub fn check(&self) -> Result<()> {
        let dim = self.dim();
        require!((1..=3).contains(&dim), "cells has {dim} entries; give 1 to 3, one per direction");
        let figure = self.reference().figure();
        require!(
            figure.dim() == dim && !filling(figure).is_empty(),
            "shape: a box in {dim}D cannot be made of {}",
            figure.plural()
        );
        self.geometry()?;
        for (field, corner) in [("lower", &self.lower), ("upper", &self.upper)] {
            require_length(field, corner.len(), dim, "one per direction")?;
            require_finite(field, corner)?;
        }
        for d in 0..dim {
            let (lower, upper) = (self.lower[d], self.upper[d]);
            require!(self.cells[d] > 0, "cells[{d}] is 0; it must be positive");
            require!(lower < upper, "upper[{d}] is {upper}; it must be above lower[{d}] = {lower}");
        }
        for (field, share) in [("distortion", self.distortion), ("bend", self.bend)] {
            require!((0.0..0.5).contains(&share), "{field} is {share}; allowed is [0, 0.5)");
        }
        require!(
            self.bend == 0.0 || self.geometry_degree > 1,
            "bend needs a geometry_degree above 1"
        );
        let kershaw = self.kershaw;
        require!(kershaw > 0.0 && kershaw <= 1.0, "kershaw is {kershaw}; allowed is (0, 1]");
        Ok(())
    }

    pub fn dim(&self) -> usize {
        self.cells.len()
    }

    /// Wide enough for any request, so that an absurd one can be refused with its size.
    pub fn n_cells(&self) -> u128 {
        let each = filling(self.reference().figure()).len() as u128;
        self.cells.iter().fold(each, |count, &n| count.saturating_mul(n as u128))
    }

    pub fn n_nodes(&self, degree: usize) -> u128 {
        self.nodes_along(degree).map(|n| n as u128).product()
    }

    pub fn n_boundary_nodes(&self, degree: usize) -> u128 {
        self.n_nodes(degree) - self.nodes_along(degree).map(|n| n as u128 - 2).product::<u128>()
    }

    pub fn reference(&self) -> ReferenceCell {
        self.figure.unwrap_or(Figure::cube(self.dim())).reference()
    }

    pub fn shapes(&self) -> CellShapes {
        CellShapes::uniform(self.reference(), self.n_cells() as usize)
    }

    /// The elements of the cells' maps.
    pub fn geometry(&self) -> Result<Elements> {
        CellMaps::elements_of(&self.shapes(), self.geometry_degree)
    }

    pub fn maps(&self) -> Result<CellMaps> {
        let (dim, elements) = (self.dim(), self.geometry()?);
        let (element, in_box) = (elements.largest(), filling(self.reference().figure()));
        if element.degree() == 1 {
            let corners = self.numbering(1).table;
            return CellMaps::of_vertices(&self.shapes(), self.vertices(), corners).finite();
        }
        let from_vertices = element.of_degree(1).values_at(&element.nodes());
        let fill =
            |(scratch, vertices): &mut (Scratch, Vec<f64>), cell: usize, nodes: &mut [f64]| {
                let first = place_in(&self.cells, cell / in_box.len());
                vertices.clear();
                for &corner in in_box[cell % in_box.len()] {
                    let vertex = std::array::from_fn(|d| first[d] + corner_steps(corner)[d]);
                    vertices.extend(&self.unit_vertex(vertex)[..dim]);
                }
                nodes.copy_from_slice(from_vertices.apply(scratch, vertices, dim));
                nodes.chunks_exact_mut(dim).for_each(|node| self.bend_and_scale(node));
            };
        CellMaps::from_fn(elements.clone(), fill).finite()
    }

    /// The host memory that [`Self::maps`] takes.
    pub fn map_bytes(&self) -> u128 {
        let dim = self.dim();
        match self.geometry_degree {
            1 => self.corner_bytes() + self.n_nodes(1) * 8 * dim as u128,
            degree => self.n_cells() * (8 * dim * self.reference().n_points(degree + 1)) as u128,
        }
    }

    fn corner_bytes(&self) -> u128 {
        self.n_cells() * 4 * self.reference().n_corners() as u128
    }

    /// The most host memory that [`Mesh::from_box`] takes.
    pub fn mesh_bytes(&self) -> u128 {
        let corners = if self.geometry_degree == 1 { 0 } else { self.corner_bytes() };
        let n_faces: u128 = self.cells.iter().map(|&n| 2 * self.n_cells() / n as u128).sum();
        self.map_bytes() + corners + 3 * n_faces * size_of::<Face>() as u128
    }

    /// As [`Self::numbering`], and at degree one with the table of `corners` if that is there already.
    pub fn numbering_beside(&self, corners: Option<&Arc<Vec<u32>>>, degree: usize) -> Numbering {
        let Some(table) = corners.filter(|_| degree == 1).cloned() else {
            return self.numbering(degree);
        };
        let spans = self.shapes().spans(ReferenceCell::n_corners);
        Numbering { n_nodes: self.n_nodes(1) as usize, spans, table }
    }

    pub fn numbering(&self, degree: usize) -> Numbering {
        let along: Vec<_> = self.nodes_along(degree).collect();
        let node =
            |at: Steps| (0..self.dim()).rev().fold(0, |node, d| node * along[d] + at[d]) as u32;
        let pattern: Vec<_> = node_steps(self.reference(), degree).into_iter().map(node).collect();
        let steps: [usize; 3] =
            std::array::from_fn(|d| degree * along.iter().take(d).product::<usize>());
        let table = for_each_place(&self.cells, pattern.len(), |place, nodes| {
            let first = (0..3).map(|d| place[d] * steps[d]).sum::<usize>() as u32;
            nodes.iter_mut().zip(&pattern).for_each(|(node, offset)| *node = first + offset);
        });
        Numbering {
            n_nodes: along.iter().product(),
            spans: self.shapes().spans(|shape| shape.n_points(degree + 1)),
            table: table.into(),
        }
    }

    /// The nodes on all sides, ascending.
    pub fn boundary_nodes(&self, degree: usize) -> Vec<u32> {
        let along: Vec<_> = self.nodes_along(degree).collect();
        let row_nodes = |row: usize| {
            let mut rest = row;
            let on_side = along[1..].iter().any(|n| {
                let at = rest % n;
                rest /= n;
                at == 0 || at == n - 1
            });
            let step = if on_side { 1 } else { along[0] - 1 };
            (0..along[0]).step_by(step).map(move |x| (row, x))
        };
        let rows = 0..along[1..].iter().product();
        rows.flat_map(row_nodes).map(|(row, x)| (row * along[0] + x) as u32).collect()
    }

    fn nodes_along(&self, degree: usize) -> impl Iterator<Item = usize> {
        self.cells.iter().map(move |n| n * degree + 1)
    }

    fn vertices(&self) -> Vec<f64> {
        let along: Vec<_> = self.nodes_along(1).collect();
        for_each_place(&along, self.dim(), |place, vertex: &mut [f64]| {
            vertex.iter_mut().zip(self.unit_vertex(place)).for_each(|(x, unit)| *x = unit);
            self.bend_and_scale(vertex);
        })
    }

    /// A vertex's place in the unit box. Those on a side stay on it, so the volume is kept.
    fn unit_vertex(&self, vertex: [usize; 3]) -> [f64; 3] {
        let key = vertex.iter().fold(self.seed, |key, &at| mix(key) ^ at as u64);
        let mut position = [0.0; 3];
        for (d, &n) in self.cells.iter().enumerate() {
            let noise = noise(mix(key) ^ d as u64);
            let shift =
                if vertex[d] == 0 || vertex[d] == n { 0.0 } else { self.distortion * noise };
            position[d] = (vertex[d] as f64 + shift) / n as f64;
            if d > 0 && self.kershaw < 1.0 {
                position[d] = kershaw(self.kershaw, position[0], position[d]);
            }
        }
        position
    }

    fn bend_and_scale(&self, node: &mut [f64]) {
        // About four cells to a wave, so that cells stay curved however fine the mesh is.
        let wave = |(x, n): (&f64, &usize)| (PI * x * n.div_ceil(2) as f64).sin();
        let height = match self.bend {
            0.0 => 0.0,
            bend => bend * node.iter().zip(&self.cells).map(wave).product::<f64>(),
        };
        for (d, x) in node.iter_mut().enumerate() {
            let unit = if height == 0.0 { *x } else { *x + height / self.cells[d] as f64 };
            *x = self.lower[d] + unit * (self.upper[d] - self.lower[d]);
        }
    }
}

/// The place of an entry in a lattice with x fastest.
fn place_in(along: &[usize], mut index: usize) -> [usize; 3] {
    let mut place = [0; 3];
    for (at, n) in place.iter_mut().zip(along) {
        (*at, index) = (index % n, index / n);
    }
    place
}

/// `width` values for each entry of a lattice.
fn for_each_place<T: Copy + Default + Send + Sync>(
    along: &[usize],
    width: usize,
    fill: impl Fn([usize; 3], &mut [T]) + Sync,
) -> Vec<T> {
    let mut values = parallel::filled(T::default(), along.iter().product::<usize>() * width);
    // Divisions would take longer than the rest, so a place is found from the one before.
    let fill_next = |last: &mut Option<(usize, [usize; 3])>, index: usize, values: &mut [T]| {
        let place = match *last {
            Some((before, [x, y, z])) if before + 1 == index && x + 1 < along[0] => [x + 1, y, z],
            _ => place_in(along, index),
        };
        *last = Some((index, place));
        fill(place, values);
    };
    parallel::fill_rows(&mut values, width, &fill_next);
    values
}

impl Mesh {
    /// The sides are the boundaries 1 to `2 * dim`: xmin, xmax, ymin and so on.
    pub fn from_box(shape: &BoxMesh) -> Result<Self> {
        shape.check()?;
        super::require_countable(shape.n_cells())?;
        let maps = shape.maps()?;
        let numbering = shape.numbering_beside(maps.corner_table(), 1);
        let topology = Topology::new(&shape.shapes(), numbering.n_nodes, numbering.table);
        let mut mesh = Self {
            lattice: Some(shape.clone()),
            is_connected: true,
            ..Self::unconnected(maps, topology)
        };
        let per_box = filling(shape.reference().figure()).len();
        let (n_boxes, mut stride) = (mesh.n_cells() / per_box, 1);
        for (d, &n) in shape.cells.iter().enumerate() {
            for (end, layer, suffix) in [(0, 0, "min"), (1, n - 1, "max")] {
                let rows = (layer * stride..n_boxes).step_by(stride * n);
                let firsts =
                    rows.flat_map(|first| first..first + stride).map(|k| (k * per_box) as u32);
                let sides = &sides_at(shape.reference(), d, end);
                let faces_of = |first| {
                    sides.iter().map(move |&(cell, side)| Face { cell: first + cell, side })
                };
                mesh.boundaries.push(Boundary {
                    id: Some((2 * d + end + 1) as u32),
                    name: Some(format!("{}{suffix}", ["x", "y", "z"][d])),
                    faces: firsts.flat_map(faces_of).collect(),
                });
            }
            stride *= n;
        }
        mesh.exterior =
            ascending(mesh.boundaries.iter().flat_map(|side| &side.faces).copied().collect());
        Ok(mesh)
    }
}

/// The Kershaw map of the CEED benchmarks: six layers along x that squeeze `t` to either side.
fn kershaw(epsilon: f64, x: f64, t: f64) -> f64 {
    let to_right = |t: f64| if t <= 0.5 { (2.0 - epsilon) * t } else { 1.0 + epsilon * (t - 1.0) };
    let (left, right) = (1.0 - to_right(1.0 - t), to_right(t));
    let (layer, s) = ((6.0 * x).floor(), (6.0 * x).fract());
    let right_share = match layer as usize {
        0 => 0.0,
        1 | 4 => s,
        2 => 1.0 - s / 2.0,
        3 => (1.0 - s) / 2.0,
        _ => 1.0,
    };
    left + (right - left) * right_share
}
