//! One constant's values in all of a model's materials. A kernel holds each kind of expression
//! once, and reads the numbers that differ from its cell's row.

use foldhash::HashMap;
use rayon::prelude::*;

use super::pattern::{ConstantValue, Pattern, Variables};
use super::{Constant, Rank};
use crate::error::{Error, Result, require};
use crate::form::{Binary, Formula, MAX_EXTENT, MAX_FORM_OPERATIONS, Node, Scope, Tensor};

/// A row is a coefficient's value, and begins with the number of its kind.
const MOST_NUMBERS: usize = MAX_EXTENT * MAX_EXTENT - 1;

/// Where one of a pattern's numbers comes from.
#[derive(Clone, Copy, Debug)]
enum Number {
    Shared(f64),
    Column(usize),
}

#[derive(Debug)]
struct MaterialKind {
    pattern: Pattern,
    numbers: Vec<Number>,
}

#[derive(Debug)]
pub struct Table {
    pub key: &'static str,
    kinds: Vec<MaterialKind>,
    /// Of a row, as a coefficient. It has no entries if all materials have the same value.
    pub row_shape: Vec<usize>,
    /// For each material.
    rows: Vec<Vec<f64>>,
}

impl Table {
    /// The first of `formulas` stands in for the others that are missing, and zero for itself.
    /// Only those that `is_used` go into kernels, but all are checked, and `blame` is told which
    /// one is at fault.
    pub fn new(
        constant: &Constant,
        formulas: &[Option<&Formula>],
        is_used: &[bool],
        (dim, components): (usize, usize),
        has_time: bool,
        blame: impl Fn(usize, Error) -> Error,
    ) -> Result<Self> {
        let key = constant.key;
        let shapes = Rank::shapes(constant.extents, dim, components);
        let shapes: Vec<_> = shapes.iter().map(Vec::as_slice).collect();
        let variables =
            Variables { dim, has_time, u_components: constant.may_use_u.then_some(components) };
        let parse = |formula: &Option<&Formula>| {
            formula
                .map(|formula| ConstantValue::parse(formula, key, &shapes, variables))
                .transpose()
        };
        let parsed: Vec<_> = formulas.par_iter().with_min_len(256).map(parse).collect();
        let blamed = |(k, parsed): (usize, Result<_>)| parsed.map_err(|error| blame(k, error));
        let own: Vec<_> = parsed.into_iter().enumerate().map(blamed).collect::<Result<_>>()?;
        let zero = ConstantValue::of_numbers(shapes[0], vec![0.0; shapes[0].iter().product()]);
        let instances: Vec<_> =
            own.iter().map(|given| given.as_ref().or(own[0].as_ref()).unwrap_or(&zero)).collect();

        let groups = group(&instances, is_used);
        let size: usize =
            groups.iter().map(|group| instances[group[0]].pattern.n_steps() + 3).sum();
        require!(
            groups.len() == 1 || size <= MAX_FORM_OPERATIONS,
            "the materials give {key} as {} expressions that differ in more than their numbers, \
             which take over the {MAX_FORM_OPERATIONS} operations allowed",
            groups.len()
        );
        let mut rows = vec![Vec::new(); formulas.len()];
        let mut kinds = Vec::new();
        for (number, members) in groups.iter().enumerate() {
            if groups.len() > 1 {
                members.iter().for_each(|&member| rows[member].push(number as f64));
            }
            kinds.push(MaterialKind::new(&instances, members, &mut rows));
        }
        let width = rows.iter().map(Vec::len).max().unwrap_or(0);
        let row_shape = vec![width.div_ceil(MAX_EXTENT), width.min(MAX_EXTENT)];
        rows.iter_mut().for_each(|row| row.resize(row_shape.iter().product(), 0.0));
        Ok(Self { key, kinds, row_shape, rows })
    }

    pub fn has_rows(&self) -> bool {
        !self.row_shape.contains(&0)
    }

