//! A cell's map as nodes of the graph, and the pull-back of forms to the reference cell.

use crate::element::ReferenceCell;
use crate::element::Rule;
use crate::element::hypercube::cube;
use crate::element::hypercube::digit;
use crate::form::{Binary, Graph, Leaf, Node, Rate, Tensor, Unary};
use crate::mesh::GeometryClass;

/// The plan's array that holds [`crate::mesh::Geometry::coefficients`].
pub const GEOMETRY_ARRAY: usize = 0;

/// The outward unit normal, as a trace's data has it. [`CellMap::on_side`] computes it instead.
pub fn face_normal(graph: &Graph, dim: usize, face_array: usize) -> Tensor {
    Tensor::from_fn(&[dim], |d| face_sample(graph, face_array, dim + d))
}

fn face_sample(graph: &Graph, array: usize, index: usize) -> Node {
    graph.leaf(Leaf::Array { array, index, rate: Rate::Point })
}

/// The coefficients of a polynomial in one variable, lowest power first.
type Polynomial = Vec<Node>;

pub struct CellMap<'g> {
    graph: &'g Graph,
    dim: usize,
    position: Vec<Node>,
    /// Row `m` is det J times the gradient of reference coordinate `m`.
    adjugate: Tensor,
    determinant: Node,
    /// The quadrature weight.
    pub weight: Node,
    side: Option<Side>,
}

/// The side of a cell to which integrals are confined.
struct Side {
    /// Whether a point of the cell's rule is one of the side's.
    has_point: Node,
    /// What takes the place of det J in the measure.
    area: Node,
    /// Each entry of [`face_normal`], and its value.
    normal: Vec<(Node, Node)>,
}

impl<'g> CellMap<'g> {
    /// `uses_gradients` tells whether the adjugate will be computed in any case.
    pub fn new(graph: &'g Graph, rule: &Rule, shape: GeometryClass, uses_gradients: bool) -> Self {
        let (reference, dim) = (rule.reference, rule.reference.dim());
        let map = PolynomialMap { graph, reference, dim, shape };
        let entry = |coordinate, slot| match shape {
            GeometryClass::Curved(_) => graph.leaf(Leaf::CurvedMap { coordinate, slot }),
            _ => map.at_point(&map.along_line(coordinate, slot)),
        };
        let position = |coordinate| match shape {
            GeometryClass::Curved(_) => {
                graph.add(map.coefficient(0, coordinate), entry(coordinate, 0))
            }
            _ => entry(coordinate, 0),
        };
        let jacobian =
            Tensor::matrix(dim, dim, |coordinate, direction| entry(coordinate, 1 + direction));
        let determinant = match shape {
            GeometryClass::Multilinear if !uses_gradients && dim > 1 && rule.is_product() => {
                map.at_point(&map.determinant_along_line())
            }
            _ => jacobian.determinant(graph),
        };
        let line_weight = if dim > 1 { graph.leaf(Leaf::LineWeight) } else { Node::ONE };
        let weight = match rule.is_product() {
            true => graph.mul(line_weight, graph.leaf(Leaf::PointWeight)),
            false if rule.has_unit_weights() => Node::ONE,
            false => line_weight,
        };
        Self {
            graph,
            dim,
            position: (0..dim).map(position).collect(),
            adjugate: jacobian.adjugate(graph),
            determinant,
            side: None,
            weight,
        }
    }

    /// The map onto the most regular cell of the shape and the volume, which leaves a hypercube as
    /// it is. Forms on it have no position.
    pub fn regular(graph: &'g Graph, rule: &Rule) -> Self {
        let (inverse, dim) = (rule.reference.inverse_of_regular(), rule.reference.dim());
        let position = Vec::new();
        // Adding zero turns a negative one into the graph's own.
        let adjugate = Tensor::matrix(dim, dim, |m, axis| graph.constant(inverse[(m, axis)] + 0.0));
        Self {
            position,
            adjugate,
            determinant: Node::ONE,
            ..Self::new(graph, rule, GeometryClass::Affine, true)
        }
    }

    /// For the trace of a face of `dim`-dimensional cells, whose data has its geometry.
    pub fn of_trace(graph: &'g Graph, rule: &Rule, dim: usize, face_array: usize) -> Self {
        Self {
            position: (0..dim).map(|axis| face_sample(graph, face_array, axis)).collect(),
            determinant: face_sample(graph, face_array, 2 * dim),
            ..Self::regular(graph, rule)
        }
    }

