//! VTU, the XML format for unstructured grids.

use std::ops::Range;

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::arrays::{Attachment, Role, add_set, note_unread};
use super::cells::Piece;
use super::edge_order::{OLD_ORDER_MARK, VtkEdgeOrder};
use super::encoded::{EncodedBytes, Encoding};
use super::scalar::NumberType;
use crate::error::{Error, Result, invalid, quoted, require};
use crate::formats::budget::ReadBudget;
use crate::formats::draft::Draft;
use crate::formats::notes::Notes;
use crate::formats::scanner::{Scanner, parse, text, words};

/// Room for the longest name of a group, with its prefix.
const MAX_ATTRIBUTE_LENGTH: usize = 280;

pub(in crate::formats) fn read(bytes: &[u8], draft: &mut Draft) -> Result<()> {
    let mut document = Document::default();
    document.scan(bytes, &mut draft.budget)?;
    document.unread.take().into_iter().for_each(|array| draft.unread.add(array));
    let values = |array: &DataArray, budget: &mut ReadBudget| {
        let in_array = |error: Error| error.in_field(&format!("array {}", quoted(&array.name)));
        let values = document.values(bytes, array, budget);
        values.map_err(|error| at(bytes, array.content.start, in_array(error)))
    };
    let mut sets = Vec::new();
    for arrays in &document.pieces {
        let mut piece = Piece { edge_order: document.edge_order, ..Piece::default() };
        for array in arrays {
            match array.role {
                Role::Set(prefix) => sets.push((prefix, array)),
                role => {
                    piece.keep(role, array.name.trim_ascii(), values(array, &mut draft.budget)?)
                }
            }
        }
        piece.add_to(draft)?;
    }
    let dim = draft.dim();
    for (prefix, array) in sets {
        let numbers = values(array, &mut draft.budget)?;
        add_set(draft, dim, prefix, array.name.trim_ascii_start(), numbers)?;
    }
    Ok(())
}

/// Adds the line of a place in the file to a complaint.
fn at(bytes: &[u8], place: usize, error: Error) -> Error {
    let mut scanner = Scanner::new(bytes);
    scanner.jump(place);
    scanner.locate(error)
}

/// The arrays that matter to the mesh, found before any is decoded, since their data may come last.
#[derive(Default)]
struct Document {
    edge_order: VtkEdgeOrder,
    encoding: Encoding,
    /// The arrays of the whole grid count as a piece without cells.
    pieces: Vec<Vec<DataArray>>,
    /// Where the appended data starts, and whether it is base64.
    appended: Option<(usize, bool)>,
    unread: Notes,
}

struct DataArray {
    role: Role,
    name: String,
    scalar: NumberType,
    format: ArrayFormat,
    components: usize,
    content: Range<usize>,
}

enum ArrayFormat {
    Ascii,
    Base64,
    Appended { offset: usize },
}

