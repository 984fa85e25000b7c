//! Cuts cells into their children.

use rayon::prelude::*;

use super::entities::Entities;
use super::groups::ascending;
use super::topology::Topology;
use super::{Boundary, CellMaps, CellPart, Face, Mesh, Region, Support, build, hanging, parallel};
use super::{CellShapes, Elements, Numbering, Spans, bisection};
use crate::element::{ChildCell, Element, ReferenceCell, difference, length};
use crate::error::require;
use crate::error::{Result, invalid};
use std::collections::BTreeSet;

/// How each cell is cut.
pub(super) struct Cuts {
    /// A shape and its children. One that stays whole is its own child.
    pub kinds: Vec<(ReferenceCell, Vec<ChildCell>)>,
    pub of_cell: Vec<u16>,
}

impl Cuts {
    /// Halves the marked cells along every direction.
    fn halving(maps: &CellMaps, marked: &[bool]) -> Self {
        let mut kinds = Vec::new();
        let firsts = maps.shapes().map(|shape| {
            let whole = ChildCell { figure: shape.figure(), corners: shape.parts(0).to_vec() };
            kinds.push((shape, vec![whole]));
            kinds.extend(shape.cuts().iter().map(|cut| (shape, cut.clone())));
            (kinds.len() - shape.cuts().len()) as u16
        });
        // A tetrahedron is cut around the shortest of its inner diagonals.
        let diagonal = |cell: usize, cut: &[ChildCell]| {
            let sum = |end: usize| {
                let corners = cut[cut.len() - 1].corners[end].corners();
                corners.map(|corner| maps.corner(cell, corner)).fold([0.0; 3], difference)
            };
            length(difference(sum(0), sum(1)))
        };
        let choose = |cell: usize| match maps.shapes().of(cell).cuts() {
            _ if !marked[cell] => firsts[cell] - 1,
            [_] => firsts[cell],
            cuts => {
                let lengths = (0..).zip(cuts).map(|(k, cut)| (k, diagonal(cell, cut)));
                firsts[cell] + lengths.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0)
            }
        };
        Self { of_cell: parallel::indices(marked.len()).map(choose).collect(), kinds }
    }

    fn children(&self, cell: usize) -> &[ChildCell] {
        &self.kinds[usize::from(self.of_cell[cell])].1
    }

    /// A value for each child of each kind.
    fn tabulate<T>(&self, value: impl Fn(ReferenceCell, &ChildCell) -> T) -> Vec<Vec<T>> {
        let of_kind = |(shape, children): &(_, Vec<_>)| {
            children.iter().map(|child| value(*shape, child)).collect()
        };
        self.kinds.iter().map(of_kind).collect()
    }
}

/// The children of all cells, which take their parents' places in the order.
struct Offspring {
    cuts: Cuts,
    spans: Spans,
    shapes: CellShapes,
}

impl Offspring {
    fn new(cuts: Cuts, parents: &CellShapes) -> Result<Self> {
        let spans = Spans::from_widths(parents.n_cells(), |cell| cuts.children(cell).len());
        super::require_countable(spans.total() as u128)?;
        let shapes = CellShapes::from_fn(spans.total(), |child| {
            let (parent, k) = spans.locate(child);
            cuts.children(parent)[k].figure
        });
        Ok(Self { cuts, spans, shapes })
    }

