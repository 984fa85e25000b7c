//! Periodic seams. Whole faces are joined, not only their vertices: with one or two cells across
//! a period, different edges would have the same ends.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::entities::Entities;
use super::topology::Topology;
use crate::element::{Patch, SubEntity};
use crate::error::{Result, require};

/// Far more than the faces, edges and corners of a periodic box give one vertex.
const MAX_LINKS_PER_VERTEX: usize = 256;

/// Numbered maps that each take some vertices to their periodic images.
#[derive(Clone, Debug, Default)]
pub struct PeriodicLinks {
    /// `[vertex, link, image]`, ascending.
    entries: Vec<[u32; 3]>,
}

impl PeriodicLinks {
    /// Each entry is `[vertex, link, image]`.
    pub fn new(mut entries: Vec<[u32; 3]>) -> Result<Self> {
        entries.sort_unstable();
        entries.dedup();
        require!(
            entries.chunk_by(|a, b| a[0] == b[0]).all(|same| same.len() <= MAX_LINKS_PER_VERTEX),
            "a node has more than {MAX_LINKS_PER_VERTEX} periodic images"
        );
        Ok(Self { entries })
    }

    pub fn entries(&self) -> &[[u32; 3]] {
        &self.entries
    }

    /// Each link that maps all of `vertices`, with their images.
    pub fn images(&self, vertices: &[u32]) -> impl Iterator<Item = (u32, Vec<u32>)> {
        let from = |start: [u32; 3]| &self.entries[self.entries.partition_point(|e| *e < start)..];
        let of_first = from([vertices[0], 0, 0]).iter().take_while(|entry| entry[0] == vertices[0]);
        of_first.filter_map(move |&[_, link, _]| {
            let image = |&vertex: &u32| {
                let entry = from([vertex, link, 0]).first()?;
                (entry[..2] == [vertex, link]).then_some(entry[2])
            };
            Some((link, vertices.iter().map(image).collect::<Option<_>>()?))
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Seams {
    /// Patches that are one and the same, corner by corner; their edges and vertices are here too.
    pairs: BTreeSet<[Patch; 2]>,
    /// From a patch's key to the copy that stands for it.
    originals: HashMap<Patch, Patch>,
}

impl Seams {
    /// Joins each face that has one cell to its image, where that is such a face too.
    pub fn find(faces: &Entities, links: &PeriodicLinks) -> Self {
        let mut seams = Self::default();
        for slots in faces.groups().filter(|slots| slots.len() == 1) {
            let face = faces.written(slots[0]);
            let mut images = links.images(face.corners()).map(|(_, image)| Patch::new(image));
            let is_match =
                |image: &Patch| faces.find(*image).len() == 1 && image.key() != face.key();
            if let Some(image) = images.find(is_match) {
                seams.join(face, image);
            }
        }
        seams.shorten_all();
        seams
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    pub fn bytes(&self) -> usize {
        64 * self.pairs.len() + 36 * self.originals.capacity()
    }

    /// The copy that stands for a patch, with its corners in the matching order.
    #[inline]
    pub fn original(&self, patch: Patch) -> Patch {
        if self.originals.is_empty() { patch } else { self.step(patch).unwrap_or(patch) }
    }

    fn step(&self, patch: Patch) -> Option<Patch> {
        let key = patch.key();
        Some(patch.places_in(key).pick(self.originals.get(&key)?.corners()))
    }

    fn point(&mut self, patch: Patch, to: Patch) {
        self.originals.insert(patch.key(), patch.standard_order().pick(to.corners()));
    }

    /// Follows copies of copies to their end, and points each of them there.
    fn shorten(&mut self, patch: Patch) -> Patch {
        let mut path: Vec<_> = std::iter::successors(Some(patch), |&at| self.step(at)).collect();
        let end = path.pop().unwrap_or(patch);
        path.into_iter().for_each(|copy| self.point(copy, end));
        end
    }

    fn shorten_all(&mut self) {
        for copy in self.originals.keys().copied().collect::<Vec<_>>() {
            self.shorten(copy);
        }
    }

    fn join(&mut self, a: Patch, b: Patch) {
        for part in a.reference().all_parts().map(SubEntity::patch) {
            let order = part.pick(a.corners()).standard_order().pick(part.corners());
            let pair = [a, b].map(|whole| order.pick(whole.corners()));
            if self.pairs.insert(pair) {
                let [copy, original] = pair.map(|patch| self.shorten(patch));
                if copy.key() != original.key() {
                    self.point(copy, original);
                }
            }
        }
    }
}

impl Topology {
    /// Repeats on each side of a seam the splits of the other side, so that a coarse cell finds
    /// its fine neighbours there. The vertices made for this belong to no cell.
    pub fn split_seams(&mut self) {
        let mut whole: Vec<_> = self.seams.pairs.iter().copied().collect();
        loop {
            let is_split = |pair: &[Patch; 2]| pair.iter().any(|&side| self.centre(side).is_some());
            let split: Vec<_> = whole.extract_if(.., |pair| is_split(pair)).collect();
            if split.is_empty() {
                return self.seams.shorten_all();
            }
            for pair in split {
                let [a, b] = pair.map(|side| self.split(side.reference(), side.corners()));
                let n = pair[0].corners().len();
                for (a, b) in a.chunks(n).zip(b.chunks(n)) {
                    self.seams.join(Patch::new(a.iter().copied()), Patch::new(b.iter().copied()));
                }
            }
        }
    }
}
