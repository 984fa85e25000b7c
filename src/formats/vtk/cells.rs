//! VTK's cell types and their order of nodes.

use foldhash::HashMap;

use super::arrays::{Candidate, Role, group_array, whole};
use super::edge_order::{self, VtkEdgeOrder};
use super::groups::GroupNumbers;
use crate::element::Figure;
use crate::error::{Result, invalid, require, require_length};
use crate::formats::draft::{Distinct, Draft, unsupported};
use crate::formats::element::{
    Convention, ElementKind, HEXAHEDRON_EDGES, Outline, PRISM_EDGES, PYRAMID, Spacing,
};
use crate::formats::figures::{FileFigure, Site};

pub(in crate::formats) const CONVENTION: Convention = Convention {
    quadrilateral_edges: HEXAHEDRON_EDGES.split_at(4).0,
    tetrahedron: Outline {
        edges: &[&[0, 1], &[1, 2], &[2, 0], &[0, 3], &[1, 3], &[2, 3]],
        faces: &[&[0, 1, 3], &[2, 3, 1], &[0, 3, 2], &[0, 2, 1]],
    },
    pyramid: PYRAMID,
    prism: Outline {
        edges: PRISM_EDGES,
        faces: &[&[0, 1, 2], &[3, 4, 5], &[0, 1, 4, 3], &[1, 2, 5, 4], &[2, 0, 3, 5]],
    },
    hexahedron: Outline {
        edges: HEXAHEDRON_EDGES,
        faces: &[
            &[0, 3, 7, 4],
            &[1, 2, 6, 5],
            &[0, 1, 5, 4],
            &[3, 2, 6, 7],
            &[0, 1, 2, 3],
            &[4, 5, 6, 7],
        ],
    },
    nests: Figure::is_simplex,
};

/// The arrays of one unstructured grid. Doubles hold every index that could be in range.
#[derive(Default)]
pub(super) struct Piece {
    pub arrays: HashMap<Role, Vec<f64>>,
    pub candidates: Vec<Candidate>,
    pub edge_order: VtkEdgeOrder,
}

impl Piece {
    pub fn keep(&mut self, role: Role, name: &str, values: Vec<f64>) {
        match role {
            Role::Candidate => self.candidates.push(Candidate { name: name.to_owned(), values }),
            _ => _ = self.arrays.insert(role, values),
        }
    }

    fn array(&self, role: Role) -> &[f64] {
        self.arrays.get(&role).map_or(&[], Vec::as_slice)
    }

