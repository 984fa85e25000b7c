//! Writes a mesh in MFEM's conforming format, or in the non-conforming one if nodes hang.

use std::fmt::{self, Write};

use super::GEOMETRIES;
use super::nodes::CONVENTION;
use crate::error::{Result, invalid};
use crate::formats::element::{Figure, Outline, Site, row_index};
use crate::formats::labels::{Attributes, POSITIVE};
use crate::formats::layer::Layer;
use crate::formats::text_file::{TextFile, spaced};
use crate::mesh::{CellMaps, Mesh, SharedNodes, VertexTable};

pub(in crate::formats) fn write(
    mesh: &Mesh,
    layers: Vec<Layer>,
    warnings: &mut Vec<String>,
) -> Result<Vec<u8>> {
    let [regions, boundaries] = [0, 1].map(|depth| &layers[depth].labels);
    let faces = layers[1].faces();
    let (maps, hangs) = (mesh.maps(), mesh.has_hanging_nodes());
    let why_not = if hangs {
        "the mesh has hanging nodes on faces that were halved in crossing ways, which no format can \
         be written with"
    } else {
        "the mesh is periodic with fewer than three cells across a period, which MFEM files cannot \
         hold; write a Gmsh file"
    };
    let table = mesh.vertex_table().ok_or_else(|| invalid!("{why_not}"))?;
    let table = renumbered(table, maps.dim());
    // Cells that disagree on where a node lies each get their own.
    let shared = (!mesh.is_periodic()).then(|| mesh.shared_nodes(maps.element().line()).ok());
    let shared = shared.flatten().filter(|nodes| nodes.warning.is_none());

    let attributes = [regions, boundaries].map(|labels| labels.attributes(POSITIVE, warnings));
    let has_sets = attributes.iter().any(|attributes| !attributes.sets.is_empty());
    if hangs && has_sets {
        warnings.push(lost_names(&attributes));
    }
    let ungrouped = regions.classes.iter().position(Vec::is_empty);
    if let Some(class) = ungrouped.filter(|_| !mesh.regions().is_empty()) {
        let attribute = attributes[0].of_class[class];
        warnings.push(format!("the cells that are in no region get the attribute {attribute}"));
    }
    if maps.dim() == 1 && has_inner_low_ends(mesh) {
        warnings
            .push("a boundary point between two cells now belongs to the cell before it".into());
    }

    let writer = MfemWriter { maps, table, shared };
    let [of_cells, of_faces] = &attributes;
    let (order, sides) =
        (CONVENTION.cell_order(maps.dim(), 1), CONVENTION.side_orders(maps.dim(), 1));
    let [cell_type, face_type] = [maps.dim(), maps.dim() - 1]
        .map(|dim| GEOMETRIES.iter().take_while(|&&figure| figure != Figure::cube(dim)).count());
    let writes_sets = has_sets && !hangs;
    let version = match (hangs, has_sets) {
        (true, _) => "NC mesh v1.0",
        (false, true) => "mesh v1.3",
        (false, false) => "mesh v1.0",
    };
    TextFile::print(|out| {
        writeln!(
            out,
            "MFEM {version}\n\ndimension\n{}\n\nelements\n{}",
            maps.dim(),
            maps.n_cells()
        )?;
        out.lines(maps.n_cells(), |line, cell| {
            let attribute = of_cells.of_class[regions.class_of[cell] as usize];
            if hangs {
                // Each cell is a tree of its own, on rank 0 and not refined.
                write!(line, "0 {attribute} {cell_type} 0 ")?;
            } else {
                write!(line, "{attribute} {cell_type} ")?;
            }
            writer.vertices(line, cell, &order)
        })?;
        if writes_sets {
            write_sets(out, "attribute_sets", of_cells)?;
        }
        writeln!(out, "\nboundary\n{}", faces.len())?;
        out.lines(faces.len(), |line, index| {
            let (face, class) = (faces[index], boundaries.class_of[index]);
            write!(line, "{} {face_type} ", of_faces.of_class[class as usize])?;
            writer.vertices(line, face.cell as usize, &sides[usize::from(face.side)])
        })?;
        if writes_sets {
            write_sets(out, "bdr_attribute_sets", of_faces)?;
        }
        writer.geometry(out)?;
        out.write_str(if hangs || has_sets { "\nmfem_mesh_end\n" } else { "" })
    })
}

/// A vertex has no orientation to tell its two cells apart.
fn has_inner_low_ends(mesh: &Mesh) -> bool {
    let exterior = mesh.exterior_faces();
    let mut faces = mesh.boundaries().iter().flat_map(|boundary| &boundary.faces);
    faces.any(|face| face.side == 0 && exterior.binary_search(face).is_err())
}

fn lost_names(attributes: &[Attributes; 2]) -> String {
    const MAX_LENGTH: usize = 500;
    let of_kind = ["region", "boundary"].into_iter().zip(attributes);
    let sets = of_kind.flat_map(|(kind, attributes)| {
        attributes.sets.iter().map(move |(name, set)| format!("{kind} {name:?} is {set:?}"))
    });
    let mut list = sets.collect::<Vec<_>>().join(", ");
    if list.len() > MAX_LENGTH {
        list.replace_range(list.floor_char_boundary(MAX_LENGTH).., "...");
    }
    format!("an MFEM file with hanging nodes has only numbers for groups, and no names: {list}")
}

fn write_sets(out: &mut TextFile, section: &str, attributes: &Attributes) -> fmt::Result {
    writeln!(out, "\n{section}\n{}", attributes.sets.len())?;
    for (name, set) in &attributes.sets {
        write!(out, "\"{name}\" {} ", set.len())?;
        spaced(out, set)?;
        writeln!(out)?;
    }
    Ok(())
}

