//! Writes a mesh in MFEM's conforming format, or in the non-conforming one if nodes hang.

use std::fmt::{self, Write};

use super::GEOMETRIES;
use super::nodes::CONVENTION;
use crate::element::{Figure, ReferenceCell};
use crate::error::{Result, invalid, require};
use crate::formats::element::Outline;
use crate::formats::figures::FileFigure;
use crate::formats::labels::{Attributes, POSITIVE};
use crate::formats::layer::{Layer, Listing};
use crate::formats::text_file::{TextFile, spaced};
use crate::mesh::{CellMaps, Mesh, SharedNodes, Spans, VertexTable};

pub(in crate::formats) fn write(
    mesh: &Mesh,
    layers: Vec<Layer>,
    warnings: &mut Vec<String>,
) -> Result<Vec<u8>> {
    let [regions, boundaries] = [0, 1].map(|depth| &layers[depth].labels);
    let (cells, faces) = (&layers[0], &layers[1]);
    let (maps, hangs) = (mesh.maps(), mesh.has_hanging_nodes());
    let why_not = if hangs {
        "the mesh has hanging nodes on faces that were halved in crossing ways, which no format can \
         be written with"
    } else {
        "the mesh is periodic with fewer than three cells across a period, which MFEM files cannot \
         hold; write a Gmsh file"
    };
    let table = mesh.vertex_table().ok_or_else(|| invalid!("{why_not}"))?;
    let [in_cells, in_faces] =
        [cells, faces].map(|layer| layer.listing(1, |figure| CONVENTION.cell_order(figure, 1)));
    let spans = maps.shapes().spans(ReferenceCell::n_corners);
    let listed = (0..cells.len()).flat_map(|cell| {
        let first = spans.start(cell);
        cells.element(cell, &in_cells).1.iter().map(move |corner| first + corner)
    });
    let table = renumbered(table, listed);
    // Cells that disagree on where a node lies each get their own.
    let shared = (!mesh.is_periodic()).then(|| mesh.shared_nodes(maps.elements().line()).ok());
    let shared = shared.flatten().filter(|nodes| nodes.warning.is_none());
    require!(
        maps.shapes().count(Figure::Pyramid.reference()) == 0
            || maps.degree() == 1 && shared.is_some(),
        "the mesh has pyramids, and is curved or periodic, which MFEM files cannot hold; write a \
         Gmsh file"
    );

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

    let writer = MfemWriter { maps, table, spans, shared };
    let [of_cells, of_faces] = &attributes;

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
            let cell_type = type_number(cells.figure(cell));
            if hangs {
                // Each cell is a tree of its own, on rank 0 and not refined.
                write!(line, "0 {attribute} {cell_type} 0 ")?;
            } else {
                write!(line, "{attribute} {cell_type} ")?;
            }
            writer.vertices(line, cells, cell, &in_cells)
        })?;
        if writes_sets {
            write_sets(out, "attribute_sets", of_cells)?;
        }
        writeln!(out, "\nboundary\n{}", faces.len())?;
        out.lines(faces.len(), |line, index| {
            let attribute = of_faces.of_class[boundaries.class_of[index] as usize];
            write!(line, "{attribute} {} ", type_number(faces.figure(index)))?;
            writer.vertices(line, faces, index, &in_faces)
        })?;
        if writes_sets {
            write_sets(out, "bdr_attribute_sets", of_faces)?;
        }
        writer.geometry(out)?;
        out.write_str(if hangs || has_sets { "\nmfem_mesh_end\n" } else { "" })
    })
}

fn type_number(figure: Figure) -> usize {
    GEOMETRIES.iter().take_while(|&&other| other != figure).count()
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
/// `listed` has the places in the table, in the order of the file.
fn renumbered(mut table: VertexTable, listed: impl Iterator<Item = usize> + Clone) -> VertexTable {
    let mut has_parents = vec![false; table.n_vertices];
    table.midpoints.iter().for_each(|entry| has_parents[entry[0] as usize] = true);
    let (mut numbers, mut n_vertices) = (vec![None; table.n_vertices], 0);
    for is_late in [false, true] {
        for vertex in listed.clone().map(|place| table.corners[place] as usize) {
            if has_parents[vertex] == is_late && numbers[vertex].is_none() {
                numbers[vertex] = Some(n_vertices as u32);
                n_vertices += 1;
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
    /// Of the corners in the table.
    spans: Spans,
    shared: Option<SharedNodes>,
}

impl MfemWriter<'_> {
    fn corners(&self, cell: usize) -> &[u32] {
        &self.table.corners[self.spans.of(cell)]
    }

    fn vertices(
        &self,
        line: &mut String,
        layer: &Layer,
        index: usize,
        listing: &Listing,
    ) -> fmt::Result {
        let (cell, corners) = layer.element(index, listing);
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
        let (numbering, elements) = (&shared.numbering, self.maps.elements());
        let cells = || (0..self.maps.n_cells()).map(|c| (c, self.corners(c), numbering.cell(c)));
        let mut order = vec![0; self.table.n_vertices];
        for (cell, vertices, nodes) in cells() {
            for (&vertex, &place) in vertices.iter().zip(elements[cell].corner_nodes()) {
                order[vertex as usize] = nodes[place];
            }
        }
        if self.maps.degree() == 1 {
            return order;
        }
        let mut is_listed = vec![false; numbering.n_nodes];
        let degree = self.maps.degree() as u8;
        let parts = self.maps.shapes().map(|shape| InnerNodes::of_parts(shape.figure(), degree));
        for depth in 0..3 {
            for (cell, vertices, nodes) in cells() {
                for InnerNodes { corners, places } in &parts[cell][depth] {
                    if places.first().is_some_and(|&place| !is_listed[nodes[place] as usize]) {
                        let first = order.len();
                        order.extend(places.iter().map(|&place| nodes[place]));
                        order[first..].iter().for_each(|&node| is_listed[node as usize] = true);
                        if matches!(corners[..], [a, b] if vertices[a] > vertices[b]) {
                            order[first..].reverse();
                        }
                    }
                }
            }
        }
        order
    }
}

/// The nodes strictly inside an edge, a face or a cell.
struct InnerNodes {
    /// Those of an edge or a face.
    corners: Vec<usize>,
    places: Vec<usize>,
}

impl InnerNodes {
    /// For a figure's edges, for its faces, and for itself.
    fn of_parts(figure: Figure, degree: u8) -> [Vec<Self>; 3] {
        let orders = figure.orders(degree);
        let of_part = |part: &&[u8]| {
            let corners: Vec<_> = part.iter().map(|&i| figure.listed_corner(i.into())).collect();
            let sites: Vec<_> = corners.iter().map(|&c| figure.corner_site(c, orders)).collect();
            Self { corners, places: figure.places(&CONVENTION.inside_part(figure, &sites), orders) }
        };
        let Outline { edges, faces } = CONVENTION.outline(figure);
        let places = figure.places(&CONVENTION.inside(figure, orders), orders);
        let whole = Self { corners: Vec::new(), places };
        [edges.iter().map(of_part).collect(), faces.iter().map(of_part).collect(), vec![whole]]
    }
}
