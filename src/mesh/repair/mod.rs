//! Mends inverted cells one at a time, by moving the nodes around each.
//!
//! An attempt frees the nodes of some *core* cells (`zone`) and moves them (`descent`) until det J
//! is well above zero (`goal`). If it fails, it leaves no trace, and the cells that were in its way
//! join the core. Nodes on flat faces may slide in their planes. Only when that no longer helps are
//! the nodes on other surfaces freed.

mod descent;
mod gauge;
mod goal;
mod surroundings;
mod zone;

use foldhash::HashMap;

use self::gauge::{Gauge, Gauges};
use self::goal::CellGoal;
use self::surroundings::Surroundings;
use self::zone::{Footing, FreeNode, Member, NodeKey, Zone};
use super::{ByShape, CellMaps, Mesh, invalid_cells};
use crate::element::{Point, length};
use crate::error::{Error, Result, invalid};

/// A mesh with more cells that resist is tangled as a whole, and each costs the most time.
const MAX_FAILURES: usize = 20;

/// What [`Mesh::repaired`] did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Repair {
    /// Those that were invalid, ascending, by the file's numbers if there are any.
    pub cells: Vec<u64>,
    pub n_moved_nodes: usize,
    /// Those of them on the exterior, on a group of faces or edges, or between regions.
    pub n_moved_surface_nodes: usize,
    pub largest_surface_move: f64,
}

/// Shares of the straight cell's det J. A good margin ends the search.
const GOOD: f64 = 0.12;
/// If none is found, a fair one is still better than a changed surface,
const FAIR: f64 = 0.05;
/// and a poor one better than a refusal.
const POOR: f64 = 0.005;
/// How often the core may grow: enough to get through a boundary layer.
const MAX_ATTEMPTS: usize = 12;
/// More cells than this in a core are no local fault.
const MAX_CORE: usize = 200;

impl Mesh {
    /// The same mesh with every cell valid throughout. Stops with the first error of `go_on`.
    pub fn repaired(&self, go_on: impl Fn() -> Result<()> + Sync) -> Result<(Mesh, Repair)> {
        let invalid = invalid_cells(&self.maps, &go_on)?;
        if invalid.is_empty() {
            return Ok((self.clone(), Repair::default()));
        }
        let mut mender = Mender::new(self);
        let mut left = invalid.clone();
        // A cell that resists may yield once its neighbours are mended.
        while !left.is_empty() {
            let still_left = mender.mend_all(&left, &go_on)?;
            if still_left.len() == left.len() || still_left.len() > MAX_FAILURES {
                return Err(refusal(&self.numbers_of(&still_left), self));
            }
            left = still_left;
        }

        let on_surface = mender.moved_where(|place| place != Footing::Inside);
        let repair = Repair {
            cells: self.numbers_of(&invalid),
            n_moved_nodes: mender.moves.len(),
            n_moved_surface_nodes: on_surface.count,
            largest_surface_move: on_surface.largest,
        };
        let mut mesh = self.with_maps(mender.maps())?;
        let Moved { count, largest } = mender.moved_where(|place| place == Footing::Surface);
        if count > 0 {
            mesh.warnings.push(format!(
                "the repair had to reshape the boundary or an interface; nodes moved there: \
                 {count}, by up to {largest:.2e}"
            ));
        }
        Ok((mesh, repair))
    }

    fn numbers_of(&self, cells: &[u32]) -> Vec<u64> {
        let number = |&cell: &u32| self.names.label(cell as usize).unwrap_or(cell.into());
        super::ascending(cells.iter().map(number).collect())
    }
}

fn refusal(left: &[u64], mesh: &Mesh) -> Error {
    let kind = if mesh.names.label(0).is_some() { "elements" } else { "cells" };
    let (listed, others) = left.split_at(left.len().min(MAX_FAILURES));
    let others = match others.len() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    invalid!(
        "the repair leaves {kind} {listed:?}{others} inverted or collapsed. `sumfac optimize` \
         moves all nodes and may untangle them; otherwise mesh more finely there"
    )
}

/// How far a node is from where the mesh had it.
struct Move {
    by: Point,
    place: Footing,
}

/// Some nodes that moved, and how far the furthest went.
struct Moved {
    count: usize,
    largest: f64,
}

/// What came of freeing some nodes.
struct Attempt {
    /// The least among the invalid cell and the neighbours that have suffered.
    margin: f64,
    /// That of the invalid cell alone.
    own_margin: f64,
    /// The cells that were in the way.
    resisting: Vec<u32>,
    changed: Vec<(u32, Vec<f64>)>,
    moves: Vec<(FreeNode, Point)>,
}

/// A mesh, and what has changed in it so far.
struct Mender<'a> {
    mesh: &'a Mesh,
    surroundings: Surroundings<'a>,
    gauges: ByShape<Gauges>,
    /// The `[node][coordinate]` of each cell that has changed.
    changed: HashMap<u32, Vec<f64>>,
    moves: HashMap<NodeKey, Move>,
}

impl<'a> Mender<'a> {
    fn new(mesh: &'a Mesh) -> Self {
        Self {
            mesh,
            surroundings: Surroundings::new(mesh),
            gauges: mesh.maps.elements().map(Gauges::new),
            changed: HashMap::default(),
            moves: HashMap::default(),
        }
    }

