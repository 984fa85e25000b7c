//! Each node and element has one family, which lists the groups that it is in.

use foldhash::HashMap;

use super::folder::Folder;
use crate::error::Result;
use crate::formats::budget::ReadBudget;
use crate::formats::draft::{Draft, GROUP_BYTES};
use crate::mesh::ascending;

#[derive(Default)]
pub(super) struct Families {
    /// From a family's number to the places of its groups.
    places: HashMap<i64, Vec<usize>>,
    /// Their names and their members.
    groups: Vec<(String, Vec<u32>)>,
}

impl Families {
    /// Those of one kind, among all of a mesh's.
    pub fn read(all: Option<&Folder>, kind: &str, draft: &mut Draft) -> Result<Self> {
        let mut families = Self::default();
        let Some(folder) = all.map(|all| all.optional_folder(kind)).transpose()?.flatten() else {
            return Ok(families);
        };
        let mut known = HashMap::default();
        draft.budget.take(folder.folders.len(), GROUP_BYTES, "groups")?;
        for family in folder.children()? {
            let family = family?;
            let Some(list) = family.optional_folder("GRO")? else { continue };
            let mut places = Vec::new();
            for name in list.names("NOM", &mut draft.budget)? {
                let place = *known.entry(name.clone()).or_insert(families.groups.len());
                if place == families.groups.len() {
                    draft.budget.take(1, GROUP_BYTES, "groups")?;
                    families.groups.push((name, Vec::new()));
                }
                places.push(place);
            }
            families.places.insert(family.number("NUM")?, ascending(places));
        }
        Ok(families)
    }

    pub fn has_names(&self) -> bool {
        !self.groups.is_empty()
    }

    /// `numbers` are the families of the members from `first` on.
    pub fn add(&mut self, first: u32, numbers: &[i64], budget: &mut ReadBudget) -> Result<()> {
        for (number, member) in numbers.iter().zip(first..) {
            let places = self.places.get(number).map_or(&[][..], Vec::as_slice);
            budget.grow::<u32>(places.len(), "groups")?;
            places.iter().for_each(|&place| self.groups[place].1.push(member));
        }
        Ok(())
    }

    /// By name, since families come in no order.
    pub fn into_groups(mut self) -> Vec<(String, Vec<u32>)> {
        self.groups.retain(|(name, members)| !name.is_empty() && !members.is_empty());
        self.groups.sort_unstable();
        self.groups
    }
}
