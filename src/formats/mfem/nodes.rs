//! The `nodes` of a curved file: a finite element function whose values are positions.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::{ListedElement, MfemReader};
use crate::element::{Figure, MAX_DEGREE};
use crate::error::{Result, invalid, quoted, require, require_in};
use crate::formats::budget::ReadBudget;
use crate::formats::draft::{index, unsupported};
use crate::formats::element::{
    Convention, EDGES_IN_TURN, ElementKind, HEXAHEDRON_EDGES, Outline, PRISM_EDGES, PYRAMID,
    Spacing,
};
use crate::formats::figures::{FileFigure, Site, place_in};
use crate::formats::scanner::text;

pub(super) const CONVENTION: Convention = Convention {
    quadrilateral_edges: EDGES_IN_TURN,
    tetrahedron: Outline {
        edges: &[&[0, 1], &[0, 2], &[0, 3], &[1, 2], &[1, 3], &[2, 3]],
        faces: &[&[1, 2, 3], &[0, 3, 2], &[0, 1, 3], &[0, 2, 1]],
    },
    pyramid: PYRAMID,
    prism: Outline {
        edges: PRISM_EDGES,
        faces: &[&[0, 2, 1], &[3, 4, 5], &[0, 1, 4, 3], &[1, 2, 5, 4], &[2, 0, 3, 5]],
    },
    hexahedron: Outline {
        edges: HEXAHEDRON_EDGES,
        faces: &[
            &[3, 2, 1, 0],
            &[0, 1, 5, 4],
            &[1, 2, 6, 5],
            &[2, 3, 7, 6],
            &[3, 0, 4, 7],
            &[4, 5, 6, 7],
        ],
    },
    nests: |_| false,
};

#[derive(Clone, Copy)]
struct Collection {
    order: u8,
    spacing: Spacing,
    is_continuous: bool,
    /// The old cubic hexahedron lists its inner nodes as it does its corners.
    goes_round: bool,
}

impl Collection {
    fn named(name: &str) -> Result<Self> {
        use Spacing::{Bernstein, Centred, Equal, Gauss, Inset, Lobatto};
        let unknown =
            || invalid!("the nodes are in the collection {name:?}, which is not supported");
        let (family, order) = name.rsplit_once("D_P").map_or((name, ""), |(family, order)| {
            (family.trim_end_matches(['1', '2', '3']).trim_end_matches('_'), order)
        });
        let order = || order.parse::<u8>().map_err(|_| unknown());
        let (order, spacing) = match family {
            "Linear" => (1, Equal),
            "Quadratic" => (2, Equal),
            "QuadraticPos" => (2, Bernstein),
            "Cubic" => (3, Equal),
            "L2" | "L2_T0" => (order()?, Gauss),
            "H1" | "H1@G" | "L2_T1" => (order()?, Lobatto),
            "H1Pos" | "H1@P" | "L2_T2" => (order()?, Bernstein),
            "L2_T3" => (order()?, Inset),
            "H1@U" | "L2_T4" => (order()?, Equal),
            "L2_T5" => (order()?, Centred),
            _ if name.contains("NURBS") => return Err(unsupported("NURBS patches")),
            _ => return Err(unknown()),
        };
        require_in(&format!("the order of {}", quoted(name)), order.into(), 1..=MAX_DEGREE)?;
        Ok(Self {
            order,
            spacing,
            is_continuous: !name.starts_with("L2"),
            goes_round: name == "Cubic",
        })
    }

    fn check(self, figure: Figure) -> Result<()> {
        // MFEM's pyramids have more functions than ours, and the file does not say which.
        let is_plain = self.order == 1 && self.is_continuous && self.spacing != Spacing::Bernstein;
        require!(
            figure != Figure::Pyramid || is_plain,
            "MFEM's pyramids are read only if they are straight and not periodic, with nodes in H1 \
             of order 1 or none; use a Gmsh file for others"
        );
        let what = format!("the order of {}", figure.plural());
        require_in(&what, self.order.into(), 1..=figure.max_geometry_degree())
    }

    /// The sites that a cell has to itself.
    fn own_sites(self, figure: Figure) -> Vec<Site> {
        let orders = figure.orders(self.order);
        if !self.is_continuous {
            return figure.lattice(orders);
        }
        let sites = CONVENTION.inside(figure, orders);
        let goes_round = self.goes_round && figure == Figure::Hexahedron;
        (0..sites.len())
            .map(|i| sites[if goes_round { figure.listed_corner(i) } else { i }])
            .collect()
    }
}

/// The edges and then the faces, numbered as the cells first list them.
#[derive(Default)]
struct SharedParts {
    /// From ascending vertices to the first node, and the vertices in the order that counts.
    parts: HashMap<[u32; 4], (usize, [u32; 4])>,
}

impl SharedParts {
    fn vertices(cell: &ListedElement, part: &[u8]) -> [u32; 4] {
        std::array::from_fn(|i| {
            part.get(i).map_or(u32::MAX, |&corner| cell.vertices[usize::from(corner)])
        })
    }

