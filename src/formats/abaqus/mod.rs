//! Abaqus input decks: nodes, elements, sets and surfaces, alone or in parts and instances.

mod deck;
mod placement;
mod sets;
mod types;

use foldhash::HashMap;

use self::deck::{Deck, Keyword, fields};
use self::placement::{Placement, reals};
use self::sets::{SetKind, Sets};
use super::draft::{Draft, GROUP_BYTES};
use super::scanner::{Scanner, parse, text};
use crate::error::{Result, invalid, quoted, require};

/// Keywords that make or move nodes and elements in ways that are not followed here.
const GENERATORS: [&str; 7] = ["NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY", "IMPORT"];

pub(super) fn read(bytes: &[u8], draft: &mut Draft) -> Result<()> {
    let mut reader = Reader {
        deck: Deck { scanner: Scanner::new(bytes) },
        draft,
        parts: HashMap::default(),
        instances: HashMap::default(),
        instance: Instance::default(),
        points: HashMap::default(),
        elements: HashMap::default(),
        sets: Sets::default(),
    };
    reader.read_model().map_err(|error| reader.deck.scanner.locate(error))?;
    reader.add_groups();
    Ok(())
}

/// The number of an instance, or zero outside them, and a node's or element's number there.
type Label = (u32, u32);

#[derive(Default)]
struct Instance {
    number: u32,
    /// What the names of its sets start with.
    prefix: String,
    placement: Placement,
}

struct Reader<'a> {
    deck: Deck<'a>,
    draft: &'a mut Draft,
    /// The deck at the start of each part, which is read anew for each instance, and its length.
    parts: HashMap<String, (Deck<'a>, usize)>,
    instances: HashMap<String, u32>,
    instance: Instance,
    points: HashMap<Label, u32>,
    elements: HashMap<Label, u32>,
    sets: Sets,
}

