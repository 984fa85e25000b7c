//! A mesh, basis, quadrature rule and constraints on a device: what deal.II calls a MatrixFree.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::constraints::{ConstraintAction, DeviceConstraints, resolve_chains};
use super::diagonal::ProbeBatch;
use super::geometry::CellGeometry;
use super::schedule::{Assembly, Schedule};
use crate::backend::*;
use crate::error::{Error, Result, require, require_length};
use crate::fem::grid::CellNames;
use crate::fem::*;

pub struct SetupOptions {
    pub basis_nodes: Vec<f64>,
    pub rule: Quadrature,
    pub components: usize,
    pub interleaved: bool,
    pub assembly: Assembly,
    /// `None` lets each operator choose.
    pub mapping: Option<Mapping>,
    /// The most weights that the constraints may expand to.
    pub max_constraint_weights: usize,
    /// Accept inverted cells, and refuse only the work that they spoil.
    pub allow_tangled: bool,
    pub cell_names: CellNames,
}

impl SetupOptions {
    /// A scalar field with atomics, and no limit on its constraints.
    pub fn new(basis_nodes: Vec<f64>, rule: Quadrature) -> Self {
        let (assembly, max_constraint_weights) = (Assembly::Atomics, u32::MAX as usize);
        Self {
            basis_nodes,
            rule,
            components: 1,
            interleaved: false,
            assembly,
            mapping: None,
            max_constraint_weights,
            allow_tangled: false,
            cell_names: CellNames::default(),
        }
    }

    pub fn layout(&self, n_nodes: usize) -> VectorLayout {
        VectorLayout { n_nodes, components: self.components, interleaved: self.interleaved }
    }
}

/// How far the cell-to-node table is checked against the cells' positions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Cells must agree on where a shared node lies.
    Checked,
    /// They do, as the server made the table. Only moved nodes are checked.
    Known,
    /// They need not.
    Periodic,
}

pub struct Cells {
    pub mesh: Mesh,
    pub numbering: Numbering,
    pub sharing: Sharing,
    /// One id for each cell, or none.
    pub materials: Vec<u32>,
}

/// The counts that decide a set-up's memory, known before anything is built.
#[derive(Clone, Copy, Debug)]
pub struct SetupSize {
    pub dim: usize,
    pub degree: usize,
    pub components: usize,
    pub geometry_degree: usize,
    pub n_cells: u128,
    pub n_nodes: u128,
    pub constraint_rows: u128,
    pub constraint_weights: u128,
    /// Whether a constraint may have a value other than zero.
    pub inhomogeneous: bool,
}

impl SetupSize {
    /// Upper bounds on the bytes kept on the device, and on those used on the host while building;
    /// chains of constraints aside.
    pub fn bytes(&self) -> (u128, u128) {
        let table = 4 * cube(self.degree + 1, self.dim) as u128;
        let nodes = (8 * self.dim * (cube(self.geometry_degree + 1, self.dim) + 1)) as u128;
        let row = if self.inhomogeneous { 16 } else { 8 }
            + if self.constraint_weights > 0 { 8 } else { 0 };
        let constraints = row * self.constraint_rows + 40 * self.constraint_weights + 8;
        let vertices = if self.degree == 1 { 8 * self.dim as u128 * self.n_nodes } else { 0 };
        let device = self.n_cells * (table + nodes + 4) + constraints + vertices;
        let host = self.n_cells * (2 * table + 2 * nodes + 32)
            + 9 * self.n_nodes
            + vertices
            + 128 * self.constraint_rows
            + 256 * self.constraint_weights;
        (device, host)
    }

    /// Refuses what cannot be numbered or does not fit, and holds the host's share while it lives.
    pub fn admit(&self, queue: &Queue) -> Result<Reservation> {
        let (device, host) = self.bytes();
        let Self { n_cells, n_nodes, .. } = *self;
        let sized = |error| match error {
            Error::TooLarge(text) => {
                Error::TooLarge(format!("{n_cells} cells with {n_nodes} nodes: {text}"))
            }
            other => other,
        };
        drop(queue.device_bytes.reserve(device).map_err(sized)?);
        let (entries, most) = (n_nodes * self.components as u128, u32::MAX);
        if entries.max(n_cells) > most.into() {
            return Err(sized(Error::TooLarge(format!(
                "cells and vector entries may number {most} each"
            ))));
        }
        queue.host_bytes.reserve(host).map_err(sized)
    }
}

