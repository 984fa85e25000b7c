//! MFEM's mesh formats: conforming, non-conforming and inline.

mod hilbert;
mod inline;
mod nodes;
mod tree;
pub(super) mod write;

use super::draft::{Draft, GROUP_BYTES, index, unsupported};
use super::element::{ElementKind, Spacing};
use super::figures::FileFigure;
use super::scanner::{Scanner, parse, text};
use crate::element::{Figure, padded};
use crate::error::{Result, invalid, quoted, require};

const PARALLEL: &str =
    "the file is one process's part of a parallel mesh, or of a later version; save it whole";

const COARSE_CELLS: &str = "the coarse cells that were refined";

/// The figures in the order of their type numbers.
const GEOMETRIES: [Figure; 8] = [
    Figure::Point,
    Figure::Line,
    Figure::Triangle,
    Figure::Quadrilateral,
    Figure::Tetrahedron,
    Figure::Hexahedron,
    Figure::Prism,
    Figure::Pyramid,
];

pub(super) fn read(bytes: &[u8], draft: &mut Draft) -> Result<()> {
    let mut scanner = Scanner::new(bytes);
    scanner.comment = Some(b'#');
    scanner.has_more();
    let header = text(scanner.line());
    let is_tree = match header.rsplit_once(" v1.").map(|(format, _)| format) {
        Some("MFEM mesh") => false,
        Some("MFEM NC mesh") => true,
        Some("MFEM INLINE mesh") => return inline::read(scanner, draft),
        _ if header.contains("NURBS") => return Err(unsupported("NURBS patches")),
        _ => return Err(scanner.error(format!("the format {} is not supported", quoted(&header)))),
    };
    let mut reader = MfemReader {
        scanner,
        draft,
        dim: 0,
        cells: Vec::new(),
        facets: Vec::new(),
        tree: is_tree.then(tree::Tree::default),
        sets: Vec::new(),
    };
    while reader.section()? {}
    reader.sets.into_iter().try_for_each(|(dim, name, ids)| draft.add_set(dim, name, &ids))
}

/// An element, with its vertices as the file lists them.
#[derive(Clone, Copy)]
struct ListedElement {
    label: u32,
    attribute: u32,
    figure: Figure,
    vertices: [u32; 8],
}

impl ListedElement {
    fn vertices(&self) -> &[u32] {
        &self.vertices[..self.figure.n_corners()]
    }

    /// Its nodes are its vertices, unless it is given others.
    fn add_to(&self, draft: &mut Draft, kind: u32, nodes: Option<&[u32]>) -> Result<()> {
        let corners: [u32; 8] =
            std::array::from_fn(|c| self.vertices[self.figure.listed_corner(c)]);
        let corners = &corners[..self.figure.n_corners()];
        let element =
            draft.add_with_vertices(self.label.into(), kind, corners, nodes.unwrap_or(corners))?;
        draft.add_to_group(element, self.attribute)
    }

    fn add_straight(listed: &[Self], draft: &mut Draft) -> Result<()> {
        for alike in listed.chunk_by(|a, b| a.figure == b.figure) {
            let kind = draft.add_kind(ElementKind::in_rows(alike[0].figure, 1, Spacing::Equal))?;
            alike.iter().try_for_each(|element| element.add_to(draft, kind, None))?;
        }
        Ok(())
    }
}

struct MfemReader<'a, 'r> {
    scanner: Scanner<'a>,
    draft: &'a mut Draft<'r>,
    dim: usize,
    cells: Vec<ListedElement>,
    facets: Vec<ListedElement>,
    tree: Option<tree::Tree>,
    /// Names for lists of attributes, with the dimension of their elements.
    sets: Vec<(usize, String, Vec<u32>)>,
}

impl MfemReader<'_, '_> {
    /// Returns whether more sections may follow. The geometry is always the last.
    fn section(&mut self) -> Result<bool> {
        match (self.scanner.word(), self.tree.is_some()) {
            (b"dimension", _) if self.dim == 0 => {
                self.dim = self.scanner.number("the dimension")?;
                if !(1..=3).contains(&self.dim) {
                    return Err(self
                        .scanner
                        .error(format!("the dimension is {}; allowed are 1 to 3", self.dim)));
                }
            }
            (word, _) if self.dim == 0 => return Err(self.scanner.unexpected("dimension", word)),
            (b"elements", false) => self.cells = self.elements(self.dim)?,
            (b"elements", true) => self.read_tree()?,
            (b"boundary", _) => self.facets = self.elements(self.dim - 1)?,
            (b"attribute_sets", _) => self.attribute_sets(self.dim)?,
            (b"bdr_attribute_sets", _) => self.attribute_sets(self.dim - 1)?,
            (b"vertex_parents", _) => self.vertex_parents()?,
            (b"root_state", true) => self.read_root_states()?,
            (b"rank" | b"sfc_version", true) => {
                self.scanner.expect("0").map_err(|_| self.scanner.error(PARALLEL))?
            }
            (b"coarse_elements", false) => {
                self.draft.unread.add(COARSE_CELLS);
                self.scanner.skip_to(b"\nvertices")?
            }
            (b"vertices", false) => return self.vertices().map(|()| false),
            (b"coordinates", true) => return self.tree_geometry(false).map(|()| false),
            (b"nodes", true) => return self.tree_geometry(true).map(|()| false),
            (word, _) => {
                return Err(self
                    .scanner
                    .unexpected("a section such as elements or vertices", word));
            }
        }
        Ok(true)
    }