    pub fn add_to(&self, draft: &mut Draft) -> Result<()> {
        let (points, rest) = self.array(Role::Points).as_chunks();
        require!(rest.is_empty(), "the points do not have three coordinates each");
        if self.array(Role::Weights).iter().any(|&weight| weight != 1.0) {
            return Err(unsupported("rational Bezier cells (NURBS)"));
        }
        let first_point = draft.points.len() as u32;
        draft.expect_points(points.len())?;
        for (i, &point) in points.iter().enumerate() {
            draft.add_point(point).map_err(|error| error.in_field(&format!("point {i}")))?;
        }
        let (types, ends) = (self.array(Role::Types), self.array(Role::Ends));
        require_length("the array of cell types", types.len(), ends.len(), "one per cell")?;
        draft.budget.grow::<u64>(self.candidates.len().min(1) * types.len(), "groups")?;
        let array = group_array(&self.candidates, types.len(), draft);
        let mut groups = array.map(|array| GroupNumbers::new(array, draft));
        let may_repeat = groups.as_ref().is_some_and(GroupNumbers::may_repeat_cells);
        let mut distinct = may_repeat.then(|| Distinct::new(types.len(), draft)).transpose()?;
        let entities = self.array(Role::Entities);
        let ghosts = self.array(Role::Ghosts);
        let degrees: &[[f64; 3]] = self.array(Role::Degrees).as_chunks().0;

        let mut hexahedra = Vec::new();
        let (mut kinds, mut nodes, mut start) = (HashMap::default(), Vec::new(), 0);
        for (cell, (&number, &end)) in types.iter().zip(ends).enumerate() {
            let in_cell = |error: crate::Error| error.in_field(&format!("cell {cell}"));
            let listed = self.array(Role::Connectivity).get(start..end as usize);
            let listed = listed.ok_or_else(|| {
                invalid!("cell {cell} has the offset {end}, which is out of order or range")
            })?;
            start = end as usize;
            if ghosts.get(cell).is_some_and(|&flags| flags as u8 & DUPLICATE_OR_HIDDEN != 0) {
                draft.warn("the cells that vtkGhostType marks as copies or as hidden are left out");
                continue;
            }
            nodes.clear();
            for &point in listed {
                let in_range = whole(point).filter(|&point| (point as usize) < points.len());
                let unknown =
                    || invalid!("cell {cell} has point {point}; there are {} points", points.len());
                nodes.push(first_point + in_range.ok_or_else(unknown)?);
            }
            let orders = degrees.get(cell).map(|degrees| degrees.map(|degree| degree as u8));
            let key = (number as u32, nodes.len(), orders);
            let kind = match (key.0, kinds.get(&key)) {
                (EMPTY, _) => continue,
                (_, Some(&kind)) => kind,
                (POLY_VERTEX, _) => draft.add_kind(kind(VERTEX, 1, None)?)?,
                (POLY_LINE, _) => {
                    draft.add_kind(ElementKind::in_rows(Figure::Line, 1, Spacing::Equal))?
                }
                _ => draft.add_kind(kind(key.0, nodes.len(), orders).map_err(in_cell)?)?,
            };
            draft.budget.grow::<[u64; 4]>(
                usize::from(kinds.insert(key, kind).is_none()),
                "element types",
            )?;
            for nodes in nodes.windows(draft.n_nodes(kind)) {
                let next = draft.elements.len() as u32;
                let element = match &mut distinct {
                    Some(distinct) => distinct.add(draft, cell as u64, kind, nodes)?,
                    None => draft.add_element(cell as u64, kind, nodes)?,
                };
                if let Some(&tag) = entities.get(cell) {
                    draft.note_entity(element, tag as i32)?;
                }
                if key.0 == LAGRANGE_HEXAHEDRON && element == next {
                    draft.budget.grow::<u32>(1, "elements")?;
                    hexahedra.push(element);
                }
                if let Some(groups) = &mut groups {
                    groups.add(cell, element, draft)?;
                }
            }
        }
        edge_order::restore(draft, &hexahedra, self.edge_order);
        groups.map_or(Ok(()), |groups| groups.settle_doubts(draft))
    }
}

/// The bits of `vtkGhostType` for cells that are no part of this piece.
const DUPLICATE_OR_HIDDEN: u8 = 1 | 32;
const EMPTY: u32 = 0;
const VERTEX: u32 = 1;
const POLY_VERTEX: u32 = 2;
const POLY_LINE: u32 = 4;
pub(super) const LAGRANGE_HEXAHEDRON: u32 = 72;

/// Far more programs read the plain types than the Lagrange ones. The quadratic pyramid is
/// incomplete, and VTK has none above it.
pub(super) fn written_type(figure: Figure, degree: usize) -> u32 {
    let by_degree = match figure {
        Figure::Point => [VERTEX; 3],
        Figure::Line => [3, 21, 68],
        Figure::Triangle => [5, 22, 69],
        Figure::Quadrilateral => [9, 28, 70],
        Figure::Tetrahedron => [10, 24, 71],
        Figure::Pyramid => [14, 27, EMPTY],
        Figure::Prism => [13, 32, 73],
        Figure::Hexahedron => [12, 29, LAGRANGE_HEXAHEDRON],
    };
    by_degree[degree.min(3) - 1]
}