impl Document {
    fn scan(&mut self, bytes: &[u8], budget: &mut ReadBudget) -> Result<()> {
        let mut reader = quick_xml::Reader::from_reader(bytes);
        let (mut path, mut is_in_array) = (Vec::<String>::new(), false);
        while self.appended.is_none() {
            let start = reader.buffer_position() as usize;
            let event = reader.read_event().map_err(|error| {
                let text: String = error.to_string().chars().take(200).collect();
                at(bytes, start, invalid!("bad XML: {text}"))
            })?;
            let end = reader.buffer_position() as usize;
            match event {
                Event::Start(ref tag) | Event::Empty(ref tag) => {
                    let name = text(tag.name().as_ref().as_ref());
                    budget.take(1, 1024, "XML tags")?;
                    let parent = path.last().map_or("", String::as_str);
                    let is_wanted = self.open(&name, parent, tag, bytes, end);
                    let is_wanted = is_wanted.map_err(|error| at(bytes, start, error))?;
                    if matches!(event, Event::Start(_)) {
                        is_in_array |= is_wanted;
                        path.push(name);
                    }
                }
                Event::End(_) => is_in_array &= path.pop().is_none_or(|name| !is_array(&name)),
                Event::Text(_) if is_in_array && path.last().is_some_and(|name| is_array(name)) => {
                    let array = self.pieces.last_mut().and_then(|arrays| arrays.last_mut());
                    if let Some(array) =
                        array.filter(|_| !bytes[start..end].trim_ascii().is_empty())
                    {
                        array.content = start..end;
                    }
                }
                Event::Eof if path.is_empty() => break,
                Event::Eof => {
                    return Err(at(bytes, end, invalid!("the file ends before </VTKFile>")));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Takes note of a tag that ends at `end`, and tells whether it starts an array that matters.
    fn open(
        &mut self,
        name: &str,
        parent: &str,
        tag: &BytesStart,
        bytes: &[u8],
        end: usize,
    ) -> Result<bool> {
        let untrimmed = |key: &str| {
            let mut all = tag.attributes();
            let found = all
                .with_checks(false)
                .map_while(|found| found.ok())
                .find(|found| found.key.as_ref() == key);
            let value = found.map(|found| found.value).unwrap_or_default();
            let value = unescape(&value).unwrap_or(value.as_ref().into());
            value.chars().take(MAX_ATTRIBUTE_LENGTH).collect::<String>()
        };
        let attribute = |key: &str| untrimmed(key).trim_ascii().to_owned();
        match name {
            "VTKFile" => {
                let (kind, compressor) = (attribute("type"), attribute("compressor"));
                require!(
                    kind == "UnstructuredGrid",
                    "the data set is {}; save it as one UnstructuredGrid (.vtu)",
                    quoted(&kind)
                );
                require!(
                    ["", "vtkZLibDataCompressor"].contains(&compressor.as_str()),
                    "the compressor {} is not supported; save the file with zlib or with none",
                    quoted(&compressor)
                );
                if attribute("version").parse().is_ok_and(|version: f64| version >= 2.1) {
                    self.edge_order = VtkEdgeOrder::New;
                } else if attribute(OLD_ORDER_MARK) == "1" {
                    self.edge_order = VtkEdgeOrder::Old;
                }
                self.encoding = Encoding {
                    is_big_endian: attribute("byte_order") == "BigEndian",
                    has_wide_headers: attribute("header_type") == "UInt64",
                    is_compressed: !compressor.is_empty(),
                };
            }
            _ if parent.is_empty() => return Err(invalid!("the XML is not a VTK file")),
            "Piece" => self.pieces.push(Vec::new()),
            "FieldData" if parent != "Piece" => self.pieces.push(Vec::new()),
            "AppendedData" => {
                let data = bytes[end..].trim_ascii_start();
                require!(data.starts_with(b"_"), "the appended data does not start with _");
                self.appended =
                    Some((bytes.len() - data.len() + 1, attribute("encoding") != "raw"));
            }
            _ if is_array(name) => {
                let name = untrimmed("Name");
                let role = self.role(parent, name.trim_ascii(), attribute);
                if let (Some(role), Some(arrays)) = (role, self.pieces.last_mut()) {
                    arrays.push(DataArray::new(role, name, attribute, end)?);
                    return Ok(true);
                }
            }
            _ => {}
        }
        Ok(false)
    }

    /// An array that has none is noted as unread.
    fn role(
        &mut self,
        parent: &str,
        name: &str,
        attribute: impl Fn(&str) -> String,
    ) -> Option<Role> {
        let place = match (parent, name) {
            ("Points", _) => return Some(Role::Points),
            ("Cells", "connectivity") => return Some(Role::Connectivity),
            ("Cells", "offsets") => return Some(Role::Ends),
            ("Cells", "types") => return Some(Role::Types),
            ("CellData", _) => Attachment::Cell,
            ("FieldData", _) => Attachment::Field,
            ("PointData", _) => Attachment::Point,
            _ => return None,
        };
        let role = Role::of(place, name, &attribute("type"), components(&attribute));
        if role.is_none() {
            note_unread(place, name, &mut self.unread);
        }
        role
    }

    fn values(&self, bytes: &[u8], array: &DataArray, budget: &mut ReadBudget) -> Result<Vec<f64>> {
        let content = &bytes[array.content.clone()];
        let source = match array.format {
            ArrayFormat::Ascii => None,
            ArrayFormat::Base64 => Some(EncodedBytes::new(content, true)),
            ArrayFormat::Appended { offset } => {
                let (start, is_base64) =
                    self.appended.ok_or_else(|| invalid!("the file has no appended data"))?;
                Some(EncodedBytes::new(bytes[start..].get(offset..).unwrap_or_default(), is_base64))
            }
        };
        let values = if let Some(source) = source {
            let data = self.encoding.read(source, budget)?;
            budget.take(data.len() / array.scalar.width(), size_of::<f64>(), "arrays")?;
            array.scalar.decode(&data, self.encoding.is_big_endian)
        } else {
            let count = words(content).count();
            budget.grow::<f64>(count, "arrays")?;
            match Scanner::new(content).plain_numbers(count) {
                Some(numbers) => numbers,
                None => {
                    words(content).map(|word| parse(word, "a number")).collect::<Result<_>>()?
                }
            }
        };
        if array.role != Role::Points || array.components != 2 {
            return Ok(values);
        }
        budget.grow::<[f64; 2]>(values.len(), "arrays")?;
        Ok(values.chunks(2).flat_map(|point| point.iter().chain(&[0.0])).copied().collect())
    }
}

fn is_array(tag: &str) -> bool {
    matches!(tag, "DataArray" | "Array")
}

fn components(attribute: impl Fn(&str) -> String) -> usize {
    attribute("NumberOfComponents").parse().unwrap_or(1)
}

impl DataArray {
    fn new(
        role: Role,
        name: String,
        attribute: impl Fn(&str) -> String,
        start: usize,
    ) -> Result<Self> {
        let format = match attribute("format").as_str() {
            "ascii" | "" => ArrayFormat::Ascii,
            "binary" => ArrayFormat::Base64,
            "appended" => ArrayFormat::Appended {
                offset: parse(attribute("offset").as_bytes(), "an offset")?,
            },
            other => {
                return Err(invalid!(
                    "the format {} is not ascii, binary or appended",
                    quoted(other)
                ));
            }
        };
        let components = components(&attribute);
        Ok(Self {
            role,
            name,
            scalar: NumberType::named(&attribute("type"))?,
            format,
            components,
            content: start..start,
        })
    }
}
