//! Groups a level's nodes into aggregates, around roots that are more than two steps apart
//! (Bell, Dalton and Olson, 2012). The result does not depend on the order of the threads.

use super::algebraic::Algebraic;
use super::loops::{
    ClaimNeighbours, CompareNeighbours, CountAggregates, DecideRoots, FindReach, FindStiffness,
    FlagEntries, JoinNearest, Neighbours, NumberAggregates, Search, SpreadStates, StartSearch,
};
use crate::backend::{Buffer, ElementType, Queue, Sparsity};
use crate::error::Result;
use crate::space::{Algebra, scan};

/// Nodes whose diagonals differ by more than this lie in different materials.
const CONTRAST: f64 = 30.0;

/// What decides which of a node's neighbours are near.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fabric {
    Bricks,
    /// Any cells but hypercubes.
    Unstructured,
    Slender,
}

impl Fabric {
    /// A neighbour is near within this many times the square of the distance to the nearest. On
    /// stretched bricks, distance tells the direction to coarsen in where the matrix's entries do not.
    fn reach(self) -> f64 {
        match self {
            Self::Bricks => 5.0,
            // A part's walls are a few cells thick, and larger aggregates cannot bend with them.
            Self::Unstructured => 3.0,
            // Enough for the nodes through a thin cell of degree three to form one aggregate.
            Self::Slender => 12.0,
        }
    }
}

/// A row with this many times the mean number of entries, as of a node that a whole face is tied
/// to, would couple all of their aggregates if it were smoothed.
const HUB_RATIO: usize = 12;

/// In a slender body, smoothing the nodes that have this many neighbours for each near one would
/// only widen the stencil, which makes a factorisation many times dearer.
const THIN_RATIO: usize = 6;

/// The share of the nodes that may have other neighbours before the aggregates are found anew.
const MOST_CHANGED: f64 = 0.02;

pub struct Aggregates {
    /// From each node to its aggregate, if it has one.
    pub of_nodes: Sparsity,
    /// What each of the matrix's entries is to the prolongation.
    pub flags: Buffer,
    fabric: Fabric,
    contrast: f64,
}

impl Aggregates {
    pub fn new(queue: &Queue, problem: &Algebraic, fabric: Fabric) -> Result<Self> {
        let found = Self::with_contrast(queue, problem, fabric, CONTRAST)?;
        // Where the material changes from each node to the next, there is none to keep apart.
        if 2 * found.of_nodes.n_columns <= found.of_nodes.n_entries() {
            return Ok(found);
        }
        drop(found);
        Self::with_contrast(queue, problem, fabric, f64::INFINITY)
    }

    fn with_contrast(
        queue: &Queue,
        problem: &Algebraic,
        fabric: Fabric,
        contrast: f64,
    ) -> Result<Self> {
        let couplings = Couplings::new(queue, problem, fabric, contrast)?;
        let roots = find_roots(queue, couplings.graph(problem), problem.n_nodes())?;
        let of_nodes = numbered(queue, problem, &roots)?;
        Ok(Self { of_nodes, flags: couplings.flags, fabric, contrast })
    }

    /// Whether most nodes still have the neighbours that they had, wherever they have moved.
    pub fn suit(&self, problem: &Algebraic, algebra: &Algebra) -> Result<bool> {
        let queue = &algebra.queue;
        let now = Couplings::new(queue, problem, self.fabric, self.contrast)?;
        let changed = queue.zeros(problem.n_nodes(), ElementType::F64)?;
        let compare = CompareNeighbours {
            graph: now.graph(problem),
            before: self.flags.flags(),
            changed: changed.reals(),
        };
        queue.for_each(problem.n_nodes(), &compare)?;
        Ok(algebra.dot_now(&changed, &changed)? <= MOST_CHANGED * problem.n_nodes() as f64)
    }
}

/// Which of a matrix's entries join neighbours.
struct Couplings {
    flags: Buffer,
    stiffness: Buffer,
    contrast: f64,
}

