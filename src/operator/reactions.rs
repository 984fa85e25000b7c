//! The force or flux at each Dirichlet condition.
//!
//! `A u - F` at a held entry is the reaction there, but does not tell whose it is where conditions
//! meet. Each then takes the flux through its own faces, and they share what is left.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::on_mesh::{Origin, SupportRow};
use super::{Load, Operator, Setup};
use crate::backend::{Buffer, ElementType, RowAction};
use crate::element::Element;
use crate::error::{Result, invalid, require};
use crate::mesh::Face;
use crate::space::Algebra;

/// The Dirichlet conditions of one component.
struct Supports<'a> {
    setup: &'a Setup,
    rows: Vec<&'a SupportRow>,
    /// For each condition, its exterior faces that reach a meeting, and that no later one holds.
    faces: Vec<Vec<Face>>,
    /// For each held entry, the conditions whose faces it lies on, if others meet its own there.
    meetings: BTreeMap<u32, Vec<u32>>,
    /// Likewise, the conditions whose inner faces an entry lies on.
    inner: BTreeMap<u32, Vec<u32>>,
}

impl<'a> Supports<'a> {
    fn new(setup: &'a Setup, origin: &'a Origin, component: usize) -> Result<Self> {
        let layout = setup.layout;
        let mut rows: Vec<_> = origin.supports.iter().collect();
        rows.retain(|row| layout.component(row.entry) == component);
        let mut faces = vec![Vec::new(); origin.conditions.len()];
        let mut taken = HashSet::new();
        let mut n_holding = 0;
        for (own, condition) in faces.iter_mut().zip(&origin.conditions).rev() {
            if condition.components.contains(&component) {
                let held =
                    condition.parts.iter().filter_map(|held| held.part.as_face(setup.shapes()));
                own.extend(held.filter(|face| taken.insert(*face)));
                n_holding += 1;
            }
        }
        let mut supports =
            Self { setup, rows, faces, meetings: BTreeMap::new(), inner: BTreeMap::new() };
        if n_holding > 1 {
            supports.find_meetings(component)?;
        } else {
            supports.faces.fill(Vec::new());
        }
        Ok(supports)
    }

    fn find_meetings(&mut self, component: usize) -> Result<()> {
        let Self { setup, rows, faces, meetings, inner } = self;
        let _host = setup.reserve_with_cells(0)?;
        let numbering = setup.numbering();
        let side_nodes = setup.elements.map(Element::side_nodes);
        let hanging = setup.hanging_rows()?;
        let row_of_node: HashMap<_, _> = hanging.dofs.iter().copied().zip(0..).collect();
        // A hanging node passes its force on to the nodes that it hangs on.
        let entries_of = |face: &Face| {
            let cell = numbering.cell(face.cell as usize);
            let on_face = &side_nodes[face.cell as usize][usize::from(face.side)];
            let mut open: Vec<_> = on_face.iter().map(|&local| cell[local]).collect();
            let mut seen = HashSet::new();
            let mut entries = Vec::new();
            while let Some(node) = open.pop() {
                match row_of_node.get(&node) {
                    None => entries.push(setup.layout.entry(node, component)),
                    Some(&row) if seen.insert(node) => {
                        open.extend(hanging.row(row).iter().map(|&(column, _)| column));
                    }
                    Some(_) => {}
                }
            }
            entries
        };
        let exterior: HashSet<_> = setup.exterior_faces()?.into_iter().collect();
        for (own, condition) in faces.iter_mut().zip(0..) {
            let note = |lists: &mut BTreeMap<u32, Vec<u32>>, face: &Face| {
                for entry in entries_of(face) {
                    let list = lists.entry(entry).or_default();
                    if list.last() != Some(&condition) {
                        list.push(condition);
                    }
                }
            };
            own.iter().for_each(|face| note(meetings, face));
            own.extract_if(.., |face| !exterior.contains(face)).for_each(|face| note(inner, &face));
        }
        meetings.retain(|&entry, meeting| {
            let row = rows.binary_search_by_key(&entry, |row| row.entry);
            row.is_ok_and(|row| *meeting != [rows[row].condition])
        });
        for own in faces {
            own.retain(|face| entries_of(face).iter().any(|entry| meetings.contains_key(entry)));
        }
        Ok(())
    }

    fn meets_others_at(&self, row: &SupportRow, condition: u32) -> bool {
        self.meetings.get(&row.entry).is_some_and(|meeting| meeting.contains(&condition))
    }

