//! Faces as a domain. Each item is a side of a cell, and reads as much of that cell as a form needs.

use std::sync::Arc;

use super::Setup;
use super::domain::{Coverage, Domain};
use crate::backend::{ArraySpec, Buffer, ElementType, Layout};
use crate::element::hypercube::side_place;
use crate::element::{Element, Figure, Rule, RuleKind, length};
use crate::element::{MAX_POINTS, Quadrature};
use crate::error::{Result, require};
use crate::mesh::{CellMaps, Face, Numbering, face_sample_width, sample_faces};
use crate::mesh::{CellShapes, Spans};
use crate::space::Space;
use std::collections::BTreeMap;

/// A term over some faces, tested against v there.
#[derive(Clone)]
pub struct BoundaryTerm {
    pub faces: Arc<[Face]>,
    pub value: String,
}

#[derive(Clone, Copy)]
pub(super) enum FaceReading {
    /// Only the nodes on the face, as an item of one dimension less. The data is that of
    /// [`sample_faces`].
    Trace,
    /// The whole cell. The data is the side's outward normal on the reference cell. A hypercube's
    /// rule has points on all its sides, of which the others count for nothing, and its normal is
    /// over the weight of that end. Any other shape has the rule of one side.
    Cell {
        /// Whether 0, and 1, have been added to a hypercube's rule, and so are no points along a face.
        added_ends: Option<[bool; 2]>,
    },
}

pub(super) struct Faces {
    pub list: Vec<Face>,
    pub reading: FaceReading,
    /// What the kernels know of the faces' geometry.
    pub data: Buffer,
    pub data_spec: ArraySpec,
}

/// The rule with both ends among its points, and which of them it lacked.
fn with_ends(rule: &Quadrature) -> (Quadrature, [bool; 2]) {
    let mut pairs: Vec<_> = rule.points.iter().copied().zip(rule.weights.iter().copied()).collect();
    pairs.retain(|&(_, weight)| weight != 0.0);
    let added_ends = [0.0, 1.0].map(|end| pairs.iter().all(|&(point, _)| point != end));
    if added_ends[0] {
        pairs.insert(0, (0.0, 1.0));
    }
    if added_ends[1] {
        pairs.push((1.0, 1.0));
    }
    let (points, weights) = pairs.into_iter().unzip();
    (Quadrature { points, weights, kind: RuleKind::Weighted }, added_ends)
}

pub(super) fn can_read_cells(space: &Space, rule: &Quadrature) -> bool {
    !space.shapes().largest().is_hypercube() || with_ends(rule).0.n_points() <= MAX_POINTS
}

/// The nodes of a space on `count` faces of one shape.
pub(super) fn nodes_on_faces(
    space: &Space,
    count: usize,
    face_of: impl Fn(usize) -> Face + Sync,
) -> Numbering {
    let side_nodes = space.elements.map(Element::side_nodes);
    let locals = |Face { cell, side }| &side_nodes[cell as usize][usize::from(side)];
    let spans = Spans::even(count, locals(face_of(0)).len());
    let table = spans.table(|(), k, nodes| {
        let cell = space.numbering().cell(face_of(k).cell as usize);
        nodes.iter_mut().zip(locals(face_of(k))).for_each(|(node, &k)| *node = cell[k]);
    });
    Numbering { n_nodes: space.layout.n_nodes, spans, table: table.into() }
}

/// Those that have the same key, each in their order.
fn grouped<K: Ord>(
    faces: &[Face],
    key: impl Fn(Face) -> K,
) -> impl Iterator<Item = (K, Vec<Face>)> {
    let mut groups = BTreeMap::<K, Vec<Face>>::new();
    faces.iter().for_each(|&face| groups.entry(key(face)).or_default().push(face));
    groups.into_iter()
}

