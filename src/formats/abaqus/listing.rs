//! The lists of nodes and of elements.

use super::deck::{Keyword, fields};
use super::placement::reals;
use super::sets::SetKind;
use super::types::{self, Family};
use super::{DeckReader, Label};
use crate::error::{Result, invalid, quoted, require};
use crate::formats::draft::finite;
use crate::formats::scanner::{parse, text};
use crate::mesh::ascending;

/// A full line has so many after the element's number.
const NODES_PER_LINE: usize = 15;

#[derive(Clone, Copy)]
pub(super) struct Listed {
    /// Its place in the draft.
    pub element: u32,
    pub family: Family,
}

/// The first element that has a node, and its place in the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Awaited {
    place: usize,
    element: u32,
}

impl DeckReader<'_, '_> {
    pub(super) fn read_nodes(&mut self, keyword: &Keyword) -> Result<()> {
        let mut labels = Vec::new();
        let set =
            keyword.get("NSET").map(|name| self.define_set(SetKind::Nodes, &name)).transpose()?;
        while let Some(line) = self.deck.data() {
            let mut fields = fields(line);
            let label =
                (self.instance.number, parse(fields.next().unwrap_or_default(), "a node number")?);
            let position = finite(self.instance.placement.apply(reals(fields)?))?;
            match self.points.get(&label) {
                None => self.add_node(label, position).map(drop)?,
                Some(&point) if self.awaited.remove(&label).is_some() => {
                    self.draft.points[point as usize] = position
                }
                Some(&point) => {
                    let is_same = self.draft.points[point as usize] == position;
                    require!(is_same, "node {} is given twice, in different places", label.1);
                    self.draft.budget.grow::<Label>(1, "nodes")?;
                }
            }
            labels.push(label);
        }
        set.map_or(Ok(()), |set| self.extend_set(set, labels))
    }

    fn add_node(&mut self, label: Label, position: [f64; 3]) -> Result<u32> {
        self.draft.budget.grow::<[Label; 4]>(1, "nodes")?;
        self.draft.expect_points(1)?;
        let point = self.draft.add_point(position)?;
        self.points.insert(label, point);
        self.labels.push(label);
        Ok(point)
    }

    /// The point of one of an element's nodes, which may be listed further down.
    fn node_of(&mut self, element: u32, field: &[u8]) -> Result<u32> {
        let label = self.label(field, self.instance.number).ok_or_else(|| {
            invalid!("element {element} has {} in place of a node", quoted(&text(field)))
        })?;
        if let Some(&point) = self.points.get(&label) {
            return Ok(point);
        }
        self.draft.budget.grow::<(Label, Awaited)>(1, "nodes")?;
        self.awaited.insert(label, Awaited { place: self.deck.scanner.place(), element });
        self.add_node(label, [0.0; 3])
    }

    pub(super) fn require_all_nodes(&mut self) -> Result<()> {
        let first = self.awaited.iter().map(|(&label, &awaited)| (awaited, label.1)).min();
        let Some((Awaited { place, element }, node)) = first else { return Ok(()) };
        self.deck.scanner.jump(place);
        Err(invalid!("element {element} has node {node}, which is not among the nodes"))
    }

    pub(super) fn read_elements(&mut self, keyword: &Keyword) -> Result<()> {
        let name = keyword.require("TYPE")?.to_ascii_uppercase();
        let set = keyword
            .get("ELSET")
            .map(|name| self.define_set(SetKind::Elements, &name))
            .transpose()?;
        let Some(kind) = types::kind(&name)? else { return self.skip_fittings(&name) };
        let family = Family::of(&name);
        let kind = self.draft.add_kind(kind)?;
        let count = self.draft.n_nodes(kind);
        let mut labels = Vec::new();
        let mut nodes = Vec::new();
        let mut first_with_surplus = None;
        while let Some(line) = self.deck.data() {
            let mut listed = fields(line);
            let number: u32 = parse(listed.next().unwrap_or_default(), "an element number")?;
            nodes.clear();
            let mut n_lines = 0;
            loop {
                n_lines += 1;
                for field in listed.by_ref().take(count - nodes.len()) {
                    nodes.push(self.node_of(number, field)?);
                }
                match (nodes.len() < count).then(|| self.deck.data()).flatten() {
                    Some(line) => listed = fields(line),
                    None => break,
                }
            }
            // After a short line, surplus numbers are more likely the next element's.
            let n_surplus = listed.filter(|field| !field.is_empty()).count();
            let is_full = fields(line).count() > count.min(NODES_PER_LINE);
            let ends_here = is_full && n_lines <= count.div_ceil(NODES_PER_LINE);
            let fits = nodes.len() == count && (n_surplus == 0 || ends_here);
            require!(fits, "element {number} does not have the {count} nodes of type {name}");
            first_with_surplus = first_with_surplus.or((n_surplus > 0).then_some(number));
            let label = (self.instance.number, number);
            self.draft.budget.grow::<[Label; 3]>(1, "elements")?;
            let element = self.draft.add_element(number.into(), kind, &nodes)?;
            let is_new = self.elements.insert(label, Listed { element, family }).is_none();
            require!(is_new, "element {number} is given twice");
            labels.push(label);
        }
        // A beam may end with a node that only orients it.
        if let Some(number) = first_with_surplus.filter(|_| family != Family::Beam) {
            self.draft.warn(&format!(
                "element {number} lists more than the {count} nodes of type {name}; as in \
                 CalculiX, only the first count"
            ));
        }
        set.map_or(Ok(()), |set| self.extend_set(set, labels))
    }

    fn skip_fittings(&mut self, name: &str) -> Result<()> {
        let what = format!("elements of type {}", quoted(name));
        self.draft
            .warn(&format!("{what} are left out, as are all springs, connectors and point masses"));
        self.draft.unread.add(what);
        while let Some(line) = self.deck.data() {
            self.draft.budget.grow::<[Label; 2]>(1, "elements")?;
            let label = self.label(fields(line).next().unwrap_or_default(), self.instance.number);
            self.fittings.extend(label);
        }
        Ok(())
    }

    /// Each line shifts a node, or those of a set.
    pub(super) fn read_imperfection(&mut self) -> Result<()> {
        let instance = self.instance.clone();
        while let Some(line) = self.deck.data() {
            let mut fields = fields(line);
            let first = fields.next().unwrap_or_default();
            let shift: [f64; 3] = reals(fields)?;
            let labels = self.members(SetKind::Nodes, first, instance.number, &instance.prefix)?;
            for label in ascending(labels) {
                let point = self.points.get(&label).ok_or_else(|| {
                    invalid!("*IMPERFECTION moves node {}, which is not among the nodes", label.1)
                })?;
                let position = &mut self.draft.points[*point as usize];
                *position = finite(std::array::from_fn(|d| position[d] + shift[d]))?;
            }
        }
        Ok(())
    }

    /// Meshers write lines and shells to mark edges and faces; with a section they bear load.
    pub(super) fn check_section(&mut self, keyword: &Keyword, dim: usize) -> Result<()> {
        let Some(name) = keyword.get("ELSET") else { return Ok(()) };
        let instance = self.instance.clone();
        let elements = match self.elements_of(name.as_bytes(), instance.number, &instance.prefix) {
            Err(crate::Error::Invalid(_)) => return Ok(()),
            other => other?,
        };
        if elements.iter().any(|listed| self.draft.dim_of(listed.element) < dim) {
            self.draft.warn(&format!(
                "the beams, trusses or shells of {}, which have a {keyword}, are left out of the \
                 {dim}D body; they can only mark its faces and edges",
                quoted(&name)
            ));
        }
        Ok(())
    }
}
