//! Abaqus and CalculiX decks: nodes, elements, sets and surfaces, alone or in parts and instances.

mod deck;
mod groups;
mod keywords;
mod listing;
mod placement;
mod sets;
mod types;
pub(super) mod write;

use foldhash::{HashMap, HashSet};

use self::deck::{Deck, Keyword};
use self::keywords::{Ignored, require_supported};
use self::listing::{Awaited, Listed};
use self::placement::Placement;
use self::sets::{SetKind, Sets};
use super::draft::{Draft, GROUP_BYTES};
use super::scanner::Scanner;
use crate::error::{Result, invalid, quoted, require};

pub(super) fn read(bytes: &[u8], draft: &mut Draft) -> Result<()> {
    let mut reader = DeckReader {
        deck: Deck { scanner: Scanner::new(bytes) },
        draft,
        parts: HashMap::default(),
        instances: HashMap::default(),
        instance: Instance::default(),
        points: HashMap::default(),
        labels: Vec::new(),
        awaited: HashMap::default(),
        elements: HashMap::default(),
        fittings: HashSet::default(),
        sets: Sets::default(),
        postponed: Vec::new(),
        ignored: Ignored::default(),
    };
    reader.read_model().map_err(|error| reader.deck.scanner.locate(error))?;
    reader.add_groups();
    reader.ignored.warn(reader.draft);
    // This comes last, since surfaces number the faces of the elements as they are listed.
    super::collapsed::reduce_all(draft)
}

/// The number of an instance, or zero outside them, and a node's or element's number there.
type Label = (u32, u32);

#[derive(Clone, Default)]
struct Instance {
    number: u32,
    /// What the names of its sets start with.
    prefix: String,
    placement: Placement,
}

/// A block that works on nodes, elements or sets, which may be listed below it.
struct Postponed<'a> {
    keyword: Keyword<'a>,
    /// At the block's data.
    deck: Deck<'a>,
    instance: Instance,
}

struct DeckReader<'a, 'r> {
    deck: Deck<'a>,
    draft: &'a mut Draft<'r>,
    /// The deck at the start of each part, which is read anew for each instance, and its length.
    parts: HashMap<String, (Deck<'a>, usize)>,
    instances: HashMap<String, u32>,
    instance: Instance,
    points: HashMap<Label, u32>,
    /// Those of the points.
    labels: Vec<Label>,
    /// The nodes that elements have, and that have not been listed yet.
    awaited: HashMap<Label, Awaited>,
    elements: HashMap<Label, Listed>,
    /// The springs, masses and the like, which are left out.
    fittings: HashSet<Label>,
    sets: Sets,
    postponed: Vec<Postponed<'a>>,
    ignored: Ignored,
}

impl<'a> DeckReader<'a, '_> {
    fn read_model(&mut self) -> Result<()> {
        while let Some(keyword) = self.deck.keyword() {
            match keyword.name.as_str() {
                "PART" => self.skip_part(&keyword)?,
                "INSTANCE" => self.start_instance(&keyword)?,
                "ENDINSTANCE" => self.instance = Instance::default(),
                _ => self.read_block(keyword)?,
            }
        }
        require!(
            self.parts.is_empty() || !self.draft.elements.is_empty(),
            "the deck has no cells: a part counts only where an *INSTANCE places it"
        );
        self.require_all_nodes()?;
        self.read_postponed()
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
            self.read_block(keyword)?;
        }
        self.deck = resume;
        Ok(())
    }

    fn read_block(&mut self, keyword: Keyword<'a>) -> Result<()> {
        require_supported(&keyword, self.deck.clone().has_data())?;
        match keyword.name.as_str() {
            "NODE" => self.read_nodes(&keyword),
            "ELEMENT" => self.read_elements(&keyword),
            "NSET" => self.read_set(SetKind::Nodes, &keyword),
            "ELSET" => self.read_set(SetKind::Elements, &keyword),
            "SURFACE" | "IMPERFECTION" => self.postpone(keyword),
            name => {
                self.ignored.note(&keyword, self.draft);
                if name.ends_with("SECTION") { self.postpone(keyword) } else { Ok(()) }
            }
        }
    }

    fn postpone(&mut self, keyword: Keyword<'a>) -> Result<()> {
        self.draft.budget.take(1, GROUP_BYTES, "keywords")?;
        let instance = self.instance.clone();
        self.postponed.push(Postponed { keyword, deck: self.deck.clone(), instance });
        Ok(())
    }

    fn read_postponed(&mut self) -> Result<()> {
        let dim = self.draft.dim();
        for Postponed { keyword, deck, instance } in std::mem::take(&mut self.postponed) {
            self.deck = deck;
            self.instance = instance;
            match keyword.name.as_str() {
                "SURFACE" => self.read_surface(&keyword)?,
                "IMPERFECTION" => self.read_imperfection()?,
                _ => self.check_section(&keyword, dim)?,
            }
        }
        Ok(())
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
