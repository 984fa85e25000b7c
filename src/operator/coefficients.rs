//! Named values that expressions may use.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Array, Setup};
use crate::backend::{ArraySpec, Buffer, ElementType, Layout};
use crate::error::{Result, invalid, quoted, require, require_finite, require_length};
use crate::fem::MAX_COMPONENTS;
use crate::form::{Graph, Leaf, MAX_EXTENT, Scope, Tensor};

/// The most coefficients that one request may name.
pub const MAX_COEFFICIENTS: usize = 32;

/// The coefficient that holds the geometry of faces. No expression can name it.
pub(super) const SURFACE: &str = "";

/// The coefficient at which a nonlinear form is differentiated.
pub const STATE: &str = "u";

#[derive(Clone)]
pub enum CoefficientValues {
    Parameter(Vec<f64>),
    PerCell(Arc<Array>),
    PerPoint(Arc<Array>),
    /// A vector on the set-up's nodes.
    Field(Arc<Array>),
}

#[derive(Clone)]
pub struct Coefficient {
    /// Empty for a scalar.
    pub shape: Vec<usize>,
    pub values: CoefficientValues,
}

impl Coefficient {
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
        let index = setup.grid()?.region_index();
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
        use CoefficientValues::*;
        let (PerCell(array) | PerPoint(array) | Field(array)) = &self.values else { return None };
        Some(array)
    }

    /// How kernels read the coefficient, if they read it directly.
    pub(super) fn array_spec(&self) -> Option<ArraySpec> {
        let (layout, array) = match &self.values {
            CoefficientValues::PerCell(array) => (Layout::ClientCell, array),
            CoefficientValues::PerPoint(array) => (Layout::ClientPoint, array),
            _ => return None,
        };
        Some(ArraySpec { layout, width: self.width(), element: array.element() })
    }

    pub(super) fn element(&self) -> ElementType {
        self.array().map_or(ElementType::F64, |array| array.element())
    }

    fn check(&self, setup: &Setup, points_per_cell: usize) -> Result<()> {
        let width = Self::width_of(&self.shape)?;
        self.element().require_real("the array")?;
        let (given, count, of) = match &self.values {
            CoefficientValues::Parameter(values) => {
                require_finite("parameter", values)?;
                (values.len(), 1, "parameter")
            }
            CoefficientValues::PerCell(array) => (array.length(), setup.n_cells(), "cells"),
            CoefficientValues::PerPoint(array) => {
                (array.length(), setup.n_cells() * points_per_cell, "points")
            }
            CoefficientValues::Field(array) => {
                require!(
                    width <= MAX_COMPONENTS,
                    "a field may have {MAX_COMPONENTS} components, not {width}"
                );
                (array.length(), setup.finest().layout.n_nodes, "nodes")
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

    /// Adds one that a form keeps for itself.
    pub fn reserve(&mut self, name: &str, coefficient: Coefficient) -> Result<()> {
        let is_new = self.0.insert(name.into(), coefficient).is_none();
        require!(is_new, "coefficients: the name {name} is taken");
        Ok(())
    }

    /// Checks them, and makes the scope in which they have their names.
    pub(super) fn scope<'g>(
        &self,
        graph: &'g Graph,
        setup: &Setup,
        points_per_cell: usize,
        has_state: bool,
    ) -> Result<Scope<'g>> {
        let mut scope = Scope::new(graph, setup.dim);
        let mut n_parameters = 0;
        for (id, (name, coefficient)) in self.0.iter().enumerate() {
            let in_field =
                |error: crate::Error| error.in_field(&format!("coefficients[{}]", quoted(name)));
            coefficient.check(setup, points_per_cell).map_err(in_field)?;
            let leaf = |index| match (&coefficient.values, coefficient.array_spec()) {
                (_, Some(spec)) => Leaf::Array { array: 1 + id, index, rate: spec.rate() },
                (CoefficientValues::Field(_), _) => {
                    Leaf::CoefficientField { id, component: index, slot: 0 }
                }
                _ => Leaf::Parameter(n_parameters + index),
            };
            let value = Tensor::from_fn(&coefficient.shape, |index| graph.leaf(leaf(index)));
            match name.as_str() {
                // It sorts first, so nothing is defined yet.
                SURFACE => scope = Scope::on_faces(graph, &value.entries),
                STATE if has_state => scope.state = value.entries,
                _ => scope.define(name, value).map_err(in_field)?,
            }
            if let CoefficientValues::Parameter(values) = &coefficient.values {
                n_parameters += values.len();
            }
        }
        Ok(scope)
    }

    /// Those that have a value on faces too: the parameters and the state.
    pub(super) fn for_faces(&self) -> Self {
        let kept = self.0.iter().filter(|(name, c)| c.array().is_none() || *name == STATE);
        Self(kept.map(|(name, coefficient)| (name.clone(), coefficient.clone())).collect())
    }

    pub(super) fn without_state(&self) -> Self {
        let mut others = self.clone();
        others.0.remove(STATE);
        others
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
        let kind =
            |c: &Coefficient| (c.shape.clone(), std::mem::discriminant(&c.values), c.element());
        self.0.values().map(kind).eq(other.0.values().map(kind))
    }
}