impl Reader<'_> {
    fn read_model(&mut self) -> Result<()> {
        while let Some(keyword) = self.deck.keyword() {
            match keyword.name.as_str() {
                "PART" => self.skip_part(&keyword)?,
                "INSTANCE" => self.start_instance(&keyword)?,
                "ENDINSTANCE" => self.instance = Instance::default(),
                _ => self.read_block(&keyword)?,
            }
        }
        require!(
            self.parts.is_empty() || !self.draft.elements.is_empty(),
            "the deck has no cells: a part counts only where an *INSTANCE places it"
        );
        Ok(())
    }

    fn skip_part(&mut self, keyword: &Keyword) -> Result<()> {
        let (name, start) = (keyword.require("NAME")?, self.deck.clone());
        while self
            .deck
            .keyword()
            .ok_or_else(|| invalid!("part {} has no *END PART", quoted(&name)))?
            .name
            != "ENDPART"
        {}
        let length = start.scanner.rest().len() - self.deck.scanner.rest().len();
        self.draft.budget.take(1, GROUP_BYTES, "parts")?;
        self.parts.insert(name.to_ascii_uppercase(), (start, length));
        Ok(())
    }

    fn start_instance(&mut self, keyword: &Keyword) -> Result<()> {
        let (name, part) = (keyword.require("NAME")?, keyword.require("PART")?);
        let found = self.parts.get(&part.to_ascii_uppercase()).cloned();
        let (start, length) =
            found.ok_or_else(|| invalid!("there is no part {}", quoted(&part)))?;
        self.draft.budget.take(length + GROUP_BYTES, 1, "instances")?;
        let number = self.instances.len() as u32 + 1;
        let is_new = self.instances.insert(name.to_ascii_uppercase(), number).is_none();
        require!(is_new, "there are two instances named {}", quoted(&name));
        self.instance =
            Instance { number, prefix: name + ".", placement: Placement::read(&mut self.deck)? };
        let resume = std::mem::replace(&mut self.deck, start);
        while let Some(keyword) = self.deck.keyword().filter(|keyword| keyword.name != "ENDPART") {
            self.read_block(&keyword)?;
        }
        self.deck = resume;
        Ok(())
    }

    fn read_block(&mut self, keyword: &Keyword) -> Result<()> {
        let name = keyword.name.as_str();
        let holds_mesh = ["INCLUDE", "NODE", "ELEMENT", "NSET", "ELSET"].contains(&name);
        require!(
            !holds_mesh || keyword.get("INPUT").is_none(),
            "*{name} refers to another file; put that file's lines in its place"
        );
        let is_moved = match name {
            "SYSTEM" => self.deck.data().is_some(),
            "NODE" => keyword.get("SYSTEM").is_some_and(|system| !system.eq_ignore_ascii_case("R")),
            _ => GENERATORS.contains(&name),
        };
        require!(
            !is_moved,
            "this use of *{name} is not supported; list all nodes and elements, in global \
             Cartesian coordinates"
        );
        match name {
            "NODE" => self.read_nodes(keyword),
            "ELEMENT" => self.read_elements(keyword),
            "NSET" => self.read_set(SetKind::Nodes, keyword),
            "ELSET" => self.read_set(SetKind::Elements, keyword),
            "SURFACE" => self.read_surface(keyword),
            "TIE" | "MPC" | "EQUATION" => {
                self.draft
                    .warn(&format!("*{name} is ignored; cells are joined only by shared nodes"));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn read_nodes(&mut self, keyword: &Keyword) -> Result<()> {
        let mut labels = Vec::new();
        let set =
            keyword.get("NSET").map(|name| self.define_set(SetKind::Nodes, &name)).transpose()?;
        while let Some(line) = self.deck.data() {
            let mut fields = fields(line);
            let label =
                (self.instance.number, parse(fields.next().unwrap_or_default(), "a node number")?);
            self.draft.budget.grow::<[Label; 3]>(1, "nodes")?;
            self.draft.expect_points(1)?;
            let point = self.draft.add_point(self.instance.placement.apply(reals(fields)?))?;
            require!(self.points.insert(label, point).is_none(), "node {} is given twice", label.1);
            labels.push(label);
        }
        set.map_or(Ok(()), |set| self.extend_set(set, labels))
    }

    fn read_elements(&mut self, keyword: &Keyword) -> Result<()> {
        let name = keyword.require("TYPE")?.to_ascii_uppercase();
        let set = keyword
            .get("ELSET")
            .map(|name| self.define_set(SetKind::Elements, &name))
            .transpose()?;
        let Some(kind) = types::kind(&name)? else {
            self.draft.warn("springs, connectors and point masses are left out");
            return Ok(());
        };
        if name.contains("AX") {
            self.draft.warn("axisymmetric elements are read as plane ones");
        }
        let kind = self.draft.add_kind(kind)?;
        let (count, mut labels, mut nodes) = (self.draft.n_nodes(kind), Vec::new(), Vec::new());
        while let Some(line) = self.deck.data() {
            let mut listed = fields(line);
            let number: u32 = parse(listed.next().unwrap_or_default(), "an element number")?;
            nodes.clear();
            loop {
                for field in listed.take(count + 1 - nodes.len()) {
                    let label = self.label(field, self.instance.number);
                    let point = label.and_then(|label| self.points.get(&label));
                    let unknown = || {
                        invalid!(
                            "element {number} has node {}, which is not among the nodes above it",
                            quoted(&text(field))
                        )
                    };
                    nodes.push(*point.ok_or_else(unknown)?);
                }
                match (nodes.len() < count).then(|| self.deck.data()).flatten() {
                    Some(line) => listed = fields(line),
                    None => break,
                }
            }
            // A beam may end with a node that only orients it.
            let fits =
                nodes.len() == count || (nodes.len() > count && name.starts_with(['B', 'P']));
            require!(fits, "element {number} does not have the {count} nodes of type {name}");
            let label = (self.instance.number, number);
            self.draft.budget.grow::<[Label; 3]>(1, "elements")?;
            let element = self.draft.add_element(number.into(), kind, &nodes[..count])?;
            require!(
                self.elements.insert(label, element).is_none(),
                "element {number} is given twice"
            );
            labels.push(label);
        }
        set.map_or(Ok(()), |set| self.extend_set(set, labels))
    }

    /// Reads `7`, which belongs to `instance`, or `Bolt-1.7`.
    fn label(&self, field: &[u8], instance: u32) -> Option<Label> {
        let field = str::from_utf8(field).ok()?;
        match field.rsplit_once('.') {
            None => Some((instance, field.parse().ok()?)),
            Some((name, number)) => {
                let name = name.trim_matches('"').to_ascii_uppercase();
                Some((*self.instances.get(&name)?, number.parse().ok()?))
            }
        }
    }
}
