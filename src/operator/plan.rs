//! Decides what a kernel recomputes at each point and what is stored for it beforehand.

use std::collections::HashMap;

use super::cell_map::{CellMap, GEOMETRY_ARRAY};
use super::domain::Domain;
use super::faces::FaceReading;
use super::{Coefficients, Setup};
use crate::backend::{ArraySpec, ElementType, Layout, Mapping};
use crate::error::Result;
use crate::form::{Graph, Leaf, Node, Op, Program, Rate, Unary};
use crate::mesh::GeometryClass;

/// Cell values cheaper than this many multiply-adds are not worth a pass and an array.
const LEAST_CELL_WORK: f64 = 8.0;

/// What a pass evaluates at the points before it runs its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassInput {
    Nothing,
    CurvedMap,
    CoefficientField(usize),
}

/// Fills one of the plan's arrays.
#[derive(Clone, Debug)]
pub struct Pass {
    pub input: PassInput,
    pub outputs: Vec<Node>,
    pub array: usize,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// The geometry, one for each coefficient, the data of any faces, and then the passes' own.
    pub arrays: Vec<ArraySpec>,
    pub passes: Vec<Pass>,
    /// What the main kernel computes.
    pub outputs: Vec<Node>,
    /// It uses det J or the inverse of J, which mean nothing in an inverted cell.
    pub needs_valid_cells: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Unused,
    Recomputed,
    PerCell,
    /// Per point, multiplied into whatever else is stored there.
    Stored,
}

/// What an operator's plan does with the geometry.
#[derive(Clone, Copy, Debug)]
pub struct Storage {
    pub points: Treatment,
    pub weights: Treatment,
    pub inverse_jacobians: Treatment,
}

pub(super) struct Planner<'a> {
    pub graph: &'a Graph,
    pub setup: &'a Setup,
    pub coefficients: &'a Coefficients,
    pub domain: &'a Domain,
    pub on_reference_cell: bool,
    pub precision: ElementType,
    pub mapping: Mapping,
}

/// Which parts of a form's point tensor are symmetric, as far as its expressions show.
#[derive(Clone, Copy)]
pub struct Symmetries {
    slots: usize,
    gradients: bool,
    pub all: bool,
}

impl Symmetries {
    pub fn of(tensor: &[Vec<Node>], dim: usize) -> Self {
        let slots = dim + 1;
        let pairs = || (0..tensor.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
        let mirrored = |(i, j): (usize, usize)| tensor[i][j] == tensor[j][i];
        let gradients = pairs().filter(|(i, j)| i % slots > 0 && j % slots > 0).all(mirrored);
        Self { slots, gradients, all: pairs().all(mirrored) }
    }

    pub fn full(dim: usize) -> Self {
        Self { slots: dim + 1, gradients: true, all: true }
    }

    /// The derivatives of a form's terms by its field's slots, with equal entries being one node.
    pub fn tensor(self, graph: &Graph, terms: &[Node]) -> Vec<Vec<Node>> {
        let leaves = Leaf::of_field(terms.len() / self.slots, self.slots - 1);
        let mut rows: Vec<_> = terms.iter().map(|&term| graph.gradient(term, &leaves)).collect();
        for (i, j) in (0..terms.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
            if self.all || self.gradients && i % self.slots > 0 && j % self.slots > 0 {
                rows[i][j] = rows[j][i];
            }
        }
        rows
    }
}

impl Planner<'_> {
    /// For work that runs once: stores only what the main kernel cannot compute. The outputs are
    /// physical, and `tested` if they are the terms of an integral against test functions.
    pub fn once(&self, outputs: &[Node], tested: bool) -> Plan {
        let map = self.cell_map(outputs, tested);
        let pulled = map.pull_back(outputs, Node::ONE);
        let results = if tested { map.test(&pulled, map.weight) } else { pulled };
        let mut plan = self.start(map.confine(results));
        plan.needs_valid_cells &= tested
            || self.uses_gradients(outputs, false)
            || self.graph.leaves(outputs).contains(&Leaf::Measure);
        self.store_curved_map(&mut plan);
        self.finish(plan)
    }