pub struct Setup {
    pub queue: Queue,
    pub dim: usize,
    pub basis_nodes: Vec<f64>,
    pub rule: Arc<Quadrature>,
    pub layout: VectorLayout,
    pub mapping: Option<Mapping>,
    pub(super) basis: Arc<Basis>,
    pub(super) schedule: Arc<Schedule>,
    /// `[cell][node]`, in the schedule's order.
    pub(super) table: Arc<Buffer>,
    pub(super) reach: Arc<Reach>,
    pub(super) client_cells: Arc<Buffer>,
    pub(super) constraints: Arc<DeviceConstraints>,
    pub(super) repeated_nodes: bool,
    pub(super) max_constraint_weights: usize,
    /// Found when the first diagonal is asked for.
    pub(super) probes: OnceLock<Vec<ProbeBatch>>,
    /// Set where the server made the numbering.
    pub origin: Option<super::grid::Origin>,
    /// For a coarse level, the set-up that it was made from in the end.
    pub(super) finest: Option<Arc<Setup>>,
    pub(super) geometry: Mutex<Arc<CellGeometry>>,
    pub(super) sharing: Sharing,
    materials: Vec<u32>,
    _host_bytes: Reservation,
}

impl Setup {
    /// The caller has passed the size through [`SetupSize::admit`].
    pub fn new(
        queue: &Queue,
        cells: Cells,
        rows: &ConstraintRows,
        options: SetupOptions,
    ) -> Result<Self> {
        let Cells { mesh, numbering, sharing, materials } = cells;
        let layout = options.layout(numbering.n_nodes);
        let SetupOptions { basis_nodes, rule, components, assembly, mapping, .. } = options;
        let (dim, n_cells) = (mesh.dim, mesh.n_cells());
        assert_eq!(numbering.table.len(), n_cells * cube(basis_nodes.len(), dim));
        let values = cube(basis_nodes.len().max(rule.n_points()), dim) * components;
        require!(
            mapping != Some(Mapping::AcrossCells) || values <= MAX_ACROSS_VALUES,
            "mapping: a cell has {values} values, and one thread can take {MAX_ACROSS_VALUES}"
        );

        let in_constraints = |error: Error| error.in_field("constraints");
        let (constraints, _chain_bytes) =
            resolve_chains(queue, rows, layout.n_entries(), options.max_constraint_weights)
                .map_err(in_constraints)?;
        queue.check_wanted()?;
        let points_per_cell = cube(rule.n_points(), dim);
        let schedule = Schedule::new(
            queue.profile(),
            assembly,
            (&mesh, &numbering),
            (layout, &constraints),
            points_per_cell,
        )?;
        let geometry = CellGeometry::new(
            queue,
            &mesh,
            &rule.points,
            &schedule.order,
            &options.cell_names,
            options.allow_tangled,
        )?;
        if sharing == Sharing::Checked {
            numbering.check_against(&mesh, &basis_nodes)?;
        }
        let geometry = geometry.with_vertices(queue, &mesh, &numbering)?;
        drop(mesh);
        let numbering = numbering.reordered(&schedule.order);
        queue.check_wanted()?;
        Ok(Self {
            _host_bytes: queue.host_bytes.reserve((12 * n_cells + constraints.bytes()) as u128)?,
            constraints: DeviceConstraints::new(queue, constraints, &rows.inhomogeneities)
                .map_err(in_constraints)?
                .into(),
            origin: None,
            finest: None,
            repeated_nodes: numbering.has_repeated_nodes(),
            table: queue.upload(&numbering.table)?.into(),
            reach: Reach::new(&numbering).into(),
            client_cells: queue.upload(&schedule.order)?.into(),
            basis: Arc::new(Basis::new(&basis_nodes, &rule.points)),
            rule: Arc::new(rule),
            geometry: Mutex::new(geometry.into()),
            probes: OnceLock::new(),
            max_constraint_weights: options.max_constraint_weights,
            queue: queue.clone(),
            dim,
            basis_nodes,
            layout,
            mapping,
            schedule: schedule.into(),
            sharing,
            materials,
        })
    }