    /// A child's parent, and its entry in a table from [`Cuts::tabulate`].
    fn find<'t, T>(&self, child: usize, table: &'t [Vec<T>]) -> (usize, &'t T) {
        let (parent, k) = self.spans.locate(child);
        (parent, &table[usize::from(self.cuts.of_cell[parent])][k])
    }

    /// The pieces of a part, each for only one of the children that have it.
    fn pieces(&self, part: CellPart) -> Vec<CellPart> {
        let (mut pieces, mut seen) = (Vec::new(), Vec::new());
        let children = self.cuts.children(part.cell as usize);
        for (cell, child) in self.spans.of(part.cell as usize).zip(children) {
            for local in child.pieces_of(part.local) {
                let key =
                    local.corners().map(|k| child.corners[k as usize]).collect::<BTreeSet<_>>();
                if !seen.contains(&key) {
                    seen.push(key);
                    pieces.push(CellPart { cell: cell as u32, local });
                }
            }
        }
        pieces
    }

    /// Where nothing hangs, the children's vertices are the parents' `nodes` of degree two.
    fn topology(&self, nodes: &Numbering) -> Topology {
        let locals = self.cuts.tabulate(|shape, child| {
            let quadratic = Element::lobatto(shape, 2);
            child.corners.iter().map(|&part| quadratic.nodes_inside(part)[0]).collect::<Vec<_>>()
        });
        let corners = self.shapes.spans(ReferenceCell::n_corners).table(|(), child, corners| {
            let (parent, locals) = self.find(child, &locals);
            corners.iter_mut().zip(locals).for_each(|(vertex, &k)| *vertex = nodes.cell(parent)[k]);
        });
        Topology::new(&self.shapes, nodes.n_nodes, corners.into())
    }

    fn maps(&self, parents: &CellMaps) -> CellMaps {
        let to_children = self.cuts.tabulate(|shape, child| {
            let element = parents.elements().on(shape);
            let is_whole = child.corners == shape.parts(0);
            (!is_whole).then(|| element.values_at(&element.nodes_of_child(child)))
        });
        let elements = Elements::lobatto(&self.shapes, parents.degree());
        CellMaps::from_fn(elements, |scratch, child, nodes| {
            let (parent, to_child) = self.find(child, &to_children);
            let whole = parents.cell(parent);
            nodes.copy_from_slice(match to_child {
                Some(to_child) => to_child.apply(scratch, &whole, parents.dim()),
                None => &whole,
            });
        })
    }
}

impl Mesh {
    /// Splits the given cells, or all, into their children. These take their parent's place in the
    /// order of cells, and its shape and its groups. In a mesh of simplices the cells around are
    /// bisected too, and in any other nodes hang.
    pub fn refined(&self, cells: Option<&[u32]>) -> Result<Self> {
        let (offspring, topology) = self.cut(&self.mark(cells)?)?;
        let mut mesh = Self::unconnected(offspring.maps(&self.maps), topology);
        let faces = Entities::faces(&mesh.topology);
        if self.wraps && mesh.topology.seams.is_empty() && !self.shapes().are_hypercubes() {
            let repeats = |cell| mesh.topology.repeats_a_vertex(cell);
            require!(
                !parallel::indices(mesh.n_cells()).any(repeats)
                    && build::check_faces(&mesh.maps, &faces, |_| String::new()).is_ok(),
                "the mesh has too few cells across a period to be refined"
            );
        }
        (mesh.hanging, mesh.exterior) = build::connect(&mesh.topology, &faces)?;
        if !mesh.has_hanging_nodes() {
            mesh.topology.midpoints = Default::default();
        }

        let children = |&cell: &u32| offspring.spans.of(cell as usize).map(|child| child as u32);
        let region = |region: &Region| Region {
            id: region.id,
            name: region.name.clone(),
            cells: region.cells.iter().flat_map(children).collect(),
        };
        let support = |support: &Support| {
            let parts = support.parts.par_iter().flat_map_iter(|&part| offspring.pieces(part));
            Support { name: support.name.clone(), parts: ascending(parts.collect()), ..*support }
        };
        let pieces = |&face: &Face| {
            let parts = offspring.pieces(CellPart::of_face(face, self.shapes())).into_iter();
            parts.filter_map(|part| part.as_face(&offspring.shapes))
        };
        let boundary = |boundary: &Boundary| Boundary {
            id: boundary.id,
            name: boundary.name.clone(),
            faces: ascending(boundary.faces.par_iter().flat_map_iter(pieces).collect()),
        };
        let n_children = (0..self.n_cells()).map(|cell| offspring.spans.of(cell).len() as u32);
        Ok(Self {
            regions: self.regions.iter().map(region).collect(),
            boundaries: self.boundaries.iter().map(boundary).collect(),
            supports: self.supports.iter().map(support).collect(),
            names: self.names.inherited(n_children),
            unread: self.unread.clone(),
            is_connected: self.is_connected,
            wraps: self.wraps,
            rotated: self.rotated,
            warnings: self.warnings.clone(),
            ..mesh
        })
    }

    fn can_bisect(&self) -> bool {
        self.shapes().largest().figure().is_simplex() && self.topology.midpoints.is_empty()
    }

    fn can_hang(&self) -> bool {
        self.dim() < 3 || self.shapes().are_hypercubes()
    }

    /// Whether some cells can be refined without the rest.
    pub fn can_refine_locally(&self) -> bool {
        self.can_bisect() || self.can_hang()
    }

