//! Which material each cell has, and the constants that follow at a point.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::model::{Model, require_known_keys};
use crate::backend::{Queue, Reservation};
use crate::error::{Error, Result, invalid, require};
use crate::form::{Node, Scope};
use crate::mesh::Mesh;
use crate::operator::{Coefficient, CoefficientValues, Coefficients};
use crate::physics::solid::TEMPERATURE;
use crate::physics::{Constant, MaterialPoint, Physics, Plane, Setting, Table, Values};
use crate::space::Array;

/// The coefficient that has the solution of a model's heat problem.
pub(super) const TEMPERATURE_FIELD: &str = "_temperature";
/// The share of the largest radius that a file in single precision may have in place of zero.
const ON_AXIS: f64 = 2.4e-7;

/// A physics with the values of its constants.
#[derive(Clone, Debug)]
pub(super) struct Medium {
    pub physics: &'static Physics,
    pub components: usize,
    pub plane: Option<Plane>,
    axis_width: f64,
    tables: Vec<Arc<Table>>,
}

/// Materials count from 1 here, and 0 stands for the physics' own values.
pub(super) struct CellMaterials {
    pub numbers: Vec<u32>,
    _host_bytes: Reservation,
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
                index.select(&material.on).map_err(|error| error.with_fact("key", "on"))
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
        for table in medium.tables().filter(|table| table.has_rows()) {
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
    pub fn new(model: &Model, mesh: &Mesh, cells: &CellMaterials, has_time: bool) -> Result<Self> {
        let Model { physics, plane, .. } = *model;
        let dim = mesh.dim();
        let components = if physics.is_vector { dim } else { 1 };
        let blame = |material, error: Error| error.in_field(&field_of(material));
        let mut keys: Vec<_> = physics.constants.iter().map(|constant| constant.key).collect();
        for (material, values) in model.all_values().enumerate() {
            require_known_keys(values, &keys).map_err(|error| blame(material, error))?;
        }
        keys.retain(|key| model.has(key) || *key == TEMPERATURE && model.heat.is_some());
        let setting = Setting { dim, plane, keys };
        check_plane(&setting).and_then(|()| (physics.check)(&setting)).map_err(|error| {
            let has_key =
                |values: &Values| error.path().first().is_some_and(|key| values.contains_key(key));
            blame(model.all_values().position(has_key).unwrap_or(0), error)
        })?;

        let mut is_used = vec![false; 1 + model.materials.len()];
        cells.numbers.iter().for_each(|&material| is_used[material as usize] = true);
        let mut tables = Vec::new();
        for constant in physics.constants.iter().filter(|given| model.has(given.key)) {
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
            tables.push(
                Table::new(constant, &formulas, &is_used, (dim, components), has_time, blame)?
                    .into(),
            );
        }
        let is_ring = plane == Some(Plane::Axisymmetric);
        let axis_width =
            if is_ring { axis_width(mesh).map_err(|error| blame(0, error))? } else { 0.0 };
        Ok(Self { physics, components, plane, axis_width, tables })
    }

    pub fn without_loads(&self) -> Self {
        let loads = self.physics.load_keys();
        let mut medium = self.clone();
        medium.tables.retain(|table| !loads.contains(&table.key));
        medium
    }

    /// Of the constants that have values.
    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.iter().map(|table| &**table)
    }

    pub fn table(&self, key: &str) -> Option<&Table> {
        self.tables().find(|table| table.key == key)
    }

    /// The tables of the constants that the stiffness has.
    pub fn stiffness_tables(&self) -> impl Iterator<Item = &Table> {
        let others = [&self.physics.load_keys()[..], self.physics.inertia].concat();
        self.tables().filter(move |table| !others.contains(&table.key))
    }

    /// Without a field it lacks the constants that depend on `u`.
    pub fn at<'a>(&self, scope: &'a Scope) -> Result<MaterialPoint<'a>> {
        let known = self.tables().filter(|table| scope.has_field() || !table.uses_u());
        let value = |table: &Table| Ok((table.key, table.value(scope)?));
        let mut values: BTreeMap<_, _> = known.map(value).collect::<Result<_>>()?;
        values.extend(scope.defined(TEMPERATURE_FIELD).map(|field| (TEMPERATURE, field.clone())));
        Ok(MaterialPoint { values, ..self.bare(scope) })
    }

    /// With no constants.
    pub fn bare<'a>(&self, scope: &'a Scope) -> MaterialPoint<'a> {
        MaterialPoint {
            axis_width: self.axis_width,
            ..MaterialPoint::new(scope, self.components, self.plane)
        }
    }

    /// What a volume or an area of the mesh stands for: times a thickness, or a circle's length.
    pub fn weight(&self, scope: &Scope) -> Result<Node> {
        if let Some(radius) = self.bare(scope).radius()? {
            return Ok(scope.graph.scale(std::f64::consts::TAU, radius));
        }
        self.table(Constant::THICKNESS.key)
            .map_or(Ok(Node::ONE), |table| Ok(table.value(scope)?.entries[0]))
    }

    pub fn has_weight(&self) -> bool {
        self.plane == Some(Plane::Axisymmetric) || self.table(Constant::THICKNESS.key).is_some()
    }

    /// The capacity or the density.
    pub fn inertia(&self, scope: &Scope) -> Result<Node> {
        let table = self.physics.inertia.iter().find_map(|key| self.table(key));
        table.map_or(Ok(Node::ZERO), |table| Ok(table.value(scope)?.entries[0]))
    }
}

fn check_plane(setting: &Setting) -> Result<()> {
    let (is_ring, thickness) =
        (setting.plane == Some(Plane::Axisymmetric), Constant::THICKNESS.key);
    if is_ring && setting.dim != 2 {
        return Err(Error::about("plane", "is for 2D meshes".into()));
    }
    if setting.has(thickness) && (is_ring || setting.dim != 2) {
        return Err(Error::about(thickness, "is for 2D meshes that are not axisymmetric".into()));
    }
    Ok(())
}

/// Refuses a mesh that reaches across the axis.
fn axis_width(mesh: &Mesh) -> Result<f64> {
    let maps = mesh.maps();
    let corners = || {
        let of_cell = |cell| {
            (0..maps.shapes().of(cell).n_corners() as u32).map(move |k| maps.corner(cell, k))
        };
        (0..mesh.n_cells()).into_par_iter().flat_map_iter(of_cell)
    };
    let width = ON_AXIS * corners().map(|[x, ..]| x.abs()).reduce(|| 0.0, f64::max);
    match corners().find_first(|[x, ..]| *x < -width) {
        Some([x, y, _]) => {
            let complaint = format!(
                "is \"axisymmetric\", so x is the radius, but the mesh has a node at {:?}",
                [x, y]
            );
            Err(Error::about("plane", complaint))
        }
        None => Ok(width),
    }
}