impl Couplings {
    fn new(queue: &Queue, problem: &Algebraic, fabric: Fabric, contrast: f64) -> Result<Self> {
        let (pattern, n_nodes) = (&problem.matrix.pattern, problem.n_nodes());
        let couplings = Self {
            flags: queue.zeros(pattern.n_entries(), ElementType::Byte)?,
            stiffness: queue.zeros(n_nodes, ElementType::F64)?,
            contrast,
        };
        let graph = couplings.graph(problem);
        let longest_row = HUB_RATIO * pattern.n_entries().div_ceil(n_nodes);
        let find =
            FindStiffness { matrix: problem.blocks(), stiffness: graph.stiffness, longest_row };
        queue.for_each(n_nodes, &find)?;
        let reach = queue.zeros(n_nodes, ElementType::F64)?;
        let factor = fabric.reach();
        queue.for_each(n_nodes, &FindReach { graph, factor, reach: reach.reals() })?;
        let flag = FlagEntries {
            reach: reach.reals(),
            n_modes: problem.nodes.n_modes(),
            thin_ratio: if fabric == Fabric::Slender { THIN_RATIO } else { 0 },
            graph,
        };
        queue.for_each(n_nodes, &flag)?;
        Ok(couplings)
    }

    fn graph<'a>(&'a self, problem: &'a Algebraic) -> Neighbours<'a> {
        Neighbours {
            rows: problem.matrix.pattern.rows(),
            flags: self.flags.flags(),
            positions: problem.nodes.positions.reals(),
            stiffness: self.stiffness.reals(),
            contrast: self.contrast,
        }
    }
}

/// One more than the root of each node's aggregate, or zero.
fn find_roots(queue: &Queue, graph: Neighbours, n_nodes: usize) -> Result<Buffer> {
    let per_node = || queue.zeros(n_nodes, ElementType::U32);
    let (roots, states, least) = (per_node()?, per_node()?, per_node()?);
    let search =
        Search { graph, roots: roots.indices(), states: states.indices(), least: least.indices() };
    queue.for_each(n_nodes, &StartSearch { search })?;
    let last_open_round = queue.zeros(1, ElementType::U32)?;
    for round in 1.. {
        queue.check_wanted()?;
        queue.for_each(n_nodes, &SpreadStates { search })?;
        let decide = DecideRoots { search, last_open_round: last_open_round.indices(), round };
        queue.for_each(n_nodes, &decide)?;
        if queue.download::<u32>(&last_open_round)? != [round as u32] {
            break;
        }
    }
    queue.for_each(n_nodes, &ClaimNeighbours { search })?;
    for _ in 0..2 {
        let before = &states;
        queue.copy(&roots, before)?;
        let join = JoinNearest { graph, before: before.indices(), roots: roots.indices() };
        queue.for_each(n_nodes, &join)?;
    }
    Ok(roots)
}

/// In the order of their roots, which keeps neighbours together.
fn numbered(queue: &Queue, problem: &Algebraic, roots: &Buffer) -> Result<Sparsity> {
    let n_nodes = problem.n_nodes();
    let numbers = queue.zeros(n_nodes + 1, ElementType::U32)?;
    let offsets = queue.zeros(n_nodes + 1, ElementType::U32)?;
    let count = CountAggregates {
        matrix: problem.blocks(),
        roots: roots.indices(),
        is_root: numbers.indices(),
        is_placed: offsets.indices(),
    };
    queue.for_each(n_nodes, &count)?;
    let of_nodes = Sparsity {
        n_columns: scan(queue, &numbers)?,
        columns: queue.zeros(scan(queue, &offsets)?, ElementType::U32)?.into(),
        offsets: offsets.into(),
    };
    let number = NumberAggregates {
        roots: roots.indices(),
        numbers: numbers.indices(),
        aggregates: of_nodes.rows(),
    };
    queue.for_each(n_nodes, &number)?;
    Ok(of_nodes)
}