    /// Confines the map to the side that the faces' data names, by Nanson's formula. `added_ends`
    /// are a hypercube's, whose rule has points off the side too.
    pub fn on_side(self, face_array: usize, added_ends: Option<[bool; 2]>) -> Self {
        let (graph, dim) = (self.graph, self.dim);
        let outward =
            |index| graph.leaf(Leaf::Array { array: face_array, index, rate: Rate::Cell });
        let across: Vec<_> = (0..dim)
            .map(|axis| graph.dot(dim, |m| (self.adjugate.at(m, axis), outward(m))))
            .collect();
        let area = graph.unary(Unary::Sqrt, graph.dot(dim, |axis| (across[axis], across[axis])));
        let less = |a, b| graph.binary(Binary::Less, a, b);
        let fits = |direction: usize| {
            let Some(added_ends) = added_ends else { return Node::ONE };
            let coordinate = reference_coordinate(graph, ReferenceCell::hypercube(dim), direction);
            let off_ends = [less(Node::ZERO, coordinate), less(coordinate, Node::ONE)];
            let is_own = |end: usize| if added_ends[end] { off_ends[end] } else { Node::ONE };
            let is_high = less(Node::ZERO, outward(direction));
            let on_end = graph.sub(Node::ONE, graph.select(is_high, off_ends[1], off_ends[0]));
            graph.select(outward(direction), on_end, graph.mul(is_own(0), is_own(1)))
        };
        let has_point = (0..dim).map(fits).fold(Node::ONE, |all, fits| graph.mul(all, fits));
        let unit = across.iter().map(|&entry| graph.div(entry, area));
        let normal = face_normal(graph, dim, face_array).entries.into_iter().zip(unit).collect();
        Self { side: Some(Side { has_point, area, normal }), ..self }
    }

    /// Makes values zero at the points that do not count.
    pub fn confine(&self, values: Vec<Node>) -> Vec<Node> {
        let Some(side) = &self.side else { return values };
        values.iter().map(|&value| self.graph.select(side.has_point, value, Node::ZERO)).collect()
    }

    /// Likewise for linear terms, so that their derivatives are zero there too, even where a
    /// factor is not finite.
    pub fn confine_linear(&self, terms: Vec<Node>) -> Vec<Node> {
        let Some(side) = &self.side else { return terms };
        let graph = self.graph;
        let mut factors = graph.frontier(&terms, Rate::Field);
        factors.retain(|&factor| graph.rate(factor) > Rate::Cell);
        let harmless =
            |node| factors.contains(&node).then(|| graph.select(side.has_point, node, Node::ONE));
        let terms = graph.rewrite(&terms, harmless);
        terms.into_iter().map(|term| graph.mul(side.has_point, term)).collect()
    }

    /// The ratio of the physical measure to the reference one.
    fn measure(&self) -> Node {
        self.side.as_ref().map_or(self.determinant, |side| side.area)
    }

    /// Restates physical quantities in reference ones, with the input field times `field_scale`.
    pub fn pull_back(&self, nodes: &[Node], field_scale: Node) -> Vec<Node> {
        let graph = self.graph;
        let inverse = graph.unary(Unary::Reciprocal, self.determinant);
        let physical = |slot: usize, scale, leaf: &dyn Fn(usize) -> Leaf| {
            let Some(axis) = slot.checked_sub(1) else {
                return graph.mul(scale, graph.leaf(leaf(0)));
            };
            let sum = graph.dot(self.dim, |m| (self.adjugate.at(m, axis), graph.leaf(leaf(1 + m))));
            graph.mul(sum, graph.mul(scale, inverse))
        };
        graph.substitute(nodes, |leaf| match leaf {
            Leaf::Position(axis) => Some(self.position[axis]),
            Leaf::Measure => Some(graph.mul(self.weight, self.measure())),
            Leaf::Field { component, slot } => {
                Some(physical(slot, field_scale, &|slot| Leaf::Field { component, slot }))
            }
            Leaf::CoefficientField { id, component, slot } => {
                Some(physical(slot, Node::ONE, &|slot| Leaf::CoefficientField {
                    id,
                    component,
                    slot,
                }))
            }
            _ => {
                let mut normal = self.side.iter().flat_map(|side| &side.normal);
                normal.find(|(name, _)| *name == graph.leaf(leaf)).map(|&(_, value)| value)
            }
        })
    }