impl Domain {
    /// For forms that need only values: one for each shape of face.
    pub fn of_traces(setup: &Setup, faces: &[Face], rule: &Quadrature) -> Result<Vec<Self>> {
        let (dim, width) = (setup.dim(), face_sample_width(setup.dim()));
        // The end of a line is a line of one point.
        let rule = if dim == 1 { Quadrature::gauss(1) } else { rule.clone() };
        let figure = |Face { cell, side }| match dim {
            1 => Figure::Line,
            _ => setup.shapes().of(cell as usize).side(side).patch().reference().figure(),
        };
        let (_host, cells) = (setup.reserve_with_cells(0)?, setup.maps()?);
        let domain = |(figure, list): (Figure, Vec<Face>)| {
            let (item, own_rule) = (figure.reference(), figure.reference().rule(&rule));
            let per_face =
                8 * width * own_rule.count() + 4 * item.n_points(setup.degree() + 1) + 256;
            let _host = setup.queue.host_bytes.reserve((list.len() * per_face) as u128)?;
            let data = setup.queue.upload(&sample_faces(&cells, &list, &rule).0)?;
            let layout = Layout::ClientPoint { points: own_rule.count() };
            let data_spec = ArraySpec { layout, width, element: ElementType::F64 };
            let table = nodes_on_faces(setup, list.len(), |k| list[k]);
            let maps = CellMaps::of_reference_cells(&CellShapes::uniform(item, list.len()));
            let faces = Faces { list, reading: FaceReading::Trace, data, data_spec };
            Self::of_items(setup, Coverage::Faces(faces.into()), &maps, table, own_rule)
        };
        grouped(faces, figure).map(domain).collect()
    }

    /// For forms that need gradients too: one for all hypercubes, and one for each side of any
    /// other shape.
    pub fn of_sides(setup: &Setup, faces: &[Face], rule: &Quadrature) -> Result<Vec<Self>> {
        require!(
            can_read_cells(setup, rule),
            "gradients on faces need a rule of at most {MAX_POINTS} points, counting 0 and 1"
        );
        let key = |Face { cell, side }| {
            let figure = setup.shapes().of(cell as usize).figure();
            (figure, (!figure.is_hypercube()).then_some(side))
        };
        let (_host, cells) = (setup.reserve_with_cells(0)?, setup.maps()?);
        let domain = |((figure, side), list): ((Figure, Option<u8>), Vec<Face>)| {
            let reference = figure.reference();
            let Some(side) = side else {
                let (rule, added_ends) = with_ends(rule);
                return Self::beside(setup, &cells, list, reference.rule(&rule), Some(added_ends));
            };
            Self::beside(setup, &cells, list, Rule::on_side(reference, side, rule), None)
        };
        grouped(faces, key).map(domain).collect()
    }

    /// The cells beside some faces.
    fn beside(
        setup: &Setup,
        cells: &CellMaps,
        list: Vec<Face>,
        rule: Rule,
        added_ends: Option<[bool; 2]>,
    ) -> Result<Self> {
        let (dim, element) = (setup.dim(), setup.elements.on(rule.reference));
        let per_face = 24 * CellMaps::numbers_per_cell(&element.of_degree(setup.shape().degree()))
            + 8 * element.n_nodes()
            + 256;
        let _host = setup.queue.host_bytes.reserve((list.len() * per_face) as u128)?;
        let normal = |side: u8| {
            let outward = rule.reference.outward_normal(side);
            let divisor = match added_ends {
                Some(_) => {
                    let end = side_place(side).1 as f64;
                    let at_end = rule.points.iter().zip(&rule.weights).filter(|(x, _)| **x == end);
                    at_end.map(|(_, weight)| weight).sum()
                }
                None => length(outward),
            };
            outward.into_iter().take(dim).map(move |x| x / divisor)
        };
        let normals: Vec<_> = list.iter().flat_map(|face| normal(face.side)).collect();
        let maps = cells.picked(list.len(), |k| list[k].cell as usize);
        let numbering = setup.numbering().picked(list.len(), |k| list[k].cell);
        let faces = Faces {
            list,
            reading: FaceReading::Cell { added_ends },
            data: setup.queue.upload(&normals)?,
            data_spec: ArraySpec {
                layout: Layout::ClientCell,
                width: dim,
                element: ElementType::F64,
            },
        };
        let mut domain =
            Self::of_items(setup, Coverage::Faces(faces.into()), &maps, numbering, rule)?;
        let geometry = Arc::get_mut(&mut domain.geometry).expect("the domain is new");
        geometry.fault = setup.geometry().fault.clone();
        Ok(domain)
    }
}