    /// The same cells, in the same order, with a space whose nodes are some of this one's.
    pub(super) fn with_space(
        self: &Arc<Self>,
        space: CoarseSpace,
        rule: Arc<Quadrature>,
    ) -> Result<Self> {
        let CoarseSpace { basis_nodes, numbering, constraints } = space;
        Ok(Self {
            layout: VectorLayout { n_nodes: numbering.n_nodes, ..self.layout },
            table: self.queue.upload(&numbering.table)?.into(),
            reach: Reach::new(&numbering).into(),
            basis: Arc::new(Basis::new(&basis_nodes, &rule.points)),
            finest: Some(self.finest.clone().unwrap_or_else(|| self.clone())),
            mapping: None,
            basis_nodes,
            ..self.with_field(self.layout.components, self.homogeneous(constraints)?, rule)?
        })
    }

    /// The same cells and nodes, for a field with other components and constraints.
    pub(super) fn with_field(
        &self,
        components: usize,
        constraints: Arc<DeviceConstraints>,
        rule: Arc<Quadrature>,
    ) -> Result<Self> {
        let queue = &self.queue;
        Ok(Self {
            _host_bytes: queue.host_bytes.reserve(constraints.host.bytes() as u128)?,
            constraints,
            layout: VectorLayout { components, ..self.layout },
            table: self.table.clone(),
            reach: self.reach.clone(),
            basis: Arc::new(Basis::new(&self.basis_nodes, &rule.points)),
            geometry: Mutex::new(self.geometry()),
            finest: None,
            schedule: self.schedule.clone(),
            client_cells: self.client_cells.clone(),
            queue: queue.clone(),
            probes: OnceLock::new(),
            materials: Vec::new(),
            origin: None,
            basis_nodes: self.basis_nodes.clone(),
            rule,
            ..*self
        })
    }

    pub fn with_rule(&self, rule: Quadrature) -> Result<Arc<Self>> {
        self.with_field(self.layout.components, self.constraints.clone(), rule.into()).map(Arc::new)
    }

    pub(super) fn homogeneous(&self, constraints: Constraints) -> Result<Arc<DeviceConstraints>> {
        DeviceConstraints::new(&self.queue, constraints, &[]).map(Arc::new)
    }

    /// The set-up on whose nodes the coefficient fields are.
    pub(super) fn finest(&self) -> &Self {
        self.finest.as_deref().unwrap_or(self)
    }

    /// A point of the mesh, to measure positions from.
    pub fn some_corner(&self) -> Result<Vec<f64>> {
        let mut corner = vec![0.0; self.dim];
        self.queue.read(&self.geometry().coefficients, 0, bytemuck::cast_slice_mut(&mut corner))?;
        Ok(corner)
    }

    pub fn has_inhomogeneities(&self) -> bool {
        self.constraints.inhomogeneities.lock().is_some()
    }

    /// Whether some constraint has columns.
    pub fn has_ties(&self) -> bool {
        self.constraints.transposed.n_rows() > 0
    }

    pub fn size(&self, geometry_degree: usize) -> SetupSize {
        let (n_cells, n_nodes) = (self.n_cells() as u128, self.layout.n_nodes as u128);
        SetupSize {
            dim: self.dim,
            degree: self.basis_nodes.len() - 1,
            components: self.layout.components,
            geometry_degree,
            n_cells,
            n_nodes,
            constraint_rows: 0,
            constraint_weights: 0,
            inhomogeneous: false,
        }
    }

    pub fn n_cells(&self) -> usize {
        self.schedule.order.len()
    }

