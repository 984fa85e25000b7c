//! Puts cells into the groups that an array gives, by the custom of the program that named it.

use super::arrays::{Attachment, Candidate, NO_GROUP, whole};
use crate::error::Result;
use crate::formats::draft::Draft;

/// Gmsh gives a minus sign to an entity that its group has reversed.
#[derive(Clone, Copy, PartialEq)]
enum Custom {
    Plain,
    /// Signed, with 0 for none.
    Physical,
    /// Signed, with -1 both for none and for the reversed entities of group 1.
    EntityIds,
    /// MED numbers its families of cells downwards.
    Families,
}

pub(super) struct GroupNumbers<'a> {
    values: &'a [f64],
    custom: Custom,
    /// The elements whose -1 may mean either.
    doubtful: Vec<u32>,
}

impl<'a> GroupNumbers<'a> {
    pub fn new(Candidate { name, values }: &'a Candidate, draft: &mut Draft) -> Self {
        let custom = match name.to_ascii_lowercase().as_str() {
            "gmsh:physical" => Custom::Physical,
            "cellentityids" => Custom::EntityIds,
            "cell_tags" if values.iter().all(|&value| value <= 0.0) => Custom::Families,
            _ => Custom::Plain,
        };
        let numbers = Self { values, custom, doubtful: Vec::new() };
        let is_odd = |&&value: &&f64| value != NO_GROUP && numbers.magnitude(value).is_none();
        if let Some(odd) = values.iter().find(is_odd) {
            draft.warn(&format!(
                "the {} has values such as {odd:?}, which are no group numbers; those cells are \
                 in no group",
                Attachment::Cell.describe(name)
            ));
        }
        numbers
    }

    /// What was converted from MSH 2 has a cell once for each of its groups.
    pub fn may_repeat_cells(&self) -> bool {
        self.custom == Custom::Physical
    }

    fn magnitude(&self, value: f64) -> Option<u32> {
        whole(if self.custom == Custom::Plain { value } else { value.abs() })
    }

    pub fn add(&mut self, cell: usize, element: u32, draft: &mut Draft) -> Result<()> {
        let value = self.values[cell];
        match (self.custom, self.magnitude(value)) {
            (Custom::EntityIds, _) if value == NO_GROUP => {
                self.doubtful.push(element);
                draft.budget.grow::<u32>(1, "groups")
            }
            (Custom::Physical, Some(0)) | (_, None) => Ok(()),
            (_, Some(id)) => draft.add_to_group(element, id),
        }
    }

    /// Gmsh saves what is in no group only if it saves everything, the geometry's points too.
    pub fn settle_doubts(mut self, draft: &mut Draft) -> Result<()> {
        let has_everything = self.doubtful.iter().any(|&element| draft.dim_of(element) == 0);
        self.doubtful.retain(|&element| {
            let dim = draft.dim_of(element);
            dim > 0 && draft.numbered_groups.contains_key(&(dim, 1))
        });
        if self.doubtful.is_empty() {
            return Ok(());
        }
        let verdict = if has_everything { "no group" } else { "group 1" };
        draft.warn(&format!(
            "in CellEntityIds, -1 may mean no group or a reversed part of group 1, and is taken \
             as {verdict}; a .msh file leaves no doubt"
        ));
        if has_everything {
            return Ok(());
        }
        self.doubtful.into_iter().try_for_each(|element| draft.add_to_group(element, 1))
    }
}