    /// Returns the cells that are still invalid.
    fn mend_all(&mut self, cells: &[u32], go_on: &impl Fn() -> Result<()>) -> Result<Vec<u32>> {
        let mut left = Vec::new();
        for &cell in cells {
            if left.len() > MAX_FAILURES || !self.mend(cell, go_on)? {
                left.push(cell);
            }
        }
        Ok(left)
    }

    fn mend(&mut self, cell: u32, go_on: &impl Fn() -> Result<()>) -> Result<bool> {
        // The moves for a neighbour may have mended it.
        if self.gauge(cell).margin(&self.nodes(cell)) >= GOOD {
            return Ok(true);
        }
        for (frees_surfaces, enough) in [(false, FAIR), (true, POOR)] {
            let best = self.best_attempt(cell, frees_surfaces, go_on)?;
            if best.margin >= enough {
                self.keep(best);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn best_attempt(
        &self,
        cell: u32,
        frees_surfaces: bool,
        go_on: &impl Fn() -> Result<()>,
    ) -> Result<Attempt> {
        let mut core = vec![cell];
        let mut best = self.attempt(&core, frees_surfaces, &[], go_on)?;
        let mut resisting = best.resisting.clone();
        for _ in 1..MAX_ATTEMPTS {
            resisting.retain(|cell| !core.contains(cell));
            core.extend(&resisting);
            if best.margin >= GOOD || resisting.is_empty() || core.len() > MAX_CORE {
                break;
            }
            let attempt = self.attempt(&core, frees_surfaces, &best.moves, go_on)?;
            resisting.clone_from(&attempt.resisting);
            // Then no neighbour is to blame, but the cell's own nodes that may not move.
            let is_stuck =
                attempt.own_margin < FAIR && (attempt.own_margin - best.own_margin).abs() < 1e-3;
            if attempt.margin > best.margin {
                best = attempt;
            }
            if is_stuck {
                break;
            }
        }
        Ok(best)
    }

    /// The invalid cell is the first of the `core`. The search goes on from the `earlier` moves.
    fn attempt(
        &self,
        core: &[u32],
        frees_surfaces: bool,
        earlier: &[(FreeNode, Point)],
        go_on: &impl Fn() -> Result<()>,
    ) -> Result<Attempt> {
        let zone = Zone::new(&self.surroundings, core, frees_surfaces);
        let goals = zone.cells.iter().map(|Member { cell, free }| {
            CellGoal::new(self.gauge(*cell), self.nodes(*cell), free, *cell == core[0])
        });
        let mut goals: Vec<_> = goals.collect();
        let earlier: HashMap<_, _> = earlier.iter().map(|(node, by)| (node.key, *by)).collect();
        let start = |node: &FreeNode| earlier.get(&node.key).copied().unwrap_or_default();
        let start = zone.nodes.iter().map(start).collect();
        let moves = descent::moves(&mut goals, &zone.nodes, self.thickness(core[0]), start, go_on)?;

        let cells = || zone.cells.iter().map(|member| member.cell).zip(&goals);
        let resisting = cells().filter(|(_, goal)| goal.resists(&moves));
        let changed = cells().filter(|(_, goal)| goal.is_changed_by(&moves));
        let margins = goals.iter().filter_map(|goal| goal.margin_at_stake(&moves));
        Ok(Attempt {
            margin: margins.fold(f64::INFINITY, f64::min),
            own_margin: goals[0].margin_at_stake(&moves).expect("the invalid cell is first"),
            resisting: resisting.map(|(cell, _)| cell).collect(),
            changed: changed.map(|(cell, goal)| (cell, goal.moved(&moves))).collect(),
            moves: zone.nodes.into_iter().zip(moves).filter(|(_, by)| *by != [0.0; 3]).collect(),
        })
    }

    fn keep(&mut self, attempt: Attempt) {
        self.changed.extend(attempt.changed);
        for (node, by) in attempt.moves {
            let unmoved = Move { by: [0.0; 3], place: node.place };
            let total = &mut self.moves.entry(node.key).or_insert(unmoved).by;
            (0..3).for_each(|d| total[d] += by[d]);
        }
    }

    fn moved_where(&self, is_counted: impl Fn(Footing) -> bool) -> Moved {
        let nodes = || self.moves.values().filter(|node| is_counted(node.place));
        let largest = nodes().map(|node| length(node.by)).fold(0.0, f64::max);
        Moved { count: nodes().count(), largest }
    }

    /// The length of a cell's shortest edge, unless that is collapsed.
    fn thickness(&self, cell: u32) -> f64 {
        let lengths = || self.mesh.maps.edge_lengths(cell as usize);
        let longest = lengths().fold(0.0, f64::max);
        lengths().filter(|&length| length > 1e-6 * longest).fold(longest, f64::min)
    }

    fn gauge(&self, cell: u32) -> Gauge<'_> {
        self.gauges[cell as usize].of(&self.mesh.maps, cell as usize)
    }

    fn nodes(&self, cell: u32) -> Vec<f64> {
        let original = || self.mesh.maps.cell(cell as usize).to_vec();
        self.changed.get(&cell).cloned().unwrap_or_else(original)
    }

    fn maps(&self) -> CellMaps {
        let Self { mesh: Mesh { maps, .. }, changed, .. } = self;
        CellMaps::from_fn(maps.elements().clone(), |(), cell, nodes| {
            match changed.get(&(cell as u32)) {
                Some(changed) => nodes.copy_from_slice(changed),
                None => nodes.copy_from_slice(&maps.cell(cell)),
            }
        })
    }
}