    /// The length of a vector that is kept cell by cell.
    pub fn n_cell_values(&self) -> usize {
        self.table.length() * self.layout.components
    }

    pub fn n_constrained(&self) -> usize {
        self.constraints.rows.n_rows()
    }

    pub fn points_per_cell(&self) -> usize {
        cube(self.rule.n_points(), self.dim)
    }

    pub fn shape(&self) -> Shape {
        self.geometry().shape
    }

    pub fn n_colours(&self) -> usize {
        self.schedule.n_colours()
    }

    /// The colour of each of the client's cells, if the set-up is coloured.
    pub fn colours(&self) -> Option<&[u32]> {
        self.schedule.colours.as_deref()
    }

    /// The material of each of the client's cells, or nothing.
    pub fn materials(&self) -> &[u32] {
        &self.materials
    }

    pub fn device_bytes(&self) -> usize {
        let geometry = self.geometry();
        let buffers =
            [&*self.table, &*self.client_cells, &geometry.coefficients, &geometry.offsets];
        let probes = self.probes.get().into_iter().flatten().map(ProbeBatch::bytes);
        buffers
            .into_iter()
            .chain(&geometry.vertices)
            .map(Buffer::bytes)
            .chain(probes)
            .sum::<usize>()
            + self.constraints.bytes()
    }

    pub fn constrain(&self, action: ConstraintAction, x: &Buffer) -> Result<()> {
        self.check_vector("x", x, None)?;
        self.constraints.apply(action, x)
    }

    /// Refuses a buffer that is no vector of this set-up, or not of the given precision.
    pub fn check_vector(
        &self,
        field: &str,
        buffer: &Buffer,
        precision: Option<ElementType>,
    ) -> Result<()> {
        require_length(field, buffer.length(), self.layout.n_entries(), "nodes times components")?;
        let element = buffer.element();
        element.require_real(field)?;
        let precision = precision.unwrap_or(element);
        require!(element == precision, "{field} holds {element}; this operator takes {precision}");
        Ok(())
    }

    pub(super) fn geometry(&self) -> Arc<CellGeometry> {
        self.geometry.lock().clone()
    }

    /// The table in the schedule's order, read back from the device.
    pub(super) fn numbering(&self) -> Result<Numbering> {
        let nodes_per_cell = self.table.length() / self.n_cells();
        Ok(Numbering {
            n_nodes: self.layout.n_nodes,
            nodes_per_cell,
            table: self.queue.download(&self.table)?,
        })
    }

    /// Each of the client's cells' place in the schedule's order.
    fn positions(&self) -> Vec<u32> {
        let mut positions = vec![0; self.n_cells()];
        self.schedule
            .order
            .iter()
            .zip(0..)
            .for_each(|(&cell, position)| positions[cell as usize] = position);
        positions
    }

    pub(super) fn client_numbering(&self) -> Result<Numbering> {
        Ok(self.numbering()?.reordered(&self.positions()))
    }

    /// The cells as they are now: those of its mesh to the bit, or else read back from the device.
    pub fn mesh(&self) -> Result<Mesh> {
        let CellGeometry { shape, coefficients, offsets, moved, .. } = &*self.geometry();
        let unmoved =
            self.grid().ok().filter(|grid| !moved && grid.mesh().degree == shape.degree());
        if let Some(grid) = unmoved {
            return Ok(grid.mesh().clone());
        }
        let geometry = Geometry {
            coefficients: self.queue.download(coefficients)?,
            offsets: self.queue.download(offsets)?,
        };
        Ok(geometry.to_mesh(self.dim, *shape, &self.positions()))
    }

    pub(super) fn field<'a>(&'a self, values: &'a Buffer, components: usize) -> FieldArgs<'a> {
        let layout = VectorLayout { components, ..self.layout };
        FieldArgs { values, nodes: NodeSource::Table(&self.table), layout, first_node: 0 }
    }

    pub(super) fn scatter(&self, overwrite: bool) -> Scatter {
        Scatter { overwrite, serial: self.repeated_nodes && self.schedule.colours.is_some() }
    }
}
