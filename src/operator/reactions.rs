//! The force or flux at each Dirichlet condition.
//!
//! `A u - F` at a held entry is the reaction there, but does not tell whose it is where conditions
//! meet. Each then takes the flux through its own faces, and they share what is left.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::on_mesh::{Origin, SupportRow};
use super::{Load, Operator, Setup};
use crate::backend::{Buffer, ElementType};
use crate::element::Element;
use crate::error::{Result, invalid, require};
use crate::mesh::Face;
use crate::space::Algebra;

/// What one condition exerts on one entry.
pub struct SupportForce {
    pub condition: u32,
    pub entry: u32,
    pub force: f64,
}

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

    /// The conditions that share what no face accounts for. One that holds an entry without having
    /// a face there bears a concentrated force, and takes it all. Next come inner faces, which bear
    /// the jump between their two sides.
    fn takers<'r>(&'r self, row: &'r SupportRow) -> &'r [u32] {
        match self.meetings.get(&row.entry) {
            Some(meeting) if meeting.contains(&row.condition) => {
                self.inner.get(&row.entry).unwrap_or(meeting)
            }
            _ => std::slice::from_ref(&row.condition),
        }
    }
}

impl Operator {
    /// `[condition][component]`. Their sum is that of `A u - F` over the held entries.
    pub fn reactions(&mut self, algebra: &Algebra, u: &Buffer, load: &Load) -> Result<Vec<f64>> {
        let setup = self.setup().clone();
        let origin = setup.origin.as_ref().filter(|origin| !origin.conditions.is_empty());
        let origin = origin.ok_or_else(|| invalid!("the set-up has no dirichlet conditions"))?;
        require!(self.precision() == ElementType::F64, "reactions need a float64 operator");
        setup.check_vector("the input", u, Some(ElementType::F64))?;
        let imbalance = self.term_forces(algebra, u, |_, _| Ok(()))?;
        let forces = load.assemble(algebra, ElementType::F64)?;
        algebra.combine(&[(1.0, &imbalance), (-1.0, &forces)], 0.0, &imbalance)?;
        let layout = setup.layout;
        let mut reactions = vec![0.0; origin.conditions.len() * layout.components];
        for SupportForce { condition, entry, force } in
            self.support_forces(algebra, u, load, &imbalance)?
        {
            reactions[condition as usize * layout.components + layout.component(entry)] += force;
        }
        Ok(reactions)
    }

    /// Deals out `A u - F` at the held entries, with what hangs on them.
    pub(super) fn support_forces(
        &self,
        algebra: &Algebra,
        u: &Buffer,
        load: &Load,
        imbalance: &Buffer,
    ) -> Result<Vec<SupportForce>> {
        let setup = self.setup();
        let Some(origin) = setup.origin.as_ref().filter(|origin| !origin.conditions.is_empty())
        else {
            return Ok(Vec::new());
        };
        let constraints = &setup.constraints.host;
        let _host = setup.queue.host_bytes.reserve(128 * constraints.matrix.rows.len() as u128)?;
        let picker = setup.picker(&constraints.matrix.rows)?;
        let by_row = |forces: &Buffer| {
            Ok::<_, crate::Error>(
                constraints.forces_by_given_row(setup.read_rows(&picker, forces)?),
            )
        };
        let (mut left, mut all) = (by_row(imbalance)?, Vec::new());
        for slide in &origin.slides {
            let (normal, along) = (slide.normal, slide.factor * left[slide.row as usize]);
            all.extend((0..setup.dim()).map(|c| SupportForce {
                condition: normal.condition,
                entry: setup.layout.entry(normal.node, c),
                force: along * normal.direction[c],
            }));
        }
        for component in 0..setup.layout.components {
            let supports = Supports::new(setup, origin, component)?;
            for (condition, faces) in
                (0..).zip(&supports.faces).filter(|(_, faces)| !faces.is_empty())
            {
                let fluxes = by_row(&self.face_forces(algebra, u, load, faces)?)?;
                let own =
                    || supports.rows.iter().filter(|row| supports.meets_others_at(row, condition));
                // A flux may be singular on a face, as on an axis of symmetry.
                if own().all(|row| fluxes[row.row as usize].is_finite()) {
                    for &&SupportRow { row, entry, .. } in own() {
                        left[row as usize] -= fluxes[row as usize];
                        all.push(SupportForce { condition, entry, force: fluxes[row as usize] });
                    }
                }
            }
            for row in &supports.rows {
                let takers = supports.takers(row);
                let force = left[row.row as usize] / takers.len() as f64;
                all.extend(takers.iter().map(|&condition| SupportForce {
                    condition,
                    entry: row.entry,
                    force,
                }));
            }
        }
        Ok(all)
    }
}