    pub fn uses_u(&self) -> bool {
        self.kinds.iter().any(|kind| kind.pattern.uses_u())
    }

    pub fn uses_time(&self) -> bool {
        self.kinds.iter().any(|kind| kind.pattern.uses_time())
    }

    pub fn row(&self, material: usize) -> &[f64] {
        &self.rows[material]
    }

    /// The name under which a scope must hold its cell's row.
    pub fn coefficient_name(&self) -> String {
        format!("_table_{}", self.key)
    }

    pub fn value(&self, scope: &Scope) -> Result<Tensor> {
        let graph = scope.graph;
        let row = if self.has_rows() {
            scope.named(&self.coefficient_name())?.entries
        } else {
            Vec::new()
        };
        let shapes = self.kinds.iter().map(|kind| &kind.pattern.shape);
        let widest = shapes.max_by_key(|shape| shape.iter().product::<usize>()).expect("a kind");
        let build = |kind: &MaterialKind| -> Result<Tensor> {
            let node = |number: &Number| match *number {
                Number::Shared(value) => graph.constant(value),
                Number::Column(column) => row[column],
            };
            Ok(widened(&kind.pattern.build(scope, kind.numbers.iter().map(node))?, widest))
        };
        let mut value = build(&self.kinds[0])?;
        for (number, kind) in self.kinds.iter().enumerate().skip(1) {
            let is_earlier = graph.binary(Binary::Less, row[0], graph.constant(number as f64));
            value = value.zip(&build(kind)?, |earlier, own| graph.select(is_earlier, earlier, own));
        }
        Ok(value)
    }
}

/// A value in the larger shape that another material has for it.
fn widened(value: &Tensor, shape: &[usize]) -> Tensor {
    let given = &value.entries;
    match (value.as_scalar(), shape) {
        (Some(scalar), &[n, _]) => {
            Tensor::matrix(n, n, |i, j| if i == j { scalar } else { Node::ZERO })
        }
        (_, [_, _]) => Tensor::from_fn(shape, |k| given.get(k).copied().unwrap_or(Node::ZERO)),
        _ => Tensor::from_fn(shape, |k| given[k.min(given.len() - 1)]),
    }
}

/// The materials in use, by their patterns.
fn group(instances: &[&ConstantValue], is_used: &[bool]) -> Vec<Vec<usize>> {
    let mut places = HashMap::default();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (material, instance) in instances.iter().enumerate().filter(|&(k, _)| is_used[k]) {
        // Numbers that might not fit in a row must be shared.
        let is_long = instance.numbers.len() > MOST_NUMBERS;
        let fixed = is_long.then(|| bits(instance.numbers.iter().copied()));
        let place = *places.entry((&instance.pattern, fixed)).or_insert(groups.len());
        groups.resize(groups.len().max(place + 1), Vec::new());
        groups[place].push(material);
    }
    groups
}

fn bits(numbers: impl Iterator<Item = f64>) -> Vec<u64> {
    numbers.map(f64::to_bits).collect()
}

impl MaterialKind {
    /// Adds to the members' rows the numbers in which they differ. Equal columns are kept once, so
    /// that a symmetric matrix is seen to be one.
    fn new(instances: &[&ConstantValue], members: &[usize], rows: &mut [Vec<f64>]) -> Self {
        let first = instances[members[0]];
        let mut columns = HashMap::default();
        let number = |(place, &value): (usize, &f64)| {
            let column = || members.iter().map(|&member| instances[member].numbers[place]);
            if column().all(|other| other == value) {
                return Number::Shared(value);
            }
            *columns.entry(bits(column())).or_insert_with(|| {
                members.iter().zip(column()).for_each(|(&member, own)| rows[member].push(own));
                Number::Column(rows[members[0]].len() - 1)
            })
        };
        let numbers = first.numbers.iter().enumerate().map(number).collect();
        Self { pattern: first.pattern.clone(), numbers }
    }
}
