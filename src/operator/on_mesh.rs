//! Set-ups whose nodes and constraints the server makes on a mesh.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::moving::check_lowered;
use super::{Cells, Setup, SetupOptions, Sharing};
use crate::backend::{Charged, Queue, Reservation, SparseRows, VectorLayout};
use crate::element::Point;
use crate::error::{Result, invalid, require};
use crate::mesh::Elements;
use crate::mesh::parallel::{self, timed};
use crate::mesh::{CellMaps, Mesh, Numbering, held_nodes};
use crate::space::dirichlet::{self, CompiledDirichlet, Held};
use crate::space::slides::{self, SlideTerm};
use crate::space::{ConstraintRows, ContinuousNodes, Dirichlet, lowered};

/// Where a set-up came from, for the calls that name its groups or move its nodes.
pub struct Origin {
    pub mesh: Arc<Charged<Mesh>>,
    pub n_hanging: usize,
    pub(super) conditions: Vec<CompiledDirichlet>,
    /// Ascending.
    pub(super) supports: Vec<SupportRow>,
    pub(super) slides: Vec<SlideTerm>,
    /// A value for each row as it was given, until the client replaces them.
    pub(super) inhomogeneities: Mutex<Option<Vec<f64>>>,
    _host_bytes: Reservation,
}

/// A Dirichlet row as it was given.
pub(super) struct SupportRow {
    pub row: u32,
    pub entry: u32,
    pub condition: u32,
}

impl Origin {
    /// Makes moves keep the values that the rows have.
    pub(super) fn stop_following(&self) {
        *self.inhomogeneities.lock() = None;
    }
}

pub(super) fn reserve_to_evaluate(
    queue: &Queue,
    conditions: &[CompiledDirichlet],
    elements: &Elements,
) -> Result<Reservation> {
    queue.host_bytes.reserve(conditions.iter().map(|given| given.bytes_to_evaluate(elements)).sum())
}

/// The rows of the hanging nodes, whose entries it takes out of `held`: they must follow their
/// neighbours, or the field would tear.
fn hanging_rows(
    nodes: &ContinuousNodes,
    layout: VectorLayout,
    dim: usize,
    held: &mut Vec<Held>,
) -> Result<ConstraintRows> {
    let (hanging, n_hanging) = (&nodes.constraints, nodes.constraints.dofs.len());
    let rows = SparseRows::gather(layout.components * n_hanging, |rows, k| {
        let (component, i) = (k / n_hanging, k % n_hanging);
        let entry = |(node, weight)| (layout.entry(node, component), weight);
        rows.push(layout.entry(hanging.dofs[i], component), hanging.row(i).into_iter().map(entry));
    });
    let place = |entry| held.binary_search_by_key(&entry, |held| held.entry).ok();
    let held_row = |k: usize| Some((k, place(rows.rows[k])?));
    let held_rows: Vec<_> = parallel::indices(rows.rows.len()).filter_map(held_row).collect();
    let mut hangs = vec![false; held.len()];
    for &(k, own) in &held_rows {
        hangs[own] = true;
        if rows.entries(k).any(|(column, _)| place(column).is_none()) {
            return Err(held[own].blame(invalid!(
                "the node at {:?} cannot be held, since it hangs on a larger cell whose side is \
                 free. Refine that cell",
                &held[own].at.position[..dim]
            )));
        }
    }
    if !held_rows.is_empty() {
        let mut hangs = hangs.into_iter();
        held.retain(|_| hangs.next() == Some(false));
    }
    Ok(rows.into())
}

/// For each cell, the number of the last region that has it.
fn materials(mesh: &Mesh) -> Vec<u32> {
    let materials = parallel::atomics(0, mesh.n_cells());
    for region in mesh.regions() {
        let cells = region.cells.par_iter().with_min_len(parallel::GRAIN);
        cells.for_each(|&cell| materials[cell as usize].store(region.id.unwrap_or(0), Relaxed));
    }
    parallel::into_plain(materials)
}