    fn key(mut vertices: [u32; 4]) -> [u32; 4] {
        vertices.sort_unstable();
        vertices
    }

    fn number(
        &mut self,
        cells: &[ListedElement],
        order: u8,
        n_nodes: &mut usize,
        budget: &mut ReadBudget,
    ) -> Result<()> {
        let n_inside = [2, 3, 4]
            .map(Figure::of_part)
            .map(|part| CONVENTION.inside(part, part.orders(order)).len());
        for are_edges in [true, false] {
            for cell in cells {
                let Outline { edges, faces } = CONVENTION.outline(cell.figure);
                for part in if are_edges { edges } else { faces } {
                    let (vertices, count) = (Self::vertices(cell, part), self.parts.len());
                    let ordered = if are_edges { Self::key(vertices) } else { vertices };
                    self.parts.entry(Self::key(vertices)).or_insert((*n_nodes, ordered));
                    budget.grow::<[u64; 7]>(self.parts.len() - count, "edges and faces")?;
                    *n_nodes += (self.parts.len() - count) * n_inside[part.len() - 2];
                }
            }
        }
        Ok(())
    }

    /// Gives the number of each node on a cell's vertices, edges and faces.
    fn visit(&self, cell: &ListedElement, order: u8, mut visit: impl FnMut(Site, usize)) {
        let figure = cell.figure;
        let site_of = |vertex: &u32| {
            let corner = cell.vertices.iter().position(|own| own == vertex).unwrap_or(0);
            figure.corner_site(figure.listed_corner(corner), figure.orders(order))
        };
        cell.vertices().iter().for_each(|vertex| visit(site_of(vertex), *vertex as usize));
        let Outline { edges, faces } = CONVENTION.outline(figure);
        for part in edges.iter().chain(faces) {
            let (first, vertices) = self.parts[&Self::key(Self::vertices(cell, part))];
            let corners: Vec<_> = vertices[..part.len()].iter().map(site_of).collect();
            CONVENTION
                .inside_part(figure, &corners)
                .into_iter()
                .zip(first..)
                .for_each(|(site, node)| visit(site, node));
        }
    }
}

impl MfemReader<'_, '_> {
    pub(super) fn add_curved_cells(&mut self) -> Result<()> {
        self.scanner.expect("FiniteElementSpace")?;
        self.scanner.expect("FiniteElementCollection:")?;
        let name = text(self.scanner.word());
        let collection = Collection::named(&name).map_err(|error| self.scanner.locate(error))?;
        let Collection { order, spacing, is_continuous, .. } = collection;
        let mut figures = HashMap::default();
        for cell in &self.cells {
            if let Entry::Vacant(entry) = figures.entry(cell.figure) {
                collection.check(cell.figure)?;
                let kind =
                    self.draft.add_kind(ElementKind::in_rows(cell.figure, order, spacing))?;
                entry.insert((kind, collection.own_sites(cell.figure)));
            }
        }
        let (mut shared, mut next) = (SharedParts::default(), 0);
        if is_continuous {
            next = self.draft.n_vertices;
            shared.number(&self.cells, order, &mut next, &mut self.draft.budget)?;
        }
        let n_own: usize = self.cells.iter().map(|cell| figures[&cell.figure].1.len()).sum();
        self.read_values(index(next + n_own)? as usize)?;

        for cell in &self.cells {
            let (kind, own) = &figures[&cell.figure];
            let sites = &self.draft.kinds[*kind as usize].sites;
            let mut nodes = vec![u32::MAX; sites.len()];
            let mut set = |site: Site, node: usize| {
                if let Some(place) = place_in(sites, site) {
                    nodes[place] = node as u32;
                }
            };
            if is_continuous {
                shared.visit(cell, order, &mut set);
            }
            own.iter().zip(next..).for_each(|(&site, node)| set(site, node));
            next += own.len();
            if nodes.contains(&u32::MAX) {
                return Err(invalid!(
                    "element {} has one vertex twice, or a twisted face",
                    cell.label
                ));
            }
            cell.add_to(self.draft, *kind, Some(&nodes))?;
        }
        Ok(())
    }

    fn read_values(&mut self, n_nodes: usize) -> Result<()> {
        self.scanner.expect("VDim:")?;
        let width = self.n_coordinates()?;
        self.scanner.expect("Ordering:")?;
        let (node_stride, stride) = match self.scanner.word() {
            b"0" => (1, n_nodes),
            b"1" => (width, 1),
            word => return Err(self.scanner.unexpected("the ordering 0 or 1", word)),
        };
        self.draft.budget.grow::<f64>(n_nodes * width, "nodes")?;
        self.draft.expect_points(n_nodes)?;
        let values: Vec<f64> = self.scanner.numbers(n_nodes * width, "a node's coordinate")?;
        for node in 0..n_nodes {
            let point = std::array::from_fn(|d| {
                if d < width { values[node * node_stride + d * stride] } else { 0.0 }
            });
            self.draft.add_point(point).map_err(|error| error.in_field(&format!("node {node}")))?;
        }
        Ok(())
    }
}
