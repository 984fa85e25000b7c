//! Named values that expressions may use.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Setup;
use super::cell_map::face_normal;
use crate::backend::{ArraySpec, Buffer, ElementType, Layout};
use crate::element::MAX_COMPONENTS;
use crate::error::{Result, invalid, quoted, require, require_finite, require_length};
use crate::form::{Graph, Leaf, MAX_EXTENT, Scope, Tensor};
use crate::space::{Array, Space};

/// The most coefficients that one request may name.
pub const MAX_COEFFICIENTS: usize = 32;

/// The coefficient at which a nonlinear form is differentiated.
pub const STATE: &str = "u";

#[derive(Clone)]
pub enum CoefficientValues {
    Parameter(Vec<f64>),
    PerCell(Arc<Array>),
    PerPoint(Arc<Array>),
    /// A vector on the set-up's nodes.
    Field(Arc<Array>),
    /// A vector of another space on the same mesh.
    FieldOf(Arc<Space>, Arc<Array>),
}

#[derive(Clone)]
pub struct Coefficient {
    /// Empty for a scalar.
    pub shape: Vec<usize>,
    pub values: CoefficientValues,
}

impl Coefficient {
    /// An array as a field among a space's coefficients. It may be a vector of any space on
    /// the mesh. A vector knows its components, so `shape` only tells whether they are a matrix.
    pub fn of_array(space: &Space, shape: Vec<usize>, array: Arc<Array>) -> Result<Self> {
        let Some(other) = array.space() else {
            return Ok(Self { shape, values: CoefficientValues::Field(array) });
        };
        let mut field = Self::field(array.length() / other.layout.n_nodes, array.clone());
        if shape.len() > 1 || shape == [field.width()] {
            field.shape = shape;
        }
        if other.is_on_mesh_of(space) && !other.reads_like(space, array.length())? {
            field.values = CoefficientValues::FieldOf(other, array);
        } else {
            space.require_own("field", &array)?;
        }
        Ok(field)
    }

    pub fn per_point(shape: &[usize], array: Arc<Array>) -> Self {
        Self { shape: shape.into(), values: CoefficientValues::PerPoint(array) }
    }

    /// A number, or a vector of several, that is the same everywhere.
    pub fn parameter(values: &[f64]) -> Self {
        let shape = Tensor::field_shape(values.len());
        Self { shape, values: CoefficientValues::Parameter(values.into()) }
    }

    pub fn field(components: usize, array: Arc<Array>) -> Self {
        Self { shape: Tensor::field_shape(components), values: CoefficientValues::Field(array) }
    }

    /// The numbers in one value of the given shape.
    pub fn width_of(shape: &[usize]) -> Result<usize> {
        require!(
            shape.len() <= 2 && shape.iter().all(|extent| (1..=MAX_EXTENT).contains(extent)),
            "shape may have up to two extents, each from 1 to {MAX_EXTENT}"
        );
        Ok(shape.iter().product())
    }

    /// Spreads a table of materials over the cells.
    pub fn per_material(
        setup: &Setup,
        shape: Vec<usize>,
        table: &BTreeMap<u32, Vec<f64>>,
    ) -> Result<Self> {
        let width = Self::width_of(&shape)?;
        require!(!setup.materials().is_empty(), "the set-up's mesh has no materials");
        for (material, values) in table {
            let field = format!("the value of material {material}");
            require_length(&field, values.len(), width, "the size of shape")?;
            require_finite(&field, values)?;
        }
        let _host = setup.queue.host_bytes.reserve((8 * width * setup.n_cells()) as u128)?;
        let mut values = Vec::with_capacity(width * setup.n_cells());
        for (cell, material) in setup.materials().iter().enumerate() {
            let missing = || invalid!("cell {cell} is of material {material}, which has no value");
            values.extend(table.get(material).ok_or_else(missing)?);
        }
        Ok(Self {
            shape,
            values: CoefficientValues::PerCell(Array::new(setup.queue.upload::<f64>(&values)?)),
        })
    }

    /// Spreads values over groups of cells, the later group holding where they overlap.
    pub fn per_region(
        setup: &Setup,
        shape: Vec<usize>,
        regions: &[(&[String], &[f64])],
    ) -> Result<Self> {
        let width = Self::width_of(&shape)?;
        let _host = setup.queue.host_bytes.reserve((8 * (width + 1) * setup.n_cells()) as u128)?;
        let mut values = vec![f64::NAN; width * setup.n_cells()];
        let index = setup.mesh()?.region_index();
        for &(names, value) in regions {
            require_length("a region's value", value.len(), width, "the size of shape")?;
            require_finite("a region's value", value)?;
            for cell in index.select(names)? {
                values[cell as usize * width..][..width].copy_from_slice(value);
            }
        }
        if let Some(index) = values.iter().position(|value| value.is_nan()) {
            return Err(invalid!(
                "{} is in none of the regions that have a value",
                setup.cell_name(index / width)
            ));
        }
        Ok(Self {
            shape,
            values: CoefficientValues::PerCell(Array::new(setup.queue.upload(&values)?)),
        })
    }