fn kind(number: u32, n_nodes: usize, orders: Option<Site>) -> Result<ElementKind> {
    use Figure::{Hexahedron, Line, Point, Prism, Pyramid, Quadrilateral, Tetrahedron, Triangle};
    let of_order =
        |figure: Figure, order| ElementKind::new(CONVENTION, figure, figure.orders(order));
    let kind = match (number, n_nodes) {
        (VERTEX, _) => of_order(Point, 1),
        (3, _) => of_order(Line, 1),
        (5, _) | (7, 3) => of_order(Triangle, 1),
        (9, _) | (7, 4) => of_order(Quadrilateral, 1),
        (10, _) => of_order(Tetrahedron, 1),
        (12, _) => of_order(Hexahedron, 1),
        (13, _) => of_order(Prism, 1),
        (14, _) => of_order(Pyramid, 1),
        (8, _) => ElementKind::in_rows(Quadrilateral, 1, Spacing::Equal),
        (11, _) => ElementKind::in_rows(Hexahedron, 1, Spacing::Equal),
        (21, _) => of_order(Line, 2),
        (35, _) => of_order(Line, 3),
        (22, _) => of_order(Triangle, 2),
        (23, _) => of_order(Quadrilateral, 2).edges_only(),
        (28, _) => of_order(Quadrilateral, 2),
        (30, _) => ElementKind::new(CONVENTION, Quadrilateral, [2, 1, 0]),
        (24, _) => of_order(Tetrahedron, 2),
        (25, _) => of_order(Hexahedron, 2).edges_only(),
        (29, _) => of_order(Hexahedron, 2),
        (26, _) => of_order(Prism, 2).edges_only(),
        (32, _) => of_order(Prism, 2),
        (31, _) => ElementKind::new(CONVENTION, Prism, [2, 2, 1]),
        (27, _) => of_order(Pyramid, 2).edges_only(),
        (68..=73 | 75..=80, _) => {
            let figure = [Line, Triangle, Quadrilateral, Tetrahedron, Hexahedron, Prism]
                [(number as usize - 68) % 7];
            let spacing = if number < 75 { Spacing::Equal } else { Spacing::Bernstein };
            ElementKind { spacing, ..of_any_order(figure, n_nodes, orders)? }
        }
        (15 | 16, _) => return Err(unsupported("prisms on pentagons or hexagons")),
        (37 | 74 | 81, _) => {
            return Err(invalid!(
                "pyramids of VTK type {number} are not supported; save them with 5 or 13 points"
            ));
        }
        (6, _) => return Err(unsupported("strips of triangles")),
        (7 | 36, _) => return Err(unsupported("polygons")),
        (34, _) => return Err(unsupported("triangles with 7 nodes")),
        (41 | 42, _) => return Err(unsupported("polyhedra")),
        _ => return Err(unsupported(&format!("cells of VTK type {number}"))),
    };
    require_length(
        "its list of points",
        n_nodes,
        kind.sites.len(),
        &format!("for VTK type {number}"),
    )?;
    Ok(kind)
}

fn of_any_order(figure: Figure, n_nodes: usize, orders: Option<Site>) -> Result<ElementKind> {
    let most = figure.max_geometry_degree() as u8;
    let used = figure.orders(1);
    let given = orders.filter(|orders| {
        !figure.is_simplex()
            && (figure != Figure::Prism || orders[0] == orders[1])
            && orders[..figure.dim()].iter().all(|order| (1..=most).contains(order))
    });
    let given = given.map(|orders| std::array::from_fn(|d| orders[d] * used[d]));
    let equal = || {
        let fits = |&order: &u8| figure.reference().n_points(usize::from(order) + 1) == n_nodes;
        (1..=most).find(fits).map(|order| figure.orders(order))
    };
    let orders = given
        .or_else(equal)
        .ok_or_else(|| invalid!("{n_nodes} points fit no order from 1 to {most}"))?;
    Ok(ElementKind::new(CONVENTION, figure, orders))
}
