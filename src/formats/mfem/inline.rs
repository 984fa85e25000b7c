//! Inline files, which give only the size of a box and its number of cells.

use super::ListedElement;
use crate::element::Figure;
use crate::error::{Error, Result, invalid, quoted, require};
use crate::formats::draft::{Draft, index};
use crate::formats::figures::FileFigure;
use crate::formats::scanner::{Scanner, parse, text};

/// The elements that fill one cell of a box, by its corners as files list them.
type Filling = &'static [&'static [u8]];

const SEGMENT: Filling = &[&[0, 1]];
const SQUARE: Filling = &[&[0, 1, 2, 3]];
const TRIANGLES: Filling = &[&[0, 2, 3], &[0, 1, 2]];
const CUBE: Filling = &[&[0, 1, 2, 3, 4, 5, 6, 7]];
const TETRAHEDRA: Filling =
    &[&[0, 1, 2, 6], &[0, 5, 1, 6], &[0, 4, 5, 6], &[0, 2, 3, 6], &[0, 3, 7, 6], &[0, 7, 4, 6]];
const PRISMS: Filling = &[&[0, 1, 2, 4, 5, 6], &[0, 2, 3, 4, 6, 7]];
const PYRAMIDS: Filling = &[
    &[0, 1, 2, 3, CENTRE],
    &[0, 4, 5, 1, CENTRE],
    &[1, 5, 6, 2, CENTRE],
    &[2, 6, 7, 3, CENTRE],
    &[3, 7, 4, 0, CENTRE],
    &[7, 6, 5, 4, CENTRE],
];
const CENTRE: u8 = 8;
/// The attribute of each side, in each dimension.
const SIDES: [&[u32]; 3] = [&[1, 2], &[4, 2, 1, 3], &[5, 3, 2, 4, 1, 6]];

struct Settings {
    figure: Figure,
    filling: Filling,
    cells: [usize; 3],
    size: [f64; 3],
}

pub(super) fn read(mut scanner: Scanner, draft: &mut Draft) -> Result<()> {
    let mut settings =
        Settings { figure: Figure::Point, filling: &[], cells: [0; 3], size: [0.0; 3] };
    while scanner.has_more() {
        let line = scanner.line().split(|&byte| byte == b'#').next().unwrap_or_default();
        for setting in line.split(|&byte| byte == b';').filter(|part| !part.trim_ascii().is_empty())
        {
            settings.set(setting).map_err(|error| scanner.locate(error))?;
        }
    }
    let dim = settings.figure.dim();
    let is_complete = (0..dim).all(|d| settings.cells[d] > 0 && settings.size[d] > 0.0);
    require!(
        dim > 0 && is_complete,
        "an inline mesh needs a type, and a positive count and size along each direction"
    );
    settings.cells[dim..].fill(0);
    settings.fill(draft)
}

impl Settings {
    fn set(&mut self, setting: &[u8]) -> Result<()> {
        let mut parts = setting.splitn(2, |&byte| byte == b'=').map(<[u8]>::trim_ascii);
        match (parts.next().unwrap_or_default(), parts.next().unwrap_or_default()) {
            (&[b'n', axis @ b'x'..=b'z'], value) => {
                self.cells[usize::from(axis - b'x')] = parse::<u32>(value, "a count")? as usize
            }
            (&[b's', axis @ b'x'..=b'z'], value) => {
                self.size[usize::from(axis - b'x')] = parse(value, "a length")?
            }
            (b"type", value) => (self.figure, self.filling) = Self::named(value)?,
            (key, _) => {
                return Err(invalid!(
                    "{} is none of type, nx, ny, nz, sx, sy and sz",
                    quoted(&text(key))
                ));
            }
        }
        Ok(())
    }

    fn named(name: &[u8]) -> Result<(Figure, Filling), Error> {
        match name {
            b"segment" => Ok((Figure::Line, SEGMENT)),
            b"quad" => Ok((Figure::Quadrilateral, SQUARE)),
            b"tri" => Ok((Figure::Triangle, TRIANGLES)),
            b"hex" => Ok((Figure::Hexahedron, CUBE)),
            b"tet" => Ok((Figure::Tetrahedron, TETRAHEDRA)),
            b"wedge" => Ok((Figure::Prism, PRISMS)),
            b"pyramid" => Ok((Figure::Pyramid, PYRAMIDS)),
            _ => Err(invalid!(
                "the type {} is none of segment, quad, tri, hex, tet, wedge and pyramid",
                quoted(&text(name))
            )),
        }
    }

    fn fill(&self, draft: &mut Draft) -> Result<()> {
        let Self { figure, filling, cells, size } = *self;
        let along = cells.map(|n| n + 1);
        let n_vertices = along.into_iter().fold(1, usize::saturating_mul);
        draft.expect_points(n_vertices)?;
        draft
            .budget
            .grow::<ListedElement>(n_vertices.saturating_mul(2 * filling.len()), "elements")?;
        let strides = [1, along[0], along[0] * along[1]];
        let step = |vertex: u32, d: usize| vertex as usize / strides[d] % along[d];
        let (dim, mut elements, mut facets) = (figure.dim(), Vec::new(), Vec::new());
        let position = |vertex: u32, shift: f64| {
            std::array::from_fn(|d| {
                size[d] * (step(vertex, d) as f64 + shift) / cells[d].max(1) as f64
            })
        };
        for vertex in 0..index(n_vertices)? {
            draft.add_point(position(vertex, 0.0))?;
        }
        for first in (0..n_vertices as u32).filter(|&v| (0..dim).all(|d| step(v, d) < cells[d])) {
            let mut centre = None;
            if figure == Figure::Pyramid {
                draft.expect_points(1)?;
                centre = Some(draft.add_point(position(first, 0.5))?);
            }
            for corners in filling {
                let vertex = |&listed: &u8| {
                    if let Some(centre) = centre.filter(|_| listed == CENTRE) {
                        return centre;
                    }
                    let corner = Figure::Hexahedron.listed_corner(listed.into());
                    first + (0..3).map(|d| (corner >> d & 1) * strides[d]).sum::<usize>() as u32
                };
                let vertices = std::array::from_fn(|i| corners.get(i).map_or(0, vertex));
                let element =
                    ListedElement { label: elements.len() as u32, attribute: 1, figure, vertices };
                for (side, &attribute) in SIDES[dim - 1].iter().enumerate() {
                    let on_side = |&vertex: &u32| {
                        Some(vertex) != centre
                            && step(vertex, side / 2) == side % 2 * cells[side / 2]
                    };
                    facets.extend(
                        facet(&element, on_side).map(|facet| ListedElement { attribute, ..facet }),
                    );
                }
                elements.push(element);
            }
        }
        ListedElement::add_straight(&elements, draft)?;
        ListedElement::add_straight(&facets, draft)
    }
}

/// The face of an element that lies on a side of the box, if one does.
fn facet(element: &ListedElement, on_side: impl Fn(&u32) -> bool) -> Option<ListedElement> {
    let mut vertices: Vec<_> = element.vertices().iter().copied().filter(on_side).collect();
    let figure = Figure::of_part(vertices.len().max(1));
    vertices.sort_unstable();
    let is_face = !vertices.is_empty() && figure.dim() + 1 == element.figure.dim();
    let listed = |i| vertices.get(figure.listed_corner(i)).copied().unwrap_or(0);
    is_face.then(|| ListedElement { figure, vertices: std::array::from_fn(listed), ..*element })
}