impl Setup {
    /// The rows of the hanging nodes come first, then the Dirichlet rows, then the client's own.
    /// Where conditions meet, the later one holds.
    pub fn on_mesh(
        queue: &Queue,
        mesh: &Arc<Charged<Mesh>>,
        conditions: Vec<Dirichlet>,
        own_rows: ConstraintRows,
        options: SetupOptions,
    ) -> Result<Self> {
        require!(
            options.components == 1 || !mesh.has_rotated_periodicity(),
            "the mesh is periodic under a rotation, which only scalar fields can follow"
        );
        let (dim, degree) = (mesh.dim(), options.element.degree());
        let _host = queue
            .host_bytes
            .reserve(mesh.bytes_for_space(degree) as u128 * options.components as u128)?;
        let nodes = timed("node numbers", || ContinuousNodes::new(mesh, degree))?;
        let elements = mesh.maps().elements().of_degree(degree);
        let layout = options.layout(nodes.numbering.n_nodes);
        let is_lowered = mesh.maps().is_too_curved_for(degree, layout.components);
        let maps = if is_lowered {
            let lowered = lowered(mesh, mesh.maps(), degree, &nodes.numbering)?;
            if !options.allow_tangled {
                check_lowered(mesh.maps(), &lowered, mesh.cell_names())?;
            }
            lowered
        } else {
            mesh.maps().clone()
        };

        let compile = |(k, given): (usize, Dirichlet)| {
            CompiledDirichlet::new(given, mesh, layout.components)
                .map_err(|error| error.in_field(&format!("dirichlet[{k}]")))
        };
        let conditions =
            conditions.into_iter().enumerate().map(compile).collect::<Result<Vec<_>>>()?;
        let evaluating = reserve_to_evaluate(queue, &conditions, &elements)?;
        let mut held = timed("dirichlet", || {
            dirichlet::evaluate(&conditions, &maps, &nodes.numbering, &elements, layout)
        })?;
        let mut rows = hanging_rows(&nodes, layout, dim, &mut held)?;
        let first_row = rows.dofs.len();
        let support = |(k, held): (usize, &Held)| SupportRow {
            row: (first_row + k) as u32,
            entry: held.entry,
            condition: held.condition,
        };
        let supports: Vec<_> = held.par_iter().enumerate().map(support).collect();
        rows.hold(held.par_iter().map(|held| (held.entry, held.value)));
        // At degree 1 the nodes are where the mesh has them, and its curved cells know their normals best.
        let surfaces = if degree == 1 { mesh.maps() } else { &maps };
        let slides =
            slides::add_rows(&conditions, (surfaces, &nodes, &elements), layout, &held, &mut rows);
        drop((held, evaluating));
        rows.append(own_rows, layout.n_entries()).map_err(|error| error.in_field("constraints"))?;

        let parts: usize = conditions.iter().map(|given| size_of_val(&given.parts[..])).sum();
        let kept_bytes = parts
            + size_of_val(&supports[..])
            + size_of_val(&slides[..])
            + size_of_val(&rows.inhomogeneities[..]);
        let origin = Origin {
            mesh: mesh.clone(),
            n_hanging: nodes.constraints.dofs.len(),
            inhomogeneities: Mutex::new(
                (!conditions.is_empty()).then(|| rows.inhomogeneities.clone()),
            ),
            _host_bytes: queue.host_bytes.reserve(kept_bytes as u128)?,
            conditions,
            supports,
            slides,
        };
        let sharing = if nodes.wraps { Sharing::Periodic } else { Sharing::Known };
        let cells = Cells {
            maps,
            numbering: nodes.numbering,
            sharing,
            materials: materials(mesh),
            is_connected: mesh.is_connected(),
            mesh: Some(mesh.clone()),
        };
        let options = SetupOptions { cell_names: mesh.cell_names().clone(), ..options };
        let mut setup = Self::new(queue, cells, &rows, options)?;
        setup.origin = Some(origin.into());
        Ok(setup)
    }

    /// A value for each given row with the cells moved to `maps`, if any depends on the nodes.
    pub(super) fn inhomogeneities_on(
        &self,
        maps: &CellMaps,
        numbering: &Numbering,
    ) -> Result<Option<Vec<f64>>> {
        let Some(origin) = &self.origin else { return Ok(None) };
        let Some(mut values) = origin.inhomogeneities.lock().clone() else { return Ok(None) };
        let Origin { conditions, supports, slides, .. } = &**origin;
        require!(
            slides.is_empty(),
            "the nodes of a set-up with supports along normals cannot move"
        );
        let _host = reserve_to_evaluate(&self.queue, conditions, &self.elements)?;
        for held in dirichlet::evaluate(conditions, maps, numbering, &self.elements, self.layout)? {
            if let Ok(k) = supports.binary_search_by_key(&held.entry, |support| support.entry) {
                values[supports[k].row as usize] = held.value;
            }
        }
        Ok(Some(values))
    }

    /// How many Dirichlet conditions it was made with.
    pub fn n_conditions(&self) -> usize {
        self.origin.as_ref().map_or(0, |origin| origin.conditions.len())
    }

    /// Where the nodes lie that those hold.
    pub fn held_positions(&self) -> Result<foldhash::HashMap<u32, Point>> {
        let conditions = self.origin.as_ref().map_or(&[][..], |origin| &origin.conditions);
        let _host = reserve_to_evaluate(&self.queue, conditions, &self.elements)?;
        let maps = self.maps()?;
        let nodes = |given: &CompiledDirichlet| {
            held_nodes(&maps, self.numbering(), &self.elements, &given.parts)
        };
        Ok(conditions.iter().flat_map(nodes).map(|held| (held.node, held.position)).collect())
    }

    /// The unknowns, with those that are held and without those that hang.
    pub fn n_unknowns(&self) -> usize {
        let n_hanging = self.origin.as_ref().map_or(0, |origin| origin.n_hanging);
        (self.layout.n_nodes - n_hanging) * self.layout.components
    }

    pub fn mesh(&self) -> Result<&Mesh> {
        let why = "only a set-up on a mesh from CreateMesh has groups";
        self.origin.as_ref().map(|origin| &**origin.mesh).ok_or_else(|| invalid!("{why}"))
    }
}