    fn elements(&mut self, dim: usize) -> Result<Vec<ListedElement>> {
        let count = self.scanner.number("the number of elements")?;
        self.draft.budget.grow::<ListedElement>(count, "elements")?;
        let element = |label| {
            let attribute = self.scanner.number("an attribute")?;
            let figure = self.figure(dim)?;
            Ok(ListedElement {
                label,
                attribute,
                figure,
                vertices: self.indices(figure.n_corners(), "a vertex")?,
            })
        };
        (0..index(count)?).map(element).collect()
    }

    fn figure(&mut self, dim: usize) -> Result<Figure> {
        let figure = match self.scanner.number::<usize>("a geometry type")? {
            known @ 0..=7 => GEOMETRIES[known],
            other => {
                return Err(self
                    .scanner
                    .error(format!("the geometry type is {other}; allowed are 0 to 7")));
            }
        };
        if figure.dim() != dim {
            return Err(self
                .scanner
                .error(format!("the element is {}D, where a {dim}D one belongs", figure.dim())));
        }
        Ok(figure)
    }

    fn indices(&mut self, count: usize, what: &str) -> Result<[u32; 8]> {
        let mut indices = [0; 8];
        for index in &mut indices[..count] {
            *index = self.scanner.number(what)?;
        }
        Ok(indices)
    }

    fn attribute_sets(&mut self, dim: usize) -> Result<()> {
        for _ in 0..self.scanner.number::<usize>("the number of sets")? {
            let name = self.scanner.name()?;
            let count = self.scanner.number("the size of a set")?;
            self.draft
                .budget
                .grow::<u32>(usize::saturating_add(count, GROUP_BYTES / 8), "groups")?;
            let attributes = (0..count).map(|_| self.scanner.number("an attribute"));
            self.sets.push((dim, name, attributes.collect::<Result<_>>()?));
        }
        Ok(())
    }

    fn vertex_parents(&mut self) -> Result<()> {
        let count = self.scanner.number("the number of vertices with parents")?;
        self.draft.budget.grow::<[u32; 8]>(count, "hanging nodes")?;
        for _ in 0..count {
            let [vertex, a, b, ..] = self.indices(3, "a vertex")?;
            self.draft.midpoints.push([vertex, a, b]);
            let share = self.scanner.line().split(|&byte| byte == b'#').next().unwrap_or_default();
            if !share.is_empty() && parse::<f64>(share.trim_ascii(), "").ok() != Some(0.5) {
                return Err(self.scanner.error("only refinement into equal halves is supported"));
            }
        }
        Ok(())
    }

    fn vertices(&mut self) -> Result<()> {
        let count = self.scanner.number("the number of vertices")?;
        let is_curved = self.scanner.accept("nodes");
        if !is_curved {
            self.coordinates(count)?;
        }
        self.add_elements(count, is_curved)
    }

    fn coordinates(&mut self, count: usize) -> Result<()> {
        let width = self.n_coordinates()?;
        self.draft.expect_points(count)?;
        self.draft.budget.grow::<f64>(count.saturating_mul(width), "nodes")?;
        let start = self.scanner.clone();
        let plain = self.scanner.plain_numbers::<f64>(count * width);
        if let Some(values) = plain.filter(|values| values.iter().all(|x| x.is_finite())) {
            return values
                .chunks(width)
                .try_for_each(|x| self.draft.add_point(padded(x)).map(drop));
        }
        self.scanner = start;
        for _ in 0..count {
            let mut point = [0.0; 3];
            for x in &mut point[..width] {
                *x = self.scanner.number("a coordinate")?;
            }
            self.draft.add_point(point).map_err(|error| self.scanner.locate(error))?;
        }
        Ok(())
    }

    fn n_coordinates(&mut self) -> Result<usize> {
        let (width, dim) = (self.scanner.number("the number of coordinates")?, self.dim);
        if !(dim..=3).contains(&width) {
            return Err(self
                .scanner
                .error(format!("a node has {width} coordinates; allowed are {dim} to 3")));
        }
        Ok(width)
    }

    fn add_elements(&mut self, n_vertices: usize, is_curved: bool) -> Result<()> {
        for (what, elements) in [("element", &self.cells), ("boundary element", &self.facets)] {
            for element in elements {
                if let Some(vertex) = element.vertices().iter().find(|&&v| v as usize >= n_vertices)
                {
                    let label = element.label;
                    return Err(invalid!(
                        "{what} {label} has vertex {vertex}; there are {n_vertices} vertices"
                    ));
                }
            }
        }
        let highest = self.draft.midpoints.as_flattened().iter().max();
        require!(
            highest.is_none_or(|&vertex| (vertex as usize) < n_vertices),
            "vertex_parents has a vertex beyond the {n_vertices} there are"
        );
        require!(!self.cells.is_empty(), "the file has no cells");
        let mut figures = self.cells.iter().map(|cell| cell.figure);
        if !self.draft.midpoints.is_empty()
            && let Some(figure) = figures.find(|figure| figure.dim() == 3 && !figure.is_hypercube())
        {
            return Err(invalid!(
                "the mesh has {} with hanging nodes; in 3D, only hexahedra may have those",
                figure.plural()
            ));
        }
        self.draft.n_vertices = index(n_vertices)? as usize;
        if is_curved {
            self.add_curved_cells()?;
        } else {
            ListedElement::add_straight(&self.cells, self.draft)?;
        }
        match self.scanner.word() {
            b"" | b"mfem_mesh_end" => {}
            b"mfem_serial_mesh_end" => {
                self.draft.unread.add("the joints with other processes' parts");
                self.draft.warn("the file is one process's part of a parallel mesh")
            }
            word => return Err(self.scanner.unexpected("the end of the mesh", word)),
        }
        ListedElement::add_straight(&self.facets, self.draft)
    }
}
