//! Finds the edges and faces that are pieces of larger ones.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashSet;
use rayon::prelude::*;

use super::entities::Entities;
use super::topology::Topology;
use crate::element::Patch;
use crate::error::{Result, require};

/// Below this share of the whole, doubles cannot tell where a piece lies.
const SMALLEST_PIECE: f64 = f64::EPSILON;

/// Where a piece lies in the coordinates of the whole.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub from: [f64; 2],
    pub size: [f64; 2],
}

/// A cell's edge or face that is a piece of another cell's.
#[derive(Clone, Debug)]
pub(super) struct Hanging {
    /// Slots, as [`Entities`] counts them.
    pub coarse: u32,
    pub fine: u32,
    /// The corners of the reference cell that span the fine one along the coarse one's axes.
    pub fine_corners: Patch,
    pub window: Window,
}

/// The hanging entities, with those of one coarse entity adjacent.
pub(super) fn find(topology: &Topology, entities: &Entities) -> Result<Vec<Hanging>> {
    if topology.midpoints.is_empty() || entities.dim == 0 {
        return Ok(Vec::new());
    }
    require!(
        topology.dim() < 3 || topology.shapes.are_hypercubes(),
        "the mesh has hanging nodes, which in 3D only a mesh of hexahedra may have"
    );
    let are_faces = entities.dim + 1 == topology.dim();
    let (descent, n_found) = (Descent::new(topology), AtomicUsize::new(0));
    let add_pieces = |mut hanging: Vec<Hanging>, slots: &[u32]| {
        let (coarse, before) = (slots[0], hanging.len());
        descent.visit_pieces(topology, entities.written(coarse), |piece, window| {
            let Some(&fine) = entities.find(piece).first() else { return true };
            let order = topology.seams.original(piece).places_in(entities.patch(fine));
            let part = entities.local(fine);
            hanging.push(Hanging {
                coarse,
                fine,
                fine_corners: order.pick(part.corners()),
                window,
            });
            false
        })?;
        let own = &hanging[before..];
        if own.is_empty() {
            return Ok(hanging);
        }
        let areas = own.iter().map(|piece| piece.window.size[0] * piece.window.size[1]);
        require!(
            !are_faces || (areas.sum::<f64>() - 1.0).abs() < 1e-9,
            "finer cells cover only a part of a face of cell {}",
            entities.face(coarse).cell
        );
        let total = n_found.fetch_add(own.len(), Relaxed) + own.len();
        require!(total <= entities.owners().len(), "{TANGLED}");
        Ok(hanging)
    };
    let wholes = entities.par_groups().filter(|slots| !are_faces || slots.len() == 1);
    // All are collected, so that a partly covered face is the first such in the mesh.
    let parts: Vec<Result<_>> = wholes.try_fold(Vec::new, add_pieces).collect();
    Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// Lists the centres inside each quadrilateral under both of the lines that cross there.
/// Refinement in one direction at a time knows each under one only.
pub(super) fn complete_centres(topology: &mut Topology, quadrilaterals: &[Patch]) -> Result<()> {
    let descent = Descent::new(topology);
    for &whole in quadrilaterals {
        loop {
            let mut missing = Vec::new();
            descent.visit_pieces(topology, whole, |piece, _| {
                if let Some(centre) = topology.centre(piece) {
                    let lines = (0..2).filter_map(|direction| topology.cut(piece, direction));
                    let unknown = lines.filter(|&line| topology.midpoint(line).is_none());
                    missing.extend(unknown.map(|line| (line, centre)));
                }
                true
            })?;
            if missing.is_empty() {
                break;
            }
            missing.into_iter().for_each(|(line, centre)| topology.set_midpoint(line, centre));
        }
    }
    Ok(())
}

const TANGLED: &str =
    "the hanging vertices do not come from halving edges, or go over 52 levels deep";

/// Walks through the halves of patches. The limits are far above what any refinement needs; they
/// stop a file whose midpoints refer to each other.
struct Descent {
    most_pieces: usize,
    /// Of all walks that have ended.
    steps: AtomicUsize,
}

impl Descent {
    fn new(topology: &Topology) -> Self {
        let most_pieces = 16 * topology.midpoints.len();
        Self { most_pieces, steps: AtomicUsize::new(0) }
    }

    /// Visits each piece once, and goes on into those for which `visit` returns true.
    fn visit_pieces(
        &self,
        topology: &Topology,
        whole: Patch,
        mut visit: impl FnMut(Patch, Window) -> bool,
    ) -> Result<()> {
        let mut seen = HashSet::default();
        let (mut open, mut steps) = (Vec::new(), 0);
        let mut next = Some((whole, Window { from: [0.0; 2], size: [1.0; 2] }));
        while let Some((patch, window)) = next {
            for direction in 0..patch.dim() {
                let halves = patch.halves(direction, |ends| topology.midpoint(ends));
                for (end, half) in halves.into_iter().flatten().enumerate() {
                    let mut window = window;
                    window.size[direction] /= 2.0;
                    window.from[direction] += end as f64 * window.size[direction];
                    let in_bounds = seen.len() < self.most_pieces;
                    require!(in_bounds && window.size[direction] >= SMALLEST_PIECE, "{TANGLED}");
                    steps += 1;
                    if seen.insert(half) && visit(half, window) {
                        open.push((half, window));
                    }
                }
            }
            next = open.pop();
        }
        require!(
            steps == 0 || self.steps.fetch_add(steps, Relaxed) + steps <= 64 * self.most_pieces,
            "{TANGLED}"
        );
        Ok(())
    }
}
