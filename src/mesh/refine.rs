//! Halves cells along every direction.

use rayon::prelude::*;

use super::entities::Entities;
use super::groups::ascending;
use super::topology::Topology;
use super::{Boundary, CellMaps, CellPart, Face, Mesh, Region, Support, build, hanging, parallel};
use crate::error::{Result, invalid};

impl Mesh {
    /// Splits the given cells, or all, into their children. These take their parent's place in the
    /// order of cells, and its exact shape and its groups.
    pub fn refined(&self, cells: Option<&[u32]>) -> Result<Self> {
        let reference = self.reference();
        let marked = self.mark(cells)?;
        let n_children =
            |&marked: &bool| if marked { reference.children().len() as u32 } else { 1 };
        super::require_countable(marked.iter().map(|marked| u128::from(n_children(marked))).sum())?;
        let mut firsts = vec![0];
        marked.iter().for_each(|marked| firsts.push(firsts[firsts.len() - 1] + n_children(marked)));
        let children = |cell: u32| firsts[cell as usize]..firsts[cell as usize + 1];

        let mut mesh =
            Self::unconnected(self.refined_maps(&firsts), self.refined_topology(&marked)?);
        (mesh.hanging, mesh.exterior) =
            build::connect(&mesh.topology, &Entities::faces(&mesh.topology))?;
        if !mesh.has_hanging_nodes() {
            mesh.topology.midpoints = Default::default();
        }
        let region = |region: &Region| Region {
            id: region.id,
            name: region.name.clone(),
            cells: region.cells.iter().flat_map(|&cell| children(cell)).collect(),
        };

        let children_on = |part: CellPart| {
            let first = firsts[part.cell as usize];
            let is_split = marked[part.cell as usize];
            let children =
                reference.children_on(part.local).take(if is_split { usize::MAX } else { 1 });
            children.map(move |child| if is_split { first + child } else { first })
        };
        let pieces = |&face: &Face| {
            children_on(CellPart::of_face(face, reference)).map(move |cell| Face { cell, ..face })
        };
        let support = |support: &Support| {
            let pieces =
                |&part: &CellPart| children_on(part).map(move |cell| CellPart { cell, ..part });
            let parts = ascending(support.parts.iter().flat_map(pieces).collect());
            Support { name: support.name.clone(), parts, ..*support }
        };
        let boundary = |boundary: &Boundary| Boundary {
            id: boundary.id,
            name: boundary.name.clone(),
            faces: ascending(boundary.faces.iter().flat_map(pieces).collect()),
        };
        Ok(Self {
            regions: self.regions.iter().map(region).collect(),
            boundaries: self.boundaries.iter().map(boundary).collect(),
            supports: self.supports.iter().map(support).collect(),
            names: self.names.inherited(marked.iter().map(n_children)),
            unread: self.unread.clone(),
            is_connected: self.is_connected,
            wraps: self.wraps,
            rotated: self.rotated,
            warnings: self.warnings.clone(),
            ..mesh
        })
    }

    /// About the most host memory that [`Self::refined`] takes, so that a caller can refuse first.
    pub fn bytes_for_refining(&self, cells: Option<&[u32]>) -> u64 {
        let (reference, n_cells) = (self.reference(), self.n_cells());
        let n_split = cells.map_or(n_cells, |cells| n_cells.min(cells.len()));
        let may_hang = cells.is_some() || !self.topology.midpoints.is_empty();
        let per_corner = if may_hang { 128 } else { 32 };
        let per_cell = self.bytes().div_ceil(n_cells)
            + 8 * CellMaps::numbers_per_cell(self.maps.element())
            + per_corner * reference.n_corners();
        (n_cells + n_split * (reference.children().len() - 1)) as u64 * per_cell as u64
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
        let cell_of = |slot| Face::from_slot(slot, self.reference()).cell;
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

    fn refined_topology(&self, marked: &[bool]) -> Result<Topology> {
        let old = &self.topology;
        if old.midpoints.is_empty()
            && old.seams.is_empty()
            && marked.par_iter().all(|&marked| marked)
        {
            return self.uniformly_refined_topology();
        }
        let (mut topology, mut corners) = (old.clone(), Vec::new());
        for (cell, &marked) in marked.iter().enumerate() {
            let own = old.cell(cell);
            if marked {
                corners.extend(topology.split(old.reference, own));
            } else {
                corners.extend(own);
            }
        }
        corners.shrink_to_fit();
        topology.corners = corners.into();
        topology.split_seams();

        let coarse_faces = self.hanging[1].chunk_by(|a, b| a.coarse == b.coarse).map(|pieces| {
            let face = Face::from_slot(pieces[0].coarse, old.reference);
            old.patch(CellPart::of_face(face, old.reference))
        });
        hanging::complete_centres(&mut topology, &coarse_faces.collect::<Vec<_>>())?;
        Ok(topology)
    }

    /// Where nothing hangs, the children's vertices are the nodes of degree two.
    fn uniformly_refined_topology(&self) -> Result<Topology> {
        let (reference, quadratic) = (self.reference(), self.maps.element().of_degree(2));
        let centre = |&part| quadratic.nodes_on(part)[quadratic.trace(part).inner_nodes()[0]];
        let locals: Vec<_> = reference.children().iter().flatten().map(centre).collect();
        let nodes = self.number_nodes(&self.topology, 2)?;
        let corners = parallel::rows(self.n_cells(), locals.len(), |cell, corners| {
            corners.iter_mut().zip(&locals).for_each(|(vertex, &k)| *vertex = nodes.cell(cell)[k]);
        });
        Ok(Topology::new(reference, nodes.n_nodes, corners.into()))
    }

    /// `firsts` has each cell's first child, and then the number of children.
    fn refined_maps(&self, firsts: &[u32]) -> CellMaps {
        let (maps, element) = (&self.maps, self.maps.element());
        let to_child = |child| element.values_at(&element.nodes_of_child(child));
        let to_children: Vec<_> = (0..self.reference().children().len()).map(to_child).collect();
        CellMaps::from_fn(
            element.clone(),
            firsts[maps.n_cells()] as usize,
            |scratch, cell, nodes| {
                let parent = firsts.partition_point(|&first| first as usize <= cell) - 1;
                let (child, whole) = (cell - firsts[parent] as usize, maps.cell(parent));
                nodes.copy_from_slice(match firsts[parent + 1] - firsts[parent] {
                    1 => &whole,
                    _ => to_children[child].apply(scratch, &whole, maps.dim()),
                });
            },
        )
    }
}