    /// Turns terms tested against v and grad v into those tested against v and its reference
    /// derivatives, times the measure and `weight`. Faces have no flux.
    pub fn test(&self, terms: &[Node], weight: Node) -> Vec<Node> {
        let graph = self.graph;
        let component = |terms: &[Node]| {
            let flux = |m| {
                graph.dot(self.dim, |d| (self.adjugate.at(m, d), graph.mul(weight, terms[1 + d])))
            };
            let value = graph.mul(terms[0], graph.mul(weight, self.measure()));
            std::iter::once(value).chain((0..self.dim).map(flux)).collect::<Vec<_>>()
        };
        terms.chunks(self.dim + 1).flat_map(component).collect()
    }
}

/// With a dense basis each point is a line of its own.
fn reference_coordinate(graph: &Graph, reference: ReferenceCell, direction: usize) -> Node {
    let is_along_line = reference.is_hypercube() && direction + 1 == reference.dim();
    let rate = if is_along_line { Rate::Point } else { Rate::Line };
    graph.leaf(Leaf::Reference { direction, rate })
}

/// A map given by monomial coefficients. All but the last variable are fixed along a line, so
/// those are evaluated first, once per line.
struct PolynomialMap<'g> {
    graph: &'g Graph,
    reference: ReferenceCell,
    dim: usize,
    shape: GeometryClass,
}

impl PolynomialMap<'_> {
    /// `monomial` is a place among those of a hypercube.
    fn coefficient(&self, monomial: usize, coordinate: usize) -> Node {
        let exponents = [0, 1, 2].map(|d| digit(monomial, self.shape.degree() + 1, d));
        let all = self.reference.monomials(self.shape.degree());
        let is_wanted = |&kept: &usize| all.get(kept).copied().unwrap_or_default() == exponents;
        let kept = self.shape.monomials(self.reference).iter().position(is_wanted);
        let leaf = |k| Leaf::Array {
            array: GEOMETRY_ARRAY,
            index: k * self.dim + coordinate,
            rate: Rate::Cell,
        };
        kept.map_or(Node::ZERO, |k| self.graph.leaf(leaf(k)))
    }

    fn variable(&self, direction: usize) -> Node {
        reference_coordinate(self.graph, self.reference, direction)
    }

    fn evaluate(&self, polynomial: &[Node], variable: Node) -> Node {
        let graph = self.graph;
        polynomial
            .iter()
            .rev()
            .fold(Node::ZERO, |sum, &term| graph.add(term, graph.mul(sum, variable)))
    }

    fn at_point(&self, polynomial: &[Node]) -> Node {
        self.evaluate(polynomial, self.variable(self.dim - 1))
    }

    /// A coordinate (slot 0) or one of its derivatives, as a polynomial along the line.
    fn along_line(&self, coordinate: usize, slot: usize) -> Polynomial {
        let (graph, n) = (self.graph, self.shape.degree() + 1);
        let mut terms: Vec<_> =
            (0..cube(n, self.dim)).map(|k| self.coefficient(k, coordinate)).collect();
        for direction in 0..self.dim - 1 {
            let variable = self.variable(direction);
            // The slope of a quadratic is its upper two coefficients as a line in twice the variable.
            let collapse = |row: &[Node]| {
                if slot == 1 + direction {
                    self.evaluate(&row[1..], graph.scale(2.0, variable))
                } else {
                    self.evaluate(row, variable)
                }
            };
            terms = terms.chunks(n).map(collapse).collect();
        }
        if slot == self.dim {
            (1..n).map(|power| graph.scale(power as f64, terms[power])).collect()
        } else {
            terms
        }
    }

    /// Multiplied out once per line, this leaves two operations for each point.
    fn determinant_along_line(&self) -> Polynomial {
        let graph = self.graph;
        let times = |a: &Polynomial, b: &Polynomial| -> Polynomial {
            let partner = |power: usize, i| power.checked_sub(i).and_then(|j| b.get(j).copied());
            let term =
                |power| graph.dot(a.len(), |i| (a[i], partner(power, i).unwrap_or(Node::ZERO)));
            (0..a.len() + b.len() - 1).map(term).collect()
        };
        let j = |row: usize, direction: usize| self.along_line(row % self.dim, 1 + direction);
        let last = self.dim - 1;
        let minor = |row| {
            let (a, b) = (
                times(&j(row, last - 1), &j(row + 1, last)),
                times(&j(row + 1, last - 1), &j(row, last)),
            );
            a.into_iter().zip(b).map(|(a, b)| graph.sub(a, b)).collect()
        };
        if self.dim == 2 {
            return minor(0);
        }
        let terms = [0, 1, 2].map(|row| times(&j(row, 0), &minor(row + 1)));
        (0..terms[0].len()).map(|power| graph.sum(terms.iter().map(|term| term[power]))).collect()
    }
}