    /// For a linear form that is applied many times: the fastest of the ways to run it.
    pub fn linear(&self, terms: &[Node], symmetries: Symmetries) -> Result<(Plan, Storage)> {
        let graph = self.graph;
        let map = self.cell_map(terms, true);
        // In a linear form the weight may go onto the input, where it joins 1 / det J.
        let factored =
            |weight| map.confine_linear(map.test(&map.pull_back(terms, weight), Node::ONE));
        let uses_position =
            graph.leaves(terms).iter().any(|leaf| matches!(leaf, Leaf::Position(_)));
        let mut varying = graph.frontier(terms, Rate::Field);
        varying.retain(|&node| graph.rate(node) == Rate::Point);
        let varying = map.pull_back(&varying, Node::ONE);

        let shape =
            if self.on_reference_cell { GeometryClass::Affine } else { self.domain.geometry.shape };
        let recomputed =
            if shape == GeometryClass::Affine { Treatment::PerCell } else { Treatment::Recomputed };
        let mut candidates = Vec::new();
        let mut consider = |outputs, stored: &dyn Fn(&[Node]) -> Vec<Node>, points, metric| {
            let mut plan = self.start(outputs);
            let nodes = stored(&plan.outputs);
            self.store(&mut plan, nodes, Rate::Point);
            self.store_cell_values(&mut plan);
            candidates.push((self.finish(plan), points, metric));
        };
        let everything = |outputs: &[Node]| {
            let mut nodes = graph.frontier(outputs, Rate::Field);
            nodes.retain(|&node| graph.rate(node) > Rate::Cell && node != map.weight);
            nodes
        };
        if !matches!(shape, GeometryClass::Curved(_)) {
            // Single precision cannot hold the positions of a mesh far from the origin.
            if self.precision == ElementType::F64 || !uses_position {
                consider(factored(map.weight), &|_| Vec::new(), Treatment::Recomputed, recomputed);
            }
            consider(factored(map.weight), &|_| varying.clone(), Treatment::Stored, recomputed);
        }
        consider(factored(map.weight), &everything, Treatment::Stored, Treatment::Stored);

        let per_cell =
            shape == GeometryClass::Affine && varying.is_empty() && self.domain.faces().is_none();
        let (inside, outside) =
            if per_cell { (Node::ONE, map.weight) } else { (map.weight, Node::ONE) };
        let leaves = Leaf::of_field(self.setup.layout.components, self.domain.dim());
        let input = |j: usize| graph.mul(outside, graph.leaf(leaves[j]));
        let tensor = symmetries.tensor(graph, &factored(inside));
        let product =
            tensor.iter().map(|row| graph.dot(row.len(), |j| (row[j], input(j)))).collect();
        consider(
            product,
            &everything,
            Treatment::Stored,
            if per_cell { recomputed } else { Treatment::Stored },
        );

        let costs: Vec<_> =
            candidates.iter().map(|(plan, ..)| self.cost(plan).unwrap_or(f64::INFINITY)).collect();
        let best =
            (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).expect("a candidate");
        let (plan, points, metric) = candidates.swap_remove(best);
        let metric = if self.on_reference_cell { Treatment::Unused } else { metric };
        let if_used = |used, treatment| if used { treatment } else { Treatment::Unused };
        let inverse_jacobians = if_used(self.uses_gradients(terms, true), metric);
        Ok((
            plan,
            Storage { points: if_used(uses_position, points), weights: metric, inverse_jacobians },
        ))
    }

    fn uses_gradients(&self, outputs: &[Node], tested: bool) -> bool {
        let is_slope = |leaf: &Leaf| {
            matches!(leaf, Leaf::Field { slot: 1.., .. } | Leaf::CoefficientField { slot: 1.., .. })
        };
        let has_flux = |terms: &[Node]| terms[1..].iter().any(|&term| term != Node::ZERO);
        self.graph.leaves(outputs).iter().any(is_slope)
            || tested && outputs.chunks(self.domain.dim() + 1).any(has_flux)
    }