    /// A condition's share of what no face accounts for. One that holds an entry without having a
    /// face there bears a concentrated force, and takes it all. Next come inner faces, which bear
    /// the jump between their two sides.
    fn share(&self, row: &SupportRow, condition: u32) -> f64 {
        match self.meetings.get(&row.entry) {
            Some(meeting) if meeting.contains(&row.condition) => {
                let takers = self.inner.get(&row.entry).unwrap_or(meeting);
                f64::from(takers.contains(&condition)) / takers.len() as f64
            }
            _ => f64::from(row.condition == condition),
        }
    }

    /// The work that `forces` do when the held entries shift, with what hangs on them.
    fn work(
        &self,
        algebra: &Algebra,
        forces: &Buffer,
        shift: impl Fn(&SupportRow) -> f64,
    ) -> Result<f64> {
        let (queue, constraints) = (&self.setup.queue, &self.setup.constraints);
        let mut values = vec![0.0; constraints.host.n_given_rows()];
        self.rows.iter().for_each(|row| values[row.row as usize] = shift(row));
        let constants = queue.upload(&constraints.host.resolve(&values, false)?)?;
        let shifted = queue.zeros(forces.length(), ElementType::F64)?;
        let assign = RowAction::Assign { constants: Some(&constants) };
        constraints.run(&constraints.rows, assign, &shifted, &shifted, 1.0)?;
        algebra.dot_now(&shifted, forces)
    }
}

impl Operator {
    /// `A u - F` or `R(u) - F` with no constraints: at a held entry, the reaction there.
    pub fn imbalance(&mut self, algebra: &Algebra, u: &Buffer, load: &Load) -> Result<Buffer> {
        require!(self.precision() == ElementType::F64, "reactions need a float64 operator");
        self.setup().check_vector("the input", u, Some(ElementType::F64))?;
        let imbalance = load.assemble(algebra, ElementType::F64)?;
        let forces = algebra.queue.zeros(u.length(), ElementType::F64)?;
        if self.is_nonlinear() {
            self.residual(algebra, u, &forces)?;
        } else {
            self.bind()?.add_terms(u, &forces, 1.0)?;
        }
        algebra.combine(&[(1.0, &forces), (-1.0, &imbalance)], 0.0, &imbalance)?;
        Ok(imbalance)
    }

    /// `[condition][component]`. Their sum is that of the imbalance over the held entries.
    pub fn reactions(&mut self, algebra: &Algebra, u: &Buffer, load: &Load) -> Result<Vec<f64>> {
        let setup = self.setup().clone();
        let origin = setup.origin.as_ref().filter(|origin| !origin.conditions.is_empty());
        let origin = origin.ok_or_else(|| invalid!("the set-up has no dirichlet conditions"))?;
        let imbalance = self.imbalance(algebra, u, load)?;
        let components = setup.layout.components;
        let mut reactions = vec![0.0; origin.conditions.len() * components];
        for component in 0..components {
            let supports = Supports::new(&setup, origin, component)?;
            let split = self.split(algebra, u, load, &imbalance, &supports)?;
            for (condition, reaction) in split.into_iter().enumerate() {
                reactions[condition * components + component] = reaction;
            }
        }
        Ok(reactions)
    }

    /// The reaction of each condition in one component.
    fn split(
        &self,
        algebra: &Algebra,
        u: &Buffer,
        load: &Load,
        imbalance: &Buffer,
        supports: &Supports,
    ) -> Result<Vec<f64>> {
        let mut reactions = vec![0.0; supports.faces.len()];
        let all_fluxes = algebra.queue.zeros(u.length(), ElementType::F64)?;
        for (condition, faces) in (0..).zip(&supports.faces) {
            let meets = |row: &SupportRow| supports.meets_others_at(row, condition);
            if faces.is_empty() {
                continue;
            }
            let flux = self.face_forces(algebra, u, load, faces)?;
            let own = supports.work(algebra, &flux, |row| meets(row).into())?;
            // A flux may be singular on a face, as on an axis of symmetry.
            if own.is_finite() {
                reactions[condition as usize] = own;
                algebra.combine(&[(1.0, &all_fluxes), (1.0, &flux)], 0.0, &all_fluxes)?;
            }
        }
        for (condition, reaction) in (0..).zip(&mut reactions) {
            let share = |row: &SupportRow| supports.share(row, condition);
            *reaction += supports.work(algebra, imbalance, share)?;
            if !supports.meetings.is_empty() {
                let at_meetings = |row: &SupportRow| {
                    if supports.meetings.contains_key(&row.entry) { share(row) } else { 0.0 }
                };
                *reaction -= supports.work(algebra, &all_fluxes, at_meetings)?;
            }
        }
        Ok(reactions)
    }
}
