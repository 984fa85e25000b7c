//! A mesh file on the client's disk. The server opens no files, so those that an Abaqus deck
//! includes are put in their places here.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tonic::Status;
use tonic_types::StatusExt;

use super::proto::{CreateMeshRequest, MeshInfo};
use super::{Result, Session};
use crate::formats::{is_deck, without_mark};

const MAX_DEPTH: usize = 32;
const MAX_INCLUSIONS: usize = 10_000;
/// Keywords whose data lines are in the file that `INPUT` names, if it is given.
const MESH_DATA: [&str; 6] = ["NODE", "ELEMENT", "NSET", "ELSET", "SURFACE", "IMPERFECTION"];

/// A mesh file of any format, with the files that it includes.
///
/// In an Abaqus deck, `*INCLUDE` and the `INPUT` of `*NODE`, `*ELEMENT`, `*NSET`, `*ELSET`,
/// `*SURFACE` and `*IMPERFECTION` name other files. A relative name is looked for beside the deck
/// and beside the file that has it.
///
/// ```no_run
/// # async fn example(session: sumfac::client::Session) -> sumfac::client::Result<()> {
/// let file = sumfac::client::MeshFile::read("bracket.inp")?;
/// let mesh = file.create_mesh(&session, Default::default()).await?;
/// # Ok(())
/// # }
/// ```
pub struct MeshFile {
    bytes: Bytes,
    paths: Vec<PathBuf>,
    runs: Vec<LineSpan>,
}

/// Lines that follow each other in one file.
struct LineSpan {
    /// Where it starts in the joined text, in bytes.
    offset: usize,
    /// An index into the paths.
    file: usize,
    first_line: usize,
}

impl MeshFile {
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = read(path).map_err(Status::invalid_argument)?;
        let paths = vec![path.to_owned()];
        if !is_deck(&bytes) {
            return Ok(Self { bytes: bytes.into(), paths, runs: Vec::new() });
        }
        let open = Vec::from_iter(path.canonicalize());
        let mut deck = JoinedDeck { text: Vec::new(), paths, runs: Vec::new(), open };
        deck.append(0, &bytes).map_err(Status::invalid_argument)?;
        Ok(Self { bytes: deck.text.into(), paths: deck.paths, runs: deck.runs })
    }

    /// The file that was asked for.
    pub fn path(&self) -> &Path {
        &self.paths[0]
    }

    pub fn included(&self) -> &[PathBuf] {
        &self.paths[1..]
    }

    /// Sends the file as the source of `request`. An error names the file, and the line there.
    pub async fn create_mesh(
        &self,
        session: &Session,
        request: CreateMeshRequest,
    ) -> Result<MeshInfo> {
        let request = CreateMeshRequest { source: Some(self.bytes.clone().into()), ..request };
        session.create_mesh(request).await.map_err(|status| {
            let message = self
                .at_own_line(&status)
                .unwrap_or_else(|| format!("{}: {}", self.path().display(), status.message()));
            let details = Bytes::copy_from_slice(status.details());
            Status::with_details(status.code(), message, details)
        })
    }

    /// Moves a complaint about a line of the joined text to the file that the line came from.
    fn at_own_line(&self, status: &Status) -> Option<String> {
        let line = status.get_details_error_info()?.metadata.remove("line")?;
        let complaint = status.get_details_bad_request()?.field_violations.pop()?.description;
        let ends = memchr::memchr_iter(b'\n', &self.bytes);
        let mut starts = std::iter::once(0).chain(ends.map(|end| end + 1));
        let offset = starts.nth(line.parse::<usize>().ok()?.checked_sub(1)?)?;
        let run = self.runs.iter().rfind(|run| run.offset <= offset)?;
        let line = run.first_line + count_lines(&self.bytes[run.offset..offset]);
        Some(format!("{}: line {line}: {complaint}", self.paths[run.file].display()))
    }
}

type Reading<T> = std::result::Result<T, String>;

fn read(path: &Path) -> Reading<Vec<u8>> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn count_lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

/// A deck while its files are joined.
struct JoinedDeck {
    text: Vec<u8>,
    paths: Vec<PathBuf>,
    runs: Vec<LineSpan>,
    /// The canonical paths of the files that are being read.
    open: Vec<PathBuf>,
}

impl JoinedDeck {
    fn append(&mut self, file: usize, bytes: &[u8]) -> Reading<()> {
        let mut rest = without_mark(bytes);
        let mut line = 1;
        self.runs.push(LineSpan { offset: self.text.len(), file, first_line: line });
        while !rest.is_empty() {
            let (statement, after) = rest.split_at(statement_length(rest));
            let next_line = line + count_lines(statement);
            if let Some(Reference { keyword, name }) = Reference::parse(statement) {
                let (path, contents) = self.find(file, name).map_err(|complaint| {
                    format!("{}: line {line}: {complaint}", self.paths[file].display())
                })?;
                self.text.extend(keyword);
                self.paths.push(path);
                self.append(self.paths.len() - 1, &contents)?;
                self.open.pop();
                if self.text.last().is_some_and(|&last| last != b'\n') {
                    self.text.push(b'\n');
                }
                self.runs.push(LineSpan { offset: self.text.len(), file, first_line: next_line });
            } else {
                self.text.extend_from_slice(statement);
            }
            rest = after;
            line = next_line;
        }
        Ok(())
    }

