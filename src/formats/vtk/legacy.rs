//! VTK's legacy format, as text or binary, up to version 5.1.

use super::arrays::{Attachment, Role, add_set, note_unread};
use super::cells::Piece;
use super::scalar::NumberType;
use crate::error::{Result, quoted};
use crate::formats::draft::Draft;
use crate::formats::scanner::{Scanner, text};

pub(in crate::formats) fn read(bytes: &[u8], draft: &mut Draft) -> Result<()> {
    let mut scanner = Scanner::new(bytes);
    scanner.has_more();
    let (_version, _title) = (scanner.line(), scanner.line());
    let is_binary = scanner.accept("BINARY");
    if !is_binary {
        scanner.expect("ASCII")?;
    }
    scanner.expect("DATASET")?;
    if !scanner.accept("UNSTRUCTURED_GRID") {
        let found = quoted(&text(scanner.word()));
        return Err(
            scanner.error(format!("the data set is {found}; save it as an UNSTRUCTURED_GRID"))
        );
    }
    scanner.is_binary = is_binary;
    let mut reader = VtkReader {
        scanner,
        draft,
        piece: Piece::default(),
        sets: Vec::new(),
        components: 0,
        n_tuples: 0,
        place: Attachment::Field,
    };
    while reader.scanner.has_more() {
        reader.section()?;
    }
    let VtkReader { piece, sets, .. } = reader;
    piece.add_to(draft)?;
    let dim = draft.dim();
    sets.into_iter().try_for_each(|set| add_set(draft, dim, set.prefix, &set.array, set.numbers))
}

/// A field array that names groups.
struct GroupArray {
    prefix: usize,
    array: String,
    numbers: Vec<f64>,
}

/// In a name, `%20` stands for a space, and so on.
fn unescaped(mut name: &[u8]) -> String {
    let mut bytes = Vec::new();
    while let Some(&first) = name.split_off_first() {
        let digits = name.get(..2).filter(|_| first == b'%');
        let code = digits.and_then(|two| u8::from_str_radix(str::from_utf8(two).ok()?, 16).ok());
        bytes.push(code.unwrap_or(first));
        name = &name[if code.is_some() { 2 } else { 0 }..];
    }
    text(&bytes)
}

struct VtkReader<'a, 'r> {
    scanner: Scanner<'a>,
    draft: &'a mut Draft<'r>,
    piece: Piece,
    sets: Vec<GroupArray>,
    /// Those of the last array.
    components: usize,
    /// The number of points or cells that the coming attributes are for.
    n_tuples: usize,
    place: Attachment,
}

impl VtkReader<'_, '_> {
    fn section(&mut self) -> Result<()> {
        let keyword = self.scanner.word();
        match text(keyword).to_ascii_uppercase().as_str() {
            "POINTS" => {
                let (count, scalar) = (self.count()?, self.word());
                self.array(Role::Points, [count, 3], &scalar)
            }
            "CELLS" => self.cells(),
            "CELL_TYPES" => {
                let count = self.count()?;
                self.array(Role::Types, [count, 1], "int")
            }
            "CELL_DATA" => self.start_attributes(Attachment::Cell),
            "POINT_DATA" => self.start_attributes(Attachment::Point),
            "SCALARS" => self.scalars(),
            "VECTORS" | "NORMALS" => self.attribute(3),
            "TENSORS" => self.attribute(9),
            "TENSORS6" => self.attribute(6),
            "GLOBAL_IDS" | "PEDIGREE_IDS" | "EDGE_FLAGS" => self.attribute(1),
            "TEXTURE_COORDINATES" => {
                let (name, components, scalar) = (self.word(), self.count()?, self.word());
                self.named_array(&name, [self.n_tuples, components], &scalar)
            }
            "COLOR_SCALARS" => self.colours(self.n_tuples),
            "LOOKUP_TABLE" => self.colours(4),
            "FIELD" => self.field(),
            "METADATA" => {
                self.skip_metadata();
                Ok(())
            }
            _ => Err(self.scanner.unexpected("a keyword such as POINTS or CELLS", keyword)),
        }
    }

    fn word(&mut self) -> String {
        unescaped(self.scanner.word())
    }

    fn count(&mut self) -> Result<usize> {
        self.scanner.number("a count")
    }

    fn cells(&mut self) -> Result<()> {
        let (count, size) = (self.count()?, self.count()?);
        if self.scanner.accept("OFFSETS") {
            let scalar = self.word();
            self.array(Role::Ends, [count, 1], &scalar)?;
            self.piece.arrays.entry(Role::Ends).or_default().drain(..count.min(1));
            if self.scanner.accept("METADATA") {
                self.skip_metadata();
            }
            self.scanner.expect("CONNECTIVITY")?;
            let scalar = self.word();
            return self.array(Role::Connectivity, [size, 1], &scalar);
        }
        // Before version 5, each cell's points follow their count.
        self.draft.budget.grow::<f64>(size, "cells")?;
        self.array(Role::Connectivity, [size, 1], "int")?;
        let listed = self.piece.arrays.remove(&Role::Connectivity).unwrap_or_default();
        let (mut rest, mut points, mut ends) = (&listed[..], Vec::new(), Vec::new());
        for cell in 0..count {
            let own = rest.split_off_first().and_then(|&length| rest.split_off(..length as usize));
            points.extend(own.ok_or_else(|| {
                self.scanner.error(format!("the list of cells ends within cell {cell}"))
            })?);
            ends.push(points.len() as f64);
        }
        self.piece.arrays.extend([(Role::Connectivity, points), (Role::Ends, ends)]);
        Ok(())
    }

