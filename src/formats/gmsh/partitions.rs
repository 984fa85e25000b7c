//! Notices a file with only one partition of a mesh, as Gmsh can save them.

use foldhash::HashSet;

use super::GmshReader;
use crate::error::Result;

#[derive(Default)]
pub(super) struct Partitions {
    /// Zero if the file does not say.
    pub count: usize,
    /// The entities that have elements.
    pub filled: HashSet<[i32; 2]>,
    /// Those that own elements in MSH 2.
    pub owners: FewTags,
    /// A whole mesh has ghosts on both sides of a cut.
    has_one_sided_ghosts: bool,
}

/// Tells no, one and several tags apart.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum FewTags {
    #[default]
    Empty,
    One(i32),
    Several,
}

impl FewTags {
    pub fn add(&mut self, tag: i32) {
        let is_alone = [Self::Empty, Self::One(tag)].contains(self);
        *self = if is_alone { Self::One(tag) } else { Self::Several };
    }

    fn is_one(self) -> bool {
        matches!(self, Self::One(_))
    }
}

impl GmshReader<'_, '_> {
    pub(super) fn ghost_elements(&mut self) -> Result<()> {
        if self.version >= 42 {
            let count = self.count("the number of partitions with ghosts")?;
            self.partitions.has_one_sided_ghosts = count == 1;
            return self.scanner.skip_to(b"$EndGhostElements");
        }
        let mut hosts = FewTags::default();
        for _ in 0..self.count("the number of ghost elements")? {
            self.tag("an element number")?;
            self.integer("a partition")?;
            for _ in 0..self.count("the number of partitions")? {
                hosts.add(self.integer("a partition")?);
            }
        }
        self.partitions.has_one_sided_ghosts = hosts.is_one();
        Ok(())
    }

    pub(super) fn note_partitions(&mut self) {
        let Partitions { count, filled, owners, has_one_sided_ghosts } = &self.partitions;
        if *count == 0 && *owners == FewTags::Empty {
            return;
        }
        self.draft.unread.add("partitions");
        let dim = filled.iter().map(|key| key[0]).max();
        let bodies = filled.iter().filter(|key| Some(key[0]) == dim);
        let bodies = bodies.filter_map(|key| self.entities.get(key));
        let n_found = bodies.flat_map(|body| &body.partitions).collect::<HashSet<_>>().len();
        if (1..*count).contains(&n_found) || *has_one_sided_ghosts || owners.is_one() {
            self.draft.warn(
                "the file seems to hold only some partitions of a mesh; for the whole mesh, save \
                 it with Mesh.PartitionSplitMeshFiles = 0",
            );
        }
    }
}