    fn cut(&self, marked: &[bool]) -> Result<(Offspring, Topology)> {
        let (shapes, old) = (self.shapes(), &self.topology);
        let is_uniform = marked.par_iter().all(|&marked| marked);

        require!(
            is_uniform || self.can_refine_locally(),
            "a mesh with prisms or pyramids can only be refined as a whole"
        );
        if !is_uniform && self.can_bisect() {
            let nodes = self.number_nodes(old, 2)?;
            let offspring = Offspring::new(bisection::cuts(self, &nodes, marked), shapes)?;
            let topology = offspring.topology(&nodes);
            return Ok((offspring, topology));
        }
        let offspring = Offspring::new(Cuts::halving(&self.maps, marked), shapes)?;
        let topology =
            if !self.can_hang() || is_uniform && old.midpoints.is_empty() && old.seams.is_empty() {
                offspring.topology(&self.number_nodes(old, 2)?)
            } else {
                self.topology_with_midpoints(marked, &offspring.shapes)?
            };
        Ok((offspring, topology))
    }

    /// The most children that a cell has.
    pub fn growth_by_refining(&self) -> usize {
        self.shapes().most(|shape| shape.cuts()[0].len())
    }

    /// About the most host memory that [`Self::refined`] takes, so that a caller can refuse first.
    pub fn bytes_for_refining(&self, cells: Option<&[u32]>) -> u64 {
        let (reference, n_cells) = (self.shapes().largest(), self.n_cells());
        // Bisection spreads to the cells around.
        let spread = if reference.figure().is_simplex() { 32 } else { 1 };
        let n_split = cells.map_or(n_cells, |cells| n_cells.min(spread * cells.len()));
        let may_hang = cells.is_some() || !self.topology.midpoints.is_empty();
        let per_corner = if may_hang { 128 } else { 32 };
        let per_cell = self.bytes().div_ceil(n_cells)
            + 8 * CellMaps::numbers_per_cell(self.maps.elements().largest())
            + per_corner * reference.n_corners();
        (n_cells + n_split * (self.growth_by_refining() - 1)) as u64 * per_cell as u64
    }

    fn mark(&self, cells: Option<&[u32]>) -> Result<Vec<bool>> {
        let n_cells = self.maps.n_cells();
        let mut marked = vec![cells.is_none(); n_cells];
        let mut open = cells.unwrap_or_default().to_vec();
        if let Some(i) = open.iter().position(|&cell| cell as usize >= n_cells) {
            return Err(invalid!("cells[{i}] is {}; the mesh has only {n_cells} cells", open[i]));
        }
        // A long, narrow face would cross the quarters of the one it hangs on, so it is split too.
        let narrow = self.hanging[1].iter().filter(|piece| {
            let [a, b] = piece.window.size;
            a.max(b) == 1.0 && a.min(b) < 0.5
        });
        let cell_of = |slot| self.shapes().face(slot).cell;
        let forced =
            ascending(narrow.map(|piece| [piece.coarse, piece.fine].map(cell_of)).collect());
        while let Some(cell) = open.pop() {
            if !std::mem::replace(&mut marked[cell as usize], true) {
                let pairs = forced[forced.partition_point(|pair| pair[0] < cell)..].iter();
                open.extend(pairs.take_while(|pair| pair[0] == cell).map(|pair| pair[1]));
            }
        }
        Ok(marked)
    }

    fn topology_with_midpoints(&self, marked: &[bool], shapes: &CellShapes) -> Result<Topology> {
        let old = &self.topology;
        let (mut topology, mut corners) = (old.clone(), Vec::new());
        for (cell, &marked) in marked.iter().enumerate() {
            let own = old.cell(cell);
            if marked {
                corners.extend(topology.split(old.shapes.of(cell), own));
            } else {
                corners.extend(own);
            }
        }
        corners.shrink_to_fit();
        let mut topology = Topology {
            midpoints: topology.midpoints,
            seams: topology.seams,
            ..Topology::new(shapes, topology.n_vertices, corners.into())
        };
        topology.split_seams();

        let coarse_faces = self.hanging[1].chunk_by(|a, b| a.coarse == b.coarse).map(|pieces| {
            let face = old.shapes.face(pieces[0].coarse);
            old.patch(CellPart::of_face(face, &old.shapes))
        });
        hanging::complete_centres(&mut topology, &coarse_faces.collect::<Vec<_>>())?;
        Ok(topology)
    }
}
