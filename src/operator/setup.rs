//! A space with its cell domain: what deal.II calls a MatrixFree.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Coefficients;
use super::domain::{Coverage, Domain};
use super::geometry::CellGeometry;
use super::on_mesh::Origin;
use crate::backend::{Charged, MAX_ACROSS_VALUES, Mapping, Queue, Reservation, VectorLayout};
use crate::element::ReferenceCell;
use crate::element::{Element, Quadrature};
use crate::error::{Error, Result, require};
use crate::form::Vocabulary;
use crate::mesh::parallel::{PIECE_BYTES, timed};
use crate::mesh::{CellBlock, Elements};
use crate::mesh::{CellMaps, CellNames, Geometry, GeometryClass, Mesh, Numbering};
use crate::space::cell_order;
use crate::space::{
    Assembly, CoarseSpace, ConstraintRows, DeviceConstraints, Digests, Items, Schedule, Space,
    resolve_chains,
};
use rayon::prelude::*;

pub struct SetupOptions {
    /// That of the largest cells. Any others get the same nodes along their edges.
    pub element: Element,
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
    pub fn new(element: Element, rule: Quadrature) -> Self {
        let (assembly, max_constraint_weights) = (Assembly::Atomics, u32::MAX as usize);
        Self {
            element,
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
    pub maps: CellMaps,
    pub numbering: Numbering,
    pub sharing: Sharing,
    /// One id for each cell, or none.
    pub materials: Vec<u32>,
    /// They are known to form one body.
    pub is_connected: bool,
    /// The mesh that they are, even if their degree has been lowered.
    pub mesh: Option<Arc<Charged<Mesh>>>,
}

/// The counts that decide a set-up's memory, known before anything is built.
#[derive(Clone, Debug)]
pub struct SetupSize {
    /// That of the largest cells.
    pub element: Element,
    /// That of the cells' maps.
    pub geometry: Element,
    pub components: usize,
    /// What the cells' maps take on the host, beside those of a mesh that is there already.
    pub map_bytes: u128,
    pub n_cells: u128,
    pub n_nodes: u128,
    pub constraint_rows: u128,
    pub constraint_weights: u128,
    /// Whether a constraint may have a value other than zero.
    pub inhomogeneous: bool,
}

impl SetupSize {
    /// Of a set-up that the server numbers, with every exterior node held.
    pub fn on_mesh(mesh: &Mesh, options: &SetupOptions) -> Self {
        let (degree, geometry) =
            (options.element.degree(), mesh.maps().elements().largest().clone());
        let n_cells = mesh.n_cells() as u128;
        let is_lowered = degree < geometry.degree();
        Self {
            map_bytes: if is_lowered { Self::bytes_of_maps(&geometry, n_cells) } else { 0 },
            element: options.element.clone(),
            components: options.components,
            n_nodes: mesh.estimated_nodes(degree) as u128,
            constraint_rows: (mesh.estimated_exterior_nodes(degree) * options.components) as u128,
            constraint_weights: 0,
            inhomogeneous: true,
            geometry,
            n_cells,
        }
    }

    /// What one copy of some cells' maps takes, each with its own nodes.
    pub fn bytes_of_maps(geometry: &Element, n_cells: u128) -> u128 {
        n_cells * 8 * CellMaps::numbers_per_cell(geometry) as u128
    }

    /// Upper bounds on the bytes kept on the device, and on those used on the host while building;
    /// chains of constraints aside.
    pub fn bytes(&self) -> (u128, u128) {
        let dim = self.element.dim();
        let table = 4 * self.element.n_nodes() as u128;
        let nodes = (8 * dim * (self.geometry.n_nodes() + 1)) as u128;
        let row = if self.inhomogeneous { 16 } else { 8 }
            + if self.constraint_weights > 0 { 8 } else { 0 };
        let constraints = row * self.constraint_rows + 40 * self.constraint_weights + 8;
        let has_vertices = self.element.degree() == 1 && self.element.reference().is_hypercube();
        let vertices = if has_vertices { 8 * dim as u128 * self.n_nodes } else { 0 };
        let device = self.n_cells * (table + nodes + 4) + constraints + vertices;
        let host = self.n_cells * (2 * table + 32)
            + self.map_bytes
            + (self.n_cells * nodes).min(2 * PIECE_BYTES as u128)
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

/// What a model adds to the expressions on its set-up.
pub struct ModelNames {
    pub vocabulary: Arc<dyn Vocabulary>,
    pub tables: Coefficients,
}

pub struct Setup {
    pub space: Arc<Space>,
    /// One for each block, with the nodes where they are now.
    pub(super) cells: Mutex<Vec<Domain>>,
    /// The rule of its cells, and by default of its faces.
    pub rule: Arc<Quadrature>,
    /// Set where the server made the numbering.
    pub origin: Option<Arc<Origin>>,
    /// Set where a study made the set-up.
    pub model: Option<ModelNames>,
    /// For a coarse level, the set-up that it was made from in the end.
    pub(super) finest: Option<Arc<Setup>>,
    pub(super) sharing: Sharing,
    materials: Arc<Vec<u32>>,
}

impl Deref for Setup {
    type Target = Space;

    fn deref(&self) -> &Space {
        &self.space
    }
}

impl Setup {
    /// The caller has passed the size through [`SetupSize::admit`].
    pub fn new(
        queue: &Queue,
        cells: Cells,
        rows: &ConstraintRows,
        options: SetupOptions,
    ) -> Result<Self> {
        let Cells { maps, numbering, sharing, materials, is_connected, mesh } = cells;
        let layout = options.layout(numbering.n_nodes);
        let SetupOptions { element, rule, components, assembly, mapping, .. } = options;
        let (shapes, n_cells) = (maps.shapes().clone(), maps.n_cells());
        let elements = Elements::new(&shapes, element.line());
        assert_eq!(numbering.table.len(), shapes.sum(|shape| elements.on(shape).n_nodes()));
        let rules = shapes.map(|shape| Arc::new(shape.rule(&rule)));
        let client_points = shapes.most(|shape| rules.on(shape).count());
        let held_points = if shapes.largest().is_hypercube() { client_points } else { 0 };
        let values = element.n_nodes().max(held_points) * components;
        require!(
            mapping != Some(Mapping::AcrossCells) || values <= MAX_ACROSS_VALUES,
            "mapping: a cell has {values} values, and one thread can take {MAX_ACROSS_VALUES}"
        );

        let in_constraints = |error: Error| error.in_field("constraints");
        let (constraints, _chain_bytes) = timed("constraints", || {
            resolve_chains(queue, rows, layout.n_entries(), options.max_constraint_weights)
        })
        .map_err(in_constraints)?;
        queue.check_wanted()?;

        let blocks = timed("geometry class", || CellBlock::all(&maps));
        let schedules = timed("schedule", || {
            let orders = orders_of(&blocks, cell_order(&maps, &numbering));
            let schedule = |(block, order): (&CellBlock, _)| {
                let points = rules.on(block.reference).count();
                Schedule::new(
                    queue.profile(),
                    assembly,
                    (order, &numbering),
                    (layout, &constraints),
                    points,
                )
            };
            blocks.iter().zip(orders).map(schedule).collect::<Result<Vec<_>>>()
        })?;
        let classes =
            blocks.iter().zip(&schedules).map(|(block, own)| (block.class, &own.order[..]));
        let geometries = CellGeometry::of_blocks(
            queue,
            (&maps, &numbering),
            &classes.collect::<Vec<_>>(),
            (&rule, &options.cell_names),
            options.allow_tangled,
        )?;
        if sharing == Sharing::Checked {
            numbering.check_against(&maps, &elements)?;
        }
        let digests = timed("digests", || Digests::new(mesh, &maps));
        drop(maps);
        let items = |schedule| {
            Items::new(queue, schedule, numbering.clone(), sharing != Sharing::Known).map(Arc::new)
        };
        let items: Arc<[_]> =
            timed("table", || schedules.into_iter().map(items).collect::<Result<_>>())?;
        let space = Space {
            _host_bytes: queue.host_bytes.reserve((12 * n_cells + constraints.bytes()) as u128)?,
            constraints: DeviceConstraints::new(queue, constraints, &rows.inhomogeneities)
                .map_err(in_constraints)?
                .into(),
            max_constraint_weights: options.max_constraint_weights,
            queue: queue.clone(),
            blocks: items.clone(),
            elements,
            layout,
            digests,
            is_connected,
        };
        let domain = |(k, geometry): (usize, CellGeometry)| Domain {
            coverage: Coverage::Block(k),
            rule: rules.on(blocks[k].reference).clone(),
            geometry: geometry.into(),
            probes: Arc::default(),
            items: items[k].clone(),
            client_points,
            mapping,
        };
        let cells = geometries.into_iter().enumerate().map(domain);
        Ok(Self {
            materials: materials.into(),
            ..Self::of(space.into(), cells, rule.into(), sharing)
        })
    }

    fn of(
        space: Arc<Space>,
        cells: impl IntoIterator<Item = Domain>,
        rule: Arc<Quadrature>,
        sharing: Sharing,
    ) -> Self {
        let cells = cells.into_iter().map(|block| Domain { probes: Arc::default(), ..block });
        Self {
            rule,
            cells: Mutex::new(cells.collect()),
            origin: None,
            model: None,
            finest: None,
            materials: Arc::default(),
            space,
            sharing,
        }
    }

    /// Another set-up of the same space, with a model's names.
    pub fn named_by(&self, model: ModelNames) -> Arc<Self> {
        Arc::new(Self {
            origin: self.origin.clone(),
            materials: self.materials.clone(),
            model: Some(model),
            ..Self::of(self.space.clone(), self.cells(), self.rule.clone(), self.sharing)
        })
    }

    /// The same cells, in the same order, with a space whose nodes are some of this one's.
    pub(super) fn with_space(
        self: &Arc<Self>,
        coarse: CoarseSpace,
        rule: Arc<Quadrature>,
    ) -> Result<Self> {
        let CoarseSpace { elements, numbering, constraints } = coarse;
        let layout = VectorLayout { n_nodes: numbering.n_nodes, ..self.layout };
        let with_nodes =
            |items: &Arc<Items>| items.with_nodes(&self.queue, numbering.clone()).map(Arc::new);
        let blocks: Arc<[_]> = self.blocks.iter().map(with_nodes).collect::<Result<_>>()?;
        let space = Space {
            layout,
            blocks: blocks.clone(),
            elements,
            ..self.space.with_field(self.layout.components, self.homogeneous(constraints)?)?
        };
        let cells = self.cells_with(&rule).into_iter().zip(blocks.iter().cloned());
        let cells = cells.map(|(block, items)| Domain { items, mapping: None, ..block });
        let finest = Some(self.finest.clone().unwrap_or_else(|| self.clone()));
        Ok(Self { finest, ..Self::of(space.into(), cells, rule, self.sharing) })
    }

    /// The same cells and nodes, for a field with other components and constraints.
    pub(super) fn with_field(
        &self,
        components: usize,
        constraints: Arc<DeviceConstraints>,
    ) -> Result<Self> {
        let space = self.space.with_field(components, constraints)?;
        Ok(Self::of(space.into(), self.cells(), self.rule.clone(), self.sharing))
    }

    /// For a level of multigrid: with no more points than nodes.
    pub fn with_least_rule(self: &Arc<Self>) -> Arc<Self> {
        let n = self.degree() + 1;
        if self.rule.n_points() <= n {
            return self.clone();
        }
        let rule = Arc::new(Quadrature::gauss(n));
        let cells =
            self.cells_with(&rule).into_iter().map(|block| Domain { mapping: None, ..block });
        let finest = Some(self.finest.clone().unwrap_or_else(|| self.clone()));
        Arc::new(Self { finest, ..Self::of(self.space.clone(), cells, rule, self.sharing) })
    }

    /// For a level of multigrid: takes up the present geometry of the set-up that it was made from.
    pub fn follow_nodes_of(&self, finest: &Self) {
        let moved = finest.cells();
        self.cells
            .lock()
            .iter_mut()
            .zip(moved)
            .for_each(|(own, moved)| own.geometry = moved.geometry);
    }

    pub fn with_rule(&self, rule: Quadrature) -> Result<Arc<Self>> {
        let (cells, rule) = (self.cells_with(&rule), Arc::new(rule));
        Ok(Arc::new(Self::of(self.space.clone(), cells, rule, self.sharing)))
    }

    /// Some of the client's cells, for forms on the reference cell.
    pub fn on_cells(&self, cells: &[u32], rule: Quadrature) -> Result<Arc<Self>> {
        let _host = self.queue.host_bytes.reserve(self.size(1).bytes().1)?;
        let coverage = Coverage::SomeCells(cells.into());
        let shapes = self.shapes().picked(cells.len(), |k| cells[k] as usize);
        let maps = CellMaps::of_reference_cells(&shapes);
        let numbering = self.numbering().picked(cells.len(), |k| cells[k]);
        let domain = |shape: &ReferenceCell| {
            let own = Domain::of_items(
                self,
                coverage.clone(),
                &maps,
                numbering.clone(),
                shape.rule(&rule),
            )?;
            Ok(own.with_rule(&shapes, &rule))
        };
        let cells = shapes.present().iter().map(domain).collect::<Result<Vec<_>>>()?;
        let space = Space {
            blocks: cells.iter().map(|block| block.items.clone()).collect(),
            elements: Elements::new(&shapes, self.elements.line()),
            is_connected: false,
            ..self.space.with_field(self.layout.components, self.constraints.clone())?
        };
        Ok(Arc::new(Self::of(space.into(), cells, rule.into(), Sharing::Periodic)))
    }

    /// Host memory for [`Self::maps`] and a copy of the cells' nodes, and `bytes` more.
    pub fn reserve_with_cells(&self, bytes: usize) -> Result<Reservation> {
        let mut size = self.size(self.shape().degree());
        if self.maps_of_mesh().is_some() {
            size.map_bytes = 0;
        }
        self.queue.host_bytes.reserve(size.bytes().1 + bytes as u128)
    }

    /// The set-up on whose nodes the coefficient fields are.
    pub(super) fn finest(&self) -> &Self {
        self.finest.as_deref().unwrap_or(self)
    }

    /// A point of the mesh, to measure positions from.
    pub fn some_corner(&self) -> Vec<f64> {
        self.geometry().corner.clone()
    }

    pub fn size(&self, geometry_degree: usize) -> SetupSize {
        let (n_cells, n_nodes) = (self.n_cells() as u128, self.layout.n_nodes as u128);
        let geometry = self.elements.largest().of_degree(geometry_degree);
        SetupSize {
            map_bytes: 2 * SetupSize::bytes_of_maps(&geometry, n_cells),
            element: self.elements.largest().clone(),
            components: self.layout.components,
            geometry,
            n_cells,
            n_nodes,
            constraint_rows: 0,
            constraint_weights: 0,
            inhomogeneous: false,
        }
    }

    /// The most that a cell has.
    pub fn points_per_cell(&self) -> usize {
        self.cells.lock()[0].client_points
    }

    /// The simplest that all cells have.
    pub fn shape(&self) -> GeometryClass {
        let blocks = self.cells.lock();
        blocks.iter().map(|block| block.geometry.shape).max().expect("there is a block")
    }

    /// The cells that kernels take as affine.
    pub fn n_affine_cells(&self) -> usize {
        let blocks = self.cells.lock();
        let affine = blocks.iter().filter(|block| block.geometry.shape == GeometryClass::Affine);
        affine.map(|block| block.items.count()).sum()
    }

    /// The material of each of the client's cells, or nothing.
    pub fn materials(&self) -> &[u32] {
        &self.materials
    }

    pub fn device_bytes(&self) -> usize {
        self.cells().iter().map(Domain::device_bytes).sum::<usize>() + self.constraints.bytes()
    }

    pub(super) fn cells(&self) -> Vec<Domain> {
        self.cells.lock().clone()
    }

    pub(super) fn cells_with(&self, rule: &Quadrature) -> Vec<Domain> {
        self.cells().into_iter().map(|block| block.with_rule(self.shapes(), rule)).collect()
    }

    /// That of the first block. All are replaced together.
    pub(super) fn geometry(&self) -> Arc<CellGeometry> {
        self.cells.lock()[0].geometry.clone()
    }

    /// Those of its mesh, if they still are its own.
    fn maps_of_mesh(&self) -> Option<&CellMaps> {
        let (shape, moved) = (self.shape(), self.geometry().moved);
        self.mesh().ok().map(Mesh::maps).filter(|maps| !moved && maps.degree() == shape.degree())
    }

    /// The cells as they are now: those of its mesh to the bit, or else read back from the device.
    pub fn maps(&self) -> Result<CellMaps> {
        if let Some(maps) = self.maps_of_mesh() {
            return Ok(maps.clone());
        }
        let (blocks, elements) = (self.cells(), self.elements.of_degree(self.shape().degree()));
        let read_back = |Domain { geometry, .. }: &Domain| {
            let coefficients = self.queue.download(geometry.polynomials(self)?)?;
            Ok(Geometry { coefficients, offsets: self.queue.download(&geometry.offsets)? })
        };
        let geometries = blocks.iter().map(read_back).collect::<Result<Vec<_>>>()?;
        let (mut homes, mut fills) = (vec![(0, 0); self.n_cells()], Vec::new());
        for (Domain { items, rule, geometry, .. }, numbers) in blocks.iter().zip(&geometries) {
            for (place, &cell) in (0u32..).zip(&items.schedule.order) {
                homes[cell as usize] = (fills.len() as u32, place);
            }
            fills.push(numbers.nodes(elements.on(rule.reference), geometry.shape));
        }
        Ok(CellMaps::from_fn(elements.clone(), |(), cell, nodes| {
            let (block, place) = homes[cell];
            fills[block as usize](place as usize, nodes)
        }))
    }
}

/// Each block's share of an order of all cells.
fn orders_of(blocks: &[CellBlock], order: Vec<u32>) -> Vec<Vec<u32>> {
    if blocks.len() == 1 {
        return vec![order];
    }
    let mut homes = vec![0; order.len()];
    for (home, block) in (0u8..).zip(blocks) {
        block.cells.iter().flatten().for_each(|&cell| homes[cell as usize] = home);
    }
    let share =
        |home| order.par_iter().copied().filter(|&cell| homes[cell as usize] == home).collect();
    (0..blocks.len() as u8).map(share).collect()
}
