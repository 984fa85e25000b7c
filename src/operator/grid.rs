//! A mesh that a session keeps, and the set-ups whose nodes and constraints the server makes on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Algebra, Cells, Setup, SetupOptions, Sharing};
use crate::backend::{Buffer, ElementType, Queue, Reservation, RowAction};
use crate::error::{Result, require};
use crate::fem::{ConstraintRows, Face, Grid, Space, VectorLayout, sample_faces};
use crate::form::{Graph, Leaf, Program, Scope};

pub struct ResidentGrid {
    pub grid: Grid,
    _host_bytes: Reservation,
}

impl ResidentGrid {
    pub fn new(queue: &Queue, grid: Grid) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { _host_bytes: queue.host_bytes.reserve(grid.bytes() as u128)?, grid }))
    }
}

/// Given values on some faces.
pub struct Dirichlet {
    pub faces: Vec<Face>,
    pub components: Vec<usize>,
    /// A scalar for all of them, or a vector with an entry for each.
    pub value: String,
}

/// Where a set-up came from, for the calls that name its groups.
pub struct Origin {
    pub resident: Arc<ResidentGrid>,
    pub n_hanging: usize,
    n_conditions: usize,
    /// For each Dirichlet row as it was given: its number, and its condition and component.
    supports: Vec<(u32, u32, u32)>,
}

/// From a vector entry to its value and the condition that gave it.
type Fixed = BTreeMap<u32, (f64, u32)>;

impl Dirichlet {
    fn evaluate(
        &self,
        number: u32,
        grid: &Grid,
        space: &Space,
        layout: VectorLayout,
        nodes: &[f64],
        fixed: &mut Fixed,
    ) -> Result<()> {
        let (graph, dim, count) = (Graph::default(), grid.mesh().dim, self.components.len());
        for &component in &self.components {
            require!(
                component < layout.components,
                "components has {component}; it must be below {}",
                layout.components
            );
        }
        let value = Scope::new(&graph, dim).parse_field("value", &self.value, &[&[], &[count]])?;
        let as_parameter = |leaf| {
            if let Leaf::Position(axis) = leaf {
                Some(graph.leaf(Leaf::Parameter(axis)))
            } else {
                None
            }
        };
        let program = Program::new(&graph, &graph.substitute(&value.entries, as_parameter))?;

        let samples = sample_faces(grid.mesh(), &self.faces, nodes);
        let on_face = |face: &Face| {
            let cell = space.numbering.cell(face.cell as usize);
            face.local_nodes(dim, nodes.len()).map(|local| cell[local])
        };
        for (node, sample) in self.faces.iter().flat_map(on_face).zip(samples.chunks(2 * dim + 1)) {
            let values = program.uniform_values(sample);
            for (&component, &output) in self.components.iter().zip(program.outputs.iter().cycle())
            {
                let value = values[output];
                require!(
                    value.is_finite(),
                    "value is {value} at {:?}; it must be finite",
                    &sample[..dim]
                );
                fixed.insert(layout.entry(node, component), (value, number));
            }
        }
        Ok(())
    }
}

impl Setup {
    /// The rows of the hanging nodes come first, then the Dirichlet rows, then the client's own.
    /// Where conditions meet, the later one holds.
    pub fn on_grid(
        queue: &Queue,
        resident: &Arc<ResidentGrid>,
        conditions: &[Dirichlet],
        own_rows: ConstraintRows,
        options: SetupOptions,
    ) -> Result<Self> {
        let grid = &resident.grid;
        require!(
            options.components == 1 || !grid.has_rotated_periodicity(),
            "the mesh is periodic under a rotation, which only scalar fields can follow"
        );
        let space = grid.space(options.basis_nodes.len() - 1)?;
        let (layout, mut fixed) = (options.layout(space.numbering.n_nodes), Fixed::new());
        for (condition, number) in conditions.iter().zip(0..) {
            let outcome =
                condition.evaluate(number, grid, &space, layout, &options.basis_nodes, &mut fixed);
            outcome.map_err(|error| error.in_field(&format!("dirichlet[{number}]")))?;
        }

        let (mut rows, hanging) = (ConstraintRows::default(), &space.constraints);
        for (component, i) in
            (0..layout.components).flat_map(|c| (0..hanging.dofs.len()).map(move |i| (c, i)))
        {
            let entry = layout.entry(hanging.dofs[i], component);
            rows.push(
                entry,
                hanging
                    .row(i)
                    .into_iter()
                    .map(|(node, weight)| (layout.entry(node, component), weight)),
                0.0,
            );
            // A hanging node must follow its neighbours, or the field would tear.
            fixed.remove(&entry);
        }
        let mut supports = Vec::new();
        for (entry, (value, condition)) in fixed {
            supports.push((rows.dofs.len() as u32, condition, layout.component(entry) as u32));
            rows.push(entry, [], value);
        }
        rows.append(own_rows, layout.n_entries()).map_err(|error| error.in_field("constraints"))?;

        let mut materials = vec![0; grid.mesh().n_cells()];
        for region in grid.regions() {
            region.cells.iter().for_each(|&cell| materials[cell as usize] = region.id.unwrap_or(0));
        }
        let origin = Origin {
            resident: resident.clone(),
            n_hanging: hanging.dofs.len(),
            n_conditions: conditions.len(),
            supports,
        };
        let sharing = if space.wraps { Sharing::Periodic } else { Sharing::Known };
        let cells =
            Cells { mesh: grid.mesh().clone(), numbering: space.numbering, sharing, materials };
        let mut setup = Self::new(queue, cells, &rows, options)?;
        setup.origin = Some(origin);
        Ok(setup)
    }

    pub fn grid(&self) -> Result<&Grid> {
        let why = "only a set-up on a mesh from CreateMesh has groups";
        self.origin
            .as_ref()
            .map(|origin| &origin.resident.grid)
            .ok_or_else(|| crate::error::invalid!("{why}"))
    }

    /// How many numbers [`Self::reactions`] gives.
    pub fn n_reactions(&self) -> usize {
        self.origin.as_ref().map_or(0, |origin| origin.n_conditions * self.layout.components)
    }

    /// For each Dirichlet condition and component, the sum of `A u - F` over the entries that it fixes.
    pub fn reactions(&self, algebra: &Algebra, imbalance: &Buffer) -> Result<Vec<f64>> {
        let (constraints, components) = (&self.constraints, self.layout.components);
        let supports = self.origin.iter().flat_map(|origin| &origin.supports);
        let (shift, sum) = (
            self.queue.zeros(imbalance.length(), ElementType::F64)?,
            self.queue.zeros(1, ElementType::F64)?,
        );
        // The reaction is the work done in a unit shift of the support, with what hangs on it.
        let reaction = |k: usize| {
            let mut values = vec![0.0; constraints.host.n_given_rows()];
            let own = supports
                .clone()
                .filter(|&&(_, condition, c)| condition as usize * components + c as usize == k);
            own.for_each(|&(row, ..)| values[row as usize] = 1.0);
            let constants = self.queue.upload(&constraints.host.resolve(&values, false)?)?;
            constraints.run(
                &constraints.rows,
                RowAction::Assign { constants: Some(&constants) },
                &shift,
                &shift,
                1.0,
            )?;
            algebra.dot(&shift, imbalance, &sum)?;
            Ok(self.queue.download::<f64>(&sum)?[0])
        };
        (0..self.n_reactions()).map(reaction).collect()
    }
}