/// Numbers the vertices as the cells first list them, with those between two others last. MFEM
/// would renumber those of a non-conforming file so, and expects its nodes in that order.
fn renumbered(mut table: VertexTable, dim: usize) -> VertexTable {
    let mut has_parents = vec![false; table.n_vertices];
    table.midpoints.iter().for_each(|entry| has_parents[entry[0] as usize] = true);
    let (mut numbers, mut n_vertices) = (vec![None; table.n_vertices], 0);
    let order = CONVENTION.cell_order(dim, 1);
    for is_late in [false, true] {
        for corners in table.corners.chunks(order.len()) {
            for vertex in order.iter().map(|&corner| corners[corner] as usize) {
                if has_parents[vertex] == is_late && numbers[vertex].is_none() {
                    numbers[vertex] = Some(n_vertices as u32);
                    n_vertices += 1;
                }
            }
        }
    }
    for vertex in table.corners.iter_mut().chain(table.midpoints.as_flattened_mut()) {
        *vertex = numbers[*vertex as usize].expect("the table names only corners");
    }
    VertexTable { n_vertices, ..table }
}

struct MfemWriter<'a> {
    maps: &'a CellMaps,
    table: VertexTable,
    shared: Option<SharedNodes>,
}

impl MfemWriter<'_> {
    fn corners(&self, cell: usize) -> &[u32] {
        &self.table.corners[cell << self.maps.dim()..][..1 << self.maps.dim()]
    }

    fn vertices(&self, line: &mut String, cell: usize, corners: &[usize]) -> fmt::Result {
        spaced(line, corners.iter().map(|&corner| self.corners(cell)[corner]))
    }

    fn geometry(&self, out: &mut TextFile) -> fmt::Result {
        let (dim, degree) = (self.maps.dim(), self.maps.degree());
        let midpoints = &self.table.midpoints;
        if midpoints.is_empty() {
            writeln!(out, "\nvertices\n{}", self.table.n_vertices)?;
        } else {
            writeln!(out, "\nvertex_parents\n{}", midpoints.len())?;
            out.lines(midpoints.len(), |line, index| spaced(line, midpoints[index]))?;
        }
        // Without nodes, a non-conforming file would put each vertex half way between its parents.
        if degree == 1 && midpoints.is_empty() && self.shared.is_some() {
            writeln!(out, "{dim}")?;
        } else {
            let family = if self.shared.is_some() { "H1" } else { "L2_T1" };
            writeln!(out, "\nnodes\nFiniteElementSpace")?;
            writeln!(out, "FiniteElementCollection: {family}_{dim}D_P{degree}")?;
            writeln!(out, "VDim: {dim}\nOrdering: 1\n")?;
        }
        let Some(shared) = &self.shared else {
            let nodes = self.maps.nodes();
            return out.lines(nodes.len() / dim, |line, i| spaced(line, &nodes[i * dim..][..dim]));
        };
        let order = self.continuous_order(shared);
        out.lines(order.len(), |line, i| spaced(line, &shared.positions[order[i] as usize][..dim]))
    }

    /// The nodes of the vertices, then of the edges and the faces as the cells first list them,
    /// and then of the cells. An edge runs towards its higher vertex.
    fn continuous_order(&self, shared: &SharedNodes) -> Vec<u32> {
        let (numbering, figure) = (&shared.numbering, Figure::cube(self.maps.dim()));
        let orders = figure.orders(self.maps.degree() as u8);
        let places = |sites: Vec<Site>| -> Vec<_> {
            sites.into_iter().map(|site| row_index(site, orders)).collect()
        };
        let cells = || (0..self.maps.n_cells()).map(|c| (self.corners(c), numbering.cell(c)));
        let corner_sites: Vec<_> =
            (0..figure.n_corners()).map(|c| figure.corner_site(c, orders)).collect();
        let corner_places = places(corner_sites.clone());
        let mut order = vec![0; self.table.n_vertices];
        for (vertices, nodes) in cells() {
            for (&vertex, &place) in vertices.iter().zip(&corner_places) {
                order[vertex as usize] = nodes[place];
            }
        }
        if self.maps.degree() == 1 {
            return order;
        }
        let mut is_listed = vec![false; numbering.n_nodes];
        let Outline { edges, faces } = CONVENTION.outline(figure);
        for parts in [edges, faces] {
            let describe = |part: &&[u8]| {
                let corners: Vec<_> =
                    part.iter().map(|&i| figure.listed_corner(i.into())).collect();
                let sites: Vec<_> = corners.iter().map(|&corner| corner_sites[corner]).collect();
                (corners, places(CONVENTION.inside_part(&sites)))
            };
            let parts: Vec<_> = parts.iter().map(describe).collect();
            for (vertices, nodes) in cells() {
                for (corners, inside) in parts.iter() {
                    if !is_listed[nodes[inside[0]] as usize] {
                        let first = order.len();
                        order.extend(inside.iter().map(|&place| nodes[place]));
                        order[first..].iter().for_each(|&node| is_listed[node as usize] = true);
                        if matches!(corners[..], [a, b] if vertices[a] > vertices[b]) {
                            order[first..].reverse();
                        }
                    }
                }
            }
        }
        let inside = places(CONVENTION.inside(figure, orders));
        order.extend(cells().flat_map(|(_, nodes)| inside.iter().map(|&place| nodes[place])));
        order
    }
}