    pub(super) fn width(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn array(&self) -> Option<&Arc<Array>> {
        use CoefficientValues::{Field, FieldOf, PerCell, PerPoint};
        let (PerCell(array) | PerPoint(array) | Field(array) | FieldOf(_, array)) = &self.values
        else {
            return None;
        };
        Some(array)
    }

    /// How kernels read the coefficient, if they read it directly.
    pub(super) fn array_spec(&self, points: usize) -> Option<ArraySpec> {
        let (layout, array) = match &self.values {
            CoefficientValues::PerCell(array) => (Layout::ClientCell, array),
            CoefficientValues::PerPoint(array) => (Layout::ClientPoint { points }, array),
            _ => return None,
        };
        Some(ArraySpec { layout, width: self.width(), element: array.element() })
    }

    pub(super) fn element(&self) -> ElementType {
        self.array().map_or(ElementType::F64, |array| array.element())
    }

    /// The space of a field that is given on `setup`.
    pub(super) fn space<'a>(&'a self, setup: &'a Setup) -> &'a Space {
        match &self.values {
            CoefficientValues::FieldOf(space, _) => space,
            _ => setup.finest(),
        }
    }

    pub(super) fn is_field(&self) -> bool {
        matches!(self.values, CoefficientValues::Field(_) | CoefficientValues::FieldOf(..))
    }

    fn has_the_kind_of(&self, other: &Self) -> bool {
        use CoefficientValues::FieldOf;
        let is_same = match (&self.values, &other.values) {
            (FieldOf(own, _), FieldOf(others, _)) => Arc::ptr_eq(own, others),
            (own, others) => std::mem::discriminant(own) == std::mem::discriminant(others),
        };
        is_same && self.shape == other.shape && self.element() == other.element()
    }

    fn check(&self, setup: &Setup, cell_points: Option<usize>) -> Result<()> {
        let width = Self::width_of(&self.shape)?;
        self.element().require_real("the array")?;
        let (given, count, of) = match &self.values {
            CoefficientValues::Parameter(values) => {
                require_finite("parameter", values)?;
                (values.len(), 1, "parameter")
            }
            CoefficientValues::PerCell(array) => (array.length(), setup.n_cells(), "cells"),
            CoefficientValues::PerPoint(array) => {
                let Some(points) = cell_points else { return Ok(()) };
                (array.length(), setup.n_cells() * points, "points")
            }
            CoefficientValues::Field(array) | CoefficientValues::FieldOf(_, array) => {
                require!(
                    width <= MAX_COMPONENTS,
                    "a field may have {MAX_COMPONENTS} components, not {width}"
                );
                (array.length(), self.space(setup).layout.n_nodes, "nodes")
            }
        };
        require_length(
            "it",
            given,
            count * width,
            &format!("{count} {of} times the size of shape, {width}"),
        )
    }
}

/// A coefficient's id is its position here. Array 0 of a plan is the geometry, so that of
/// coefficient `id` is `1 + id`.
#[derive(Clone, Default)]
pub struct Coefficients(pub BTreeMap<String, Coefficient>);

/// The coefficients' values at one moment.
#[derive(Clone)]
pub struct Bindings {
    pub parameters: Vec<f64>,
    pub buffers: Vec<Option<Arc<Buffer>>>,
}

impl Coefficients {
    pub fn parameter(name: &str, value: f64) -> Self {
        Self([(name.into(), Coefficient::parameter(&[value]))].into())
    }

    /// These and one more, which replaces any of its name.
    pub fn with(mut self, name: &str, coefficient: Coefficient) -> Self {
        self.0.insert(name.into(), coefficient);
        self
    }

    /// Likewise for a number.
    pub fn with_number(self, name: &str, value: f64) -> Self {
        self.with(name, Coefficient::parameter(&[value]))
    }

    /// These, with the values that `changes` has for any of them.
    pub(super) fn changed(&self, changes: &Self) -> Self {
        let newest = |(name, own): (&String, &Coefficient)| {
            (name.clone(), changes.0.get(name).unwrap_or(own).clone())
        };
        Self(self.0.iter().map(newest).collect())
    }