    fn start_attributes(&mut self, place: Attachment) -> Result<()> {
        self.n_tuples = self.count()?;
        self.place = place;
        Ok(())
    }

    fn scalars(&mut self) -> Result<()> {
        let (name, scalar) = (self.word(), self.word());
        let next = self.scanner.rest().iter().find(|byte| !b" \t".contains(byte));
        let components = if next.is_some_and(u8::is_ascii_digit) { self.count()? } else { 1 };
        if self.scanner.accept("LOOKUP_TABLE") {
            self.word();
        }
        self.named_array(&name, [self.n_tuples, components], &scalar)
    }

    fn attribute(&mut self, components: usize) -> Result<()> {
        let (name, scalar) = (self.word(), self.word());
        self.named_array(&name, [self.n_tuples, components], &scalar)
    }

    fn colours(&mut self, factor: usize) -> Result<()> {
        let (name, count) = (self.word(), self.count()?);
        note_unread(self.place, &name, &mut self.draft.unread);
        self.values(false, [count, factor], "unsigned_char").map(drop)
    }

    fn field(&mut self) -> Result<()> {
        self.word();
        for _ in 0..self.count()? {
            if self.scanner.accept("METADATA") {
                self.skip_metadata();
            }
            let name = self.word();
            if name != "NULL_ARRAY" {
                let (components, tuples, scalar) = (self.count()?, self.count()?, self.word());
                self.named_array(&name, [tuples, components], &scalar)?;
            }
        }
        Ok(())
    }

    /// It ends at an empty line, but for those of components that have no name.
    fn skip_metadata(&mut self) {
        self.scanner.line();
        let mut n_names = 0;
        while !self.scanner.rest().is_empty() {
            match self.scanner.line() {
                _ if n_names > 0 => n_names -= 1,
                b"COMPONENT_NAMES" => n_names = self.components,
                b"" => break,
                _ => {}
            }
        }
    }

    fn array(&mut self, role: Role, shape: [usize; 2], scalar: &str) -> Result<()> {
        let values = self.values(true, shape, scalar)?;
        self.piece.arrays.insert(role, values);
        Ok(())
    }

    fn named_array(&mut self, name: &str, shape: [usize; 2], scalar: &str) -> Result<()> {
        let role = Role::of(self.place, name, scalar, shape[1]);
        self.draft.budget.take(1, 1024, "arrays")?;
        let values = self.values(role.is_some(), shape, scalar)?;
        match role {
            Some(Role::Set(prefix)) => {
                self.sets.push(GroupArray { prefix, array: name.to_owned(), numbers: values })
            }
            Some(role) => self.piece.keep(role, name, values),
            None => note_unread(self.place, name, &mut self.draft.unread),
        }
        Ok(())
    }

    /// Values that are not wanted, or are no numbers, are skipped.
    fn values(&mut self, are_wanted: bool, shape: [usize; 2], scalar: &str) -> Result<Vec<f64>> {
        const WHAT: &str = "the rest of an array";
        let count = shape[0].saturating_mul(shape[1]);
        self.components = shape[1];
        let is_text = scalar.ends_with("string");
        if self.scanner.is_binary || is_text {
            self.scanner.line();
        }
        if is_text {
            return (0..count).try_for_each(|_| self.skip_string()).map(|()| Vec::new());
        }
        if self.scanner.is_binary && scalar == "bit" {
            return self.scanner.take(count.div_ceil(8), WHAT).map(|_| Vec::new());
        }
        self.draft.budget.grow::<f64>(if are_wanted { count } else { 0 }, "arrays")?;
        let mut values = Vec::new();
        if self.scanner.is_binary {
            let scalar = NumberType::named(scalar).map_err(|error| self.scanner.locate(error))?;
            let bytes = self.scanner.take(count.saturating_mul(scalar.width()), WHAT)?;
            if are_wanted {
                values = scalar.decode(bytes, true);
            }
        } else if are_wanted {
            values = self.scanner.numbers(count, "a number")?;
        } else if (0..count).any(|_| self.scanner.word().is_empty()) {
            return Err(self.scanner.unexpected("a number", b""));
        }
        Ok(values)
    }

    fn skip_string(&mut self) -> Result<()> {
        let Some(first) = self.scanner.rest().first() else {
            return self.scanner.take(1, "a string").map(drop);
        };
        if !self.scanner.is_binary {
            self.scanner.line();
            return Ok(());
        }
        // The top two bits of the length give its own width.
        let width = 8 >> (first >> 6);
        let length = crate::formats::unsigned(self.scanner.take(width, "a string")?, true);
        self.scanner.take((length & u64::MAX >> (66 - 8 * width)) as usize, "a string").map(drop)
    }
}