    fn cell_map(&self, outputs: &[Node], tested: bool) -> CellMap<'_> {
        if self.on_reference_cell {
            return CellMap::regular(self.graph, &self.domain.rule);
        }
        let (graph, rule) = (self.graph, &self.domain.rule);
        let shape = self.domain.geometry.shape;
        let face_array = self.coefficients.face_array();
        match self.domain.faces().map(|faces| faces.reading) {
            None => CellMap::new(graph, rule, shape, self.uses_gradients(outputs, tested)),
            Some(FaceReading::Trace) => {
                CellMap::of_trace(graph, rule, self.setup.dim(), face_array)
            }
            Some(FaceReading::Cell { added_ends }) => {
                CellMap::new(graph, rule, shape, true).on_side(face_array, added_ends)
            }
        }
    }

    fn start(&self, outputs: Vec<Node>) -> Plan {
        let width = self.domain.geometry.shape.monomials(self.domain.rule.reference).len()
            * self.domain.dim();
        let mut arrays = vec![ArraySpec { layout: Layout::Cell, width, element: ElementType::F64 }];
        // A coefficient that is no array still takes its number; no program reads that one.
        let unread = arrays[GEOMETRY_ARRAY];
        arrays.extend(self.coefficients.0.values().map(|coefficient| {
            coefficient.array_spec(self.domain.client_points).unwrap_or(unread)
        }));
        arrays.extend(self.domain.faces().map(|faces| faces.data_spec));
        Plan { arrays, passes: Vec::new(), outputs, needs_valid_cells: !self.on_reference_cell }
    }

    /// Adds an array of `width` numbers per cell or point, and returns its number and leaves.
    fn add_array(&self, plan: &mut Plan, width: usize, rate: Rate) -> (usize, Vec<Node>) {
        let profile = self.setup.queue.profile();
        let is_across = self.mapping == Mapping::AcrossCells || !self.domain.rule.is_product();
        let lanes = if is_across { profile.lanes } else { 1 };
        let layout = if rate == Rate::Cell { Layout::Cell } else { Layout::Point { lanes } };
        let array = plan.arrays.len();
        plan.arrays.push(ArraySpec { layout, width, element: self.precision });
        (
            array,
            (0..width).map(|index| self.graph.leaf(Leaf::Array { array, index, rate })).collect(),
        )
    }

    /// Moves the computation of `nodes` from the main kernel to a pass.
    fn store(&self, plan: &mut Plan, nodes: Vec<Node>, rate: Rate) {
        let graph = self.graph;
        // Signs move outwards as the graph is built, so a negation itself may not be in it.
        let unsigned =
            |node| if let Op::Unary(Unary::Negate, inner) = graph.op(node) { inner } else { node };
        let wanted: Vec<_> = nodes.into_iter().map(unsigned).collect();
        let is_read = |node| {
            matches!(graph.as_leaf(node), Some(Leaf::Array { .. } | Leaf::CoefficientField { .. }))
        };
        let mut outputs = graph.walk(&plan.outputs, |node| !wanted.contains(&node));
        outputs.retain(|&node| wanted.contains(&node) && !is_read(node));
        if outputs.is_empty() {
            return;
        }
        let (array, leaves) = self.add_array(plan, outputs.len(), rate);
        let stored: HashMap<_, _> = outputs.iter().copied().zip(leaves).collect();
        plan.outputs = graph.rewrite(&plan.outputs, |node| stored.get(&node).copied());
        let curved =
            graph.leaves(&outputs).iter().any(|leaf| matches!(leaf, Leaf::CurvedMap { .. }));
        let outputs = graph.substitute(&outputs, |leaf| match leaf {
            Leaf::CurvedMap { coordinate, slot } => {
                Some(graph.leaf(Leaf::Field { component: coordinate, slot }))
            }
            _ => None,
        });
        plan.passes.push(Pass {
            input: if curved { PassInput::CurvedMap } else { PassInput::Nothing },
            outputs,
            array,
        });
    }

    /// A kernel evaluates one field, so a curved cell's map needs a pass of its own.
    fn store_curved_map(&self, plan: &mut Plan) {
        let curved =
            self.graph.dependents(&plan.outputs, |leaf| matches!(leaf, Leaf::CurvedMap { .. }));
        let mut nodes = self.graph.frontier(&plan.outputs, Rate::Field);
        nodes.retain(|node| curved.contains(node));
        self.store(plan, nodes, Rate::Point);
    }

    fn store_cell_values(&self, plan: &mut Plan) {
        let graph = self.graph;
        let mut nodes = graph.frontier(&plan.outputs, Rate::Line);
        nodes.retain(|&node| graph.rate(node) == Rate::Cell);
        let work: f64 =
            graph.walk(&nodes, |_| true).into_iter().map(|node| graph.op(node).cost()).sum();
        if work >= LEAST_CELL_WORK {
            self.store(plan, nodes, Rate::Cell);
        }
    }

    /// Gives each coefficient that is a field a pass, ahead of all others.
    fn finish(&self, mut plan: Plan) -> Plan {
        let graph = self.graph;
        for (id, _) in self.coefficients.0.iter().enumerate() {
            let roots: Vec<_> = plan
                .passes
                .iter()
                .flat_map(|pass| &pass.outputs)
                .chain(&plan.outputs)
                .copied()
                .collect();
            let as_input = |leaf| match leaf {
                Leaf::CoefficientField { id: own, component, slot } if own == id => {
                    Some((graph.leaf(leaf), graph.leaf(Leaf::Field { component, slot })))
                }
                _ => None,
            };
            let (used, outputs): (Vec<_>, Vec<_>) =
                graph.leaves(&roots).into_iter().filter_map(as_input).unzip();
            if used.is_empty() {
                continue;
            }
            let (array, leaves) = self.add_array(&mut plan, used.len(), Rate::Point);
            let stored: HashMap<_, _> = used.into_iter().zip(leaves).collect();
            for nodes in
                plan.passes.iter_mut().map(|pass| &mut pass.outputs).chain([&mut plan.outputs])
            {
                *nodes = graph.rewrite(nodes, |node| stored.get(&node).copied());
            }
            plan.passes.insert(0, Pass { input: PassInput::CoefficientField(id), outputs, array });
        }
        plan
    }

    /// The main kernel's time at one point, in multiply-adds.
    fn cost(&self, plan: &Plan) -> Result<f64> {
        let program = Program::new(self.graph, &plan.outputs)?;
        let points_per_cell = self.domain.points_per_item() as f64;
        // A cell shares its vertices with its neighbours. Double precision's rate was fitted without this.
        let reads_vertices = self.precision == ElementType::F32
            && self.mapping == Mapping::AcrossCells
            && self.domain.geometry.vertices.is_some();
        let bytes = |leaf| match leaf {
            Leaf::Array { array: GEOMETRY_ARRAY, .. } if reads_vertices => 1.0 / points_per_cell,
            Leaf::Array { array, rate: Rate::Cell, .. } => {
                plan.arrays[array].element.size() as f64 / points_per_cell
            }
            Leaf::Array { array, .. } => plan.arrays[array].element.size() as f64,
            _ => 0.0,
        };
        let profile = self.setup.queue.profile();
        let ops_per_byte = match self.precision {
            ElementType::F32 => profile.single_ops_per_byte,
            _ => profile.double_ops_per_byte,
        };
        // With a dense basis each point is a line.
        let shared = if self.domain.rule.is_product() { Rate::Line } else { Rate::Cell };
        let per_factor = program.cost(Rate::Cell..=shared);
        Ok(program.cost(Rate::Cell..=Rate::Field) - per_factor
            + per_factor / self.domain.rule.n_points() as f64
            + program.leaves().map(bytes).sum::<f64>() * ops_per_byte)
    }
}