    /// That of a parameter.
    pub fn number(&self, name: &str) -> Option<f64> {
        let CoefficientValues::Parameter(values) = &self.0.get(name)?.values else { return None };
        values.first().copied()
    }

    /// Adds one that a form keeps for itself.
    pub fn reserve(&mut self, name: &str, coefficient: Coefficient) -> Result<()> {
        let is_new = self.0.insert(name.into(), coefficient).is_none();
        require!(is_new, "coefficients: the name {name} is taken");
        Ok(())
    }

    /// Checks them, and makes the scope in which they have their names. `cell_points` counts a
    /// cell's points, and is `None` on faces. With `has_state`, [`STATE`] is the scope's state.
    pub(super) fn scope<'g>(
        &self,
        graph: &'g Graph,
        setup: &Setup,
        cell_points: Option<usize>,
        has_state: bool,
    ) -> Result<Scope<'g>> {
        let mut scope = match cell_points {
            Some(_) => Scope::new(graph, setup.dim()),
            None => Scope::on_faces(graph, face_normal(graph, setup.dim(), self.face_array())),
        };
        let mut n_parameters = 0;
        for (id, (name, coefficient)) in self.0.iter().enumerate() {
            let in_field =
                |error: crate::Error| error.in_field(&format!("coefficients[{}]", quoted(name)));
            coefficient.check(setup, cell_points).map_err(in_field)?;
            let leaf = |index| match coefficient.array_spec(cell_points.unwrap_or(0)) {
                Some(spec) => Leaf::Array { array: 1 + id, index, rate: spec.rate() },
                None if coefficient.is_field() => {
                    Leaf::CoefficientField { id, component: index, slot: 0 }
                }
                None => Leaf::Parameter(n_parameters + index),
            };
            let value = Tensor::from_fn(&coefficient.shape, |index| graph.leaf(leaf(index)));
            match name.as_str() {
                "normal" if scope.is_on_faces => {}
                STATE if has_state => scope.state = value.entries,
                _ => scope.define(name, value).map_err(in_field)?,
            }
            if let CoefficientValues::Parameter(values) = &coefficient.values {
                n_parameters += values.len();
            }
        }
        scope.vocabulary = setup.finest().model.as_ref().map(|model| model.vocabulary.clone());
        Ok(scope)
    }

    /// Refuses a field whose array has since been overwritten with a vector of another space.
    pub(super) fn check_spaces(&self, setup: &Setup) -> Result<()> {
        for (name, field) in self.0.iter().filter(|(_, given)| given.is_field()) {
            let path = format!("coefficients[{}]", quoted(name));
            field.array().map_or(Ok(()), |array| field.space(setup).require_own(&path, array))?;
        }
        Ok(())
    }

    /// The plan's array that holds the data of faces.
    pub(super) fn face_array(&self) -> usize {
        1 + self.0.len()
    }

    /// These, with the parameters and the state that `others` have too taken from there.
    pub(super) fn sharing_with(&self, others: &Self) -> Self {
        let mut merged = self.clone();
        for (name, own) in &mut merged.0 {
            if let Some(other) =
                others.0.get(name).filter(|_| own.array().is_none() || name == STATE)
            {
                *own = other.clone();
            }
        }
        merged
    }

    pub(super) fn without_state(&self) -> Self {
        let mut others = self.clone();
        others.0.remove(STATE);
        others
    }

    pub(super) fn frozen(mut self) -> Self {
        use CoefficientValues::{Field, FieldOf, PerCell, PerPoint};
        for coefficient in self.0.values_mut() {
            if let PerCell(array) | PerPoint(array) | Field(array) | FieldOf(_, array) =
                &mut coefficient.values
            {
                *array = Array::new(array.read());
            }
        }
        self
    }

    pub fn has_point_data(&self) -> bool {
        self.0
            .values()
            .any(|coefficient| matches!(coefficient.values, CoefficientValues::PerPoint(_)))
    }

    pub(super) fn bind(&self) -> Bindings {
        let parameters = self.0.values().flat_map(|coefficient| match &coefficient.values {
            CoefficientValues::Parameter(values) => &values[..],
            _ => &[],
        });
        let buffers = self.0.values().map(|coefficient| Some(coefficient.array()?.read()));
        Bindings { parameters: parameters.copied().collect(), buffers: buffers.collect() }
    }

    /// Changes whenever one of the arrays is written.
    pub(super) fn version(&self) -> u64 {
        self.0.values().filter_map(Coefficient::array).map(|array| array.version()).sum()
    }

    /// Whether kernels built for these serve `other` too.
    pub(super) fn have_the_kinds_of(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.values().zip(other.0.values()).all(|(own, other)| own.has_the_kind_of(other))
    }
}
