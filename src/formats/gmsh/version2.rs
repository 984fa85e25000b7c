//! The nodes and elements of MSH 2.

use super::GmshReader;
use crate::error::Result;
use crate::formats::draft::Distinct;

impl GmshReader<'_, '_> {
    /// A count that is a line of text, even in a binary file.
    fn heading(&mut self, what: &str) -> Result<usize> {
        let count = self.scanner.number(what)?;
        if self.reads_binary {
            self.scanner.line();
        }
        Ok(count)
    }

    pub(super) fn nodes_2(&mut self, are_parametric: bool) -> Result<()> {
        let count = self.heading("the number of nodes")?;
        self.expect_nodes(count)?;
        for _ in 0..count {
            let tag = self.tag("a node tag")?;
            self.node(tag)?;
            if are_parametric {
                let dim = self.integer("an entity's dimension")?;
                self.integer("an entity's tag")?;
                self.skip_reals(dim as usize % 3, "a parametric coordinate")?;
            }
        }
        Ok(())
    }

    pub(super) fn elements_2(&mut self) -> Result<()> {
        let count = self.heading("the number of elements")?;
        let mut distinct = Distinct::new(count, self.draft)?;
        let mut nodes = Vec::new();
        let (mut number, mut left_in_block, mut n_tags) = (0, 0, 0);
        for _ in 0..count {
            while self.reads_binary && left_in_block == 0 {
                number = self.integer("an element type")?;
                left_in_block = self.count("the number of elements")?;
                n_tags = self.count("the number of tags")?;
            }
            let label = self.tag("an element number")?;
            if self.reads_binary {
                left_in_block -= 1;
            } else {
                number = self.integer("an element type")?;
                n_tags = self.count("the number of tags")?;
            }
            let kind = self.kind(number)?;
            let physical = if n_tags > 0 { self.integer("a physical tag")? } else { 0 };
            let entity = if n_tags > 1 { self.integer("an entity's tag")? } else { 0 };
            for place in 2..n_tags {
                let tag = self.integer("a tag")?;
                // The number of its partitions comes before the one that owns it.
                if place == 3 && tag > 0 {
                    self.partitions.owners.add(tag);
                }
            }
            self.element_nodes(label, kind, &mut nodes)?;
            let figure = self.draft.kinds[kind as usize].figure;
            self.add_to_entity([figure.dim() as i32, entity], &nodes[..figure.n_corners()])?;
            let element = distinct.add(self.draft, label, kind, &nodes)?;
            self.draft.note_entity(element, entity)?;
            if physical != 0 {
                self.draft.add_to_group(element, physical.unsigned_abs())?;
            }
        }
        Ok(())
    }
}