    /// Reads the file that `name` means in another, and counts it as open.
    fn find(&mut self, from: usize, name: &[u8]) -> Reading<(PathBuf, Vec<u8>)> {
        if name.is_empty() {
            return Err("INPUT must name a file".into());
        } else if self.open.len() > MAX_DEPTH {
            return Err(format!("files include each other more than {MAX_DEPTH} deep"));
        } else if self.paths.len() > MAX_INCLUSIONS {
            return Err(format!("files are included more than {MAX_INCLUSIONS} times"));
        }
        let name: Vec<_> = name.iter().map(|&c| if c == b'\\' { b'/' } else { c }).collect();
        let beside = |file: usize| {
            self.paths[file].parent().unwrap_or(Path::new("")).join(OsStr::from_bytes(&name))
        };
        let mut found: Vec<_> = [beside(0), beside(from)]
            .into_iter()
            .filter(|path| path.is_file())
            .filter_map(|path| Some((path.canonicalize().ok()?, path)))
            .collect();
        found.dedup_by(|a, b| a.0 == b.0);
        let Some((canonical, path)) = found.pop() else {
            return Err(format!("there is no file {}", beside(from).display()));
        };
        if let Some((_, other)) = found.pop() {
            return Err(format!("INPUT may mean {} or {}", other.display(), path.display()));
        } else if self.open.contains(&canonical) {
            return Err(format!("{} includes itself, in a cycle", path.display()));
        }
        self.open.push(canonical);
        read(&path).map(|contents| (path, contents))
    }
}

fn first_line(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1)]
}

/// What follows the star, if the line is a keyword's.
fn keyword_text(line: &[u8]) -> Option<&[u8]> {
    line.trim_ascii().strip_prefix(b"*").filter(|text| !text.starts_with(b"*"))
}

/// Of the first line, with those that continue it if it is a keyword's.
fn statement_length(text: &[u8]) -> usize {
    let mut length = first_line(text).len();
    while keyword_text(&text[..length]).is_some_and(|so_far| so_far.ends_with(b",")) {
        let next = first_line(&text[length..]);
        if !next.contains(&b'=') || next.trim_ascii_start().starts_with(b"*") {
            break;
        }
        length += next.len();
    }
    length
}

/// Abaqus ignores the case of keywords and parameters, and the spaces in them.
fn is_word(text: &[u8], word: &str) -> bool {
    let letters = text.iter().filter(|c| !c.is_ascii_whitespace());
    letters.map(u8::to_ascii_uppercase).eq(word.bytes())
}

/// A keyword that names a file.
struct Reference<'a> {
    /// The line that goes before the file's own, if any.
    keyword: Vec<u8>,
    name: &'a [u8],
}

impl<'a> Reference<'a> {
    fn parse(statement: &'a [u8]) -> Option<Self> {
        let mut is_quoted = false;
        let separates = |&c: &u8| {
            is_quoted ^= c == b'"';
            c == b',' && !is_quoted
        };
        let fields = keyword_text(statement)?.split(separates).map(<[u8]>::trim_ascii);
        let input = |field| value_of("INPUT", field);
        let (inputs, others): (Vec<_>, Vec<_>) =
            fields.filter(|field| !field.is_empty()).partition(|&field| input(field).is_some());
        let name = inputs.first().and_then(|&field| input(field));
        let keyword = others.first()?;
        let without_comma = value_of("INCLUDEINPUT", keyword);
        if is_word(keyword, "INCLUDE") || without_comma.is_some() {
            let name = without_comma.or(name);
            return Some(Self { keyword: Vec::new(), name: name.unwrap_or_default() });
        }
        let name = name.filter(|_| MESH_DATA.iter().any(|word| is_word(keyword, word)))?;
        Some(Self { keyword: [b"*", &others.join(&b", "[..])[..], b"\n"].concat(), name })
    }
}

/// The value of a parameter, if it is this one.
fn value_of<'a>(parameter: &str, field: &'a [u8]) -> Option<&'a [u8]> {
    let (key, value) = field.split_at(memchr::memchr(b'=', field)?);
    let value = value[1..].trim_ascii();
    let unquoted = value.strip_prefix(b"\"").and_then(|value| value.strip_suffix(b"\""));
    is_word(key, parameter).then_some(unquoted.unwrap_or(value))
}
