//! Which material each cell has, and the constants that follow at a point.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::model::{Model, require_known_keys};
use crate::backend::{Queue, Reservation};
use crate::error::{Error, Result, invalid, require};
use crate::form::{PhysicalForm, Scope, Terms};
use crate::mesh::Mesh;
use crate::operator::{Coefficient, CoefficientValues, Coefficients};
use crate::physics::{MaterialPoint, Physics, Plane, Setting, Table, Values};
use crate::space::Array;

/// A physics with the values of its constants.
#[derive(Debug)]
pub(super) struct Medium {
    pub physics: &'static Physics,
    pub components: usize,
    plane: Option<Plane>,
    tables: Vec<Table>,
}

/// Materials count from 1 here, and 0 stands for the physics' own values.
pub(super) struct CellMaterials {
    numbers: Vec<u32>,
    _host_bytes: Reservation,
}

impl Model {
    /// By material, as in [`CellMaterials`].
    fn all_values(&self) -> impl Iterator<Item = &Values> {
        std::iter::once(&self.values).chain(self.materials.iter().map(|material| &material.values))
    }
}

fn field_of(material: usize) -> String {
    material.checked_sub(1).map_or("physics".into(), |k| format!("material[{k}]"))
}

impl CellMaterials {
    pub fn new(model: &Model, mesh: &Mesh, queue: &Queue) -> Result<Self> {
        let n_cells = mesh.n_cells();
        let _host_bytes = queue.host_bytes.reserve(8 * n_cells as u128)?;
        let mut numbers = vec![0; n_cells];
        let index = mesh.region_index();
        for (material, number) in model.materials.iter().zip(1..) {
            queue.check_wanted()?;
            let select = || {
                require!(
                    !material.on.is_empty(),
                    "`on` is missing or empty; name the material's regions"
                );
                index.select(&material.on)
            };
            let cells = select().map_err(|error| error.in_field(&field_of(number as usize)))?;
            cells.into_iter().for_each(|cell| numbers[cell as usize] = number);
        }
        Ok(Self { numbers, _host_bytes })
    }

    /// The table of the model from which a cell has its value of `key`.
    pub fn source(&self, model: &Model, cell: usize, key: &str) -> String {
        let material = self.numbers[cell] as usize;
        let is_own = model.all_values().nth(material).is_some_and(|own| own.contains_key(key));
        field_of(if is_own { material } else { 0 })
    }

    /// Each cell's row of each table.
    pub fn coefficients(&self, medium: &Medium, queue: &Queue) -> Result<Coefficients> {
        let mut coefficients = Coefficients::default();
        for table in medium.tables.iter().filter(|table| table.has_rows()) {
            let shape = table.row_shape.clone();
            let width: usize = shape.iter().product();
            let _host = queue.host_bytes.reserve((8 * width * self.numbers.len()) as u128)?;
            let mut rows = vec![0.0; width * self.numbers.len()];
            rows.par_chunks_mut(width)
                .zip(&self.numbers)
                .for_each(|(row, &material)| row.copy_from_slice(table.row(material as usize)));
            let values = CoefficientValues::PerCell(Array::new(queue.upload(&rows)?));
            coefficients.0.insert(table.coefficient_name(), Coefficient { shape, values });
        }
        Ok(coefficients)
    }
}

impl Medium {
    pub fn new(model: &Model, mesh: &Mesh, cells: &CellMaterials) -> Result<Self> {
        let Model { physics, plane, .. } = *model;
        let dim = mesh.dim();
        let components = if physics.is_vector { dim } else { 1 };
        let blame = |material, error: Error| error.in_field(&field_of(material));
        let mut keys: Vec<_> = physics.constants.iter().map(|constant| constant.key).collect();
        for (material, values) in model.all_values().enumerate() {
            require_known_keys(values, &keys).map_err(|error| blame(material, error))?;
        }
        keys.retain(|&key| model.all_values().any(|values| values.contains_key(key)));
        let setting = Setting { dim, plane, keys };
        (physics.check)(&setting).map_err(|error| blame(0, error))?;

        let mut is_used = vec![false; 1 + model.materials.len()];
        cells.numbers.iter().for_each(|&material| is_used[material as usize] = true);
        let mut tables = Vec::new();
        for constant in physics.constants.iter().filter(|given| setting.keys.contains(&given.key)) {
            let key = constant.key;
            let formulas: Vec<_> = model.all_values().map(|values| values.get(key)).collect();
            if constant.is_needed
                && formulas[0].is_none()
                && let Some(cell) =
                    cells.numbers.par_iter().position_first(|&k| formulas[k as usize].is_none())
            {
                return Err(invalid!(
                    "every cell needs a value, from here or from its material, and {} has none",
                    mesh.cell_names().of(cell)
                )
                .with_path(["physics", key]));
            }
            tables.push(Table::new(constant, &formulas, &is_used, dim, components, blame)?);
        }
        Ok(Self { physics, components, plane, tables })
    }

    /// Of the constants that have values.
    pub fn tables(&self) -> &[Table] {
        &self.tables
    }

    /// Whether a scope needs no rows.
    pub fn is_uniform(&self) -> bool {
        !self.tables.iter().any(Table::has_rows)
    }

    pub fn at<'a>(&self, scope: &'a Scope) -> Result<MaterialPoint<'a>> {
        let value = |table: &Table| Ok((table.key, table.value(scope)?));
        let values: BTreeMap<_, _> = self.tables.iter().map(value).collect::<Result<_>>()?;
        Ok(MaterialPoint { scope, components: self.components, plane: self.plane, values })
    }
}

impl PhysicalForm for Medium {
    fn terms(&self, scope: &Scope, components: usize) -> Result<Terms> {
        (self.physics.terms)(&self.at(&scope.with_field(components, true))?)
    }
}
