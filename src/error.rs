//! The one error type of the server side. It is data; `service` turns it into a gRPC status.

use std::borrow::Borrow;
use std::fmt::{self, Display};

/// What went wrong, classed by what the caller can do about it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Bad input.
    #[error("{0}")]
    Invalid(Fault),
    /// An unknown, closed or expired session or object.
    #[error("{0}")]
    NotFound(Fault),
    /// The session is another server's.
    #[error(
        "the session lives on replica {replica}: send the call there, or with the metadata sumfac-replica: {replica}"
    )]
    OtherReplica { replica: String },
    /// The caller did not prove who it is.
    #[error("{0}")]
    Unauthenticated(String),
    /// The request does not fit now, and may fit later.
    #[error("{0}")]
    Busy(String),
    /// The request will never fit.
    #[error("{0}")]
    TooLarge(String),
    /// There is no usable device, or the server is draining.
    #[error("{0}")]
    Unavailable(String),
    /// The caller left.
    #[error("{0}")]
    Cancelled(String),
    /// The call passed its deadline, or its peer stalled.
    #[error("{0}")]
    TimedOut(String),
    /// A fault of the server's own.
    #[error("{0}")]
    Internal(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of bad input that a program may want to tell apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reason {
    #[default]
    Other,
    OutOfRange,
    WrongLength,
    NotFinite,
    BadExpression,
    BadFile,
    NotPositive,
    Unbalanced,
}

/// What is wrong with a request, and where.
#[derive(Clone, Debug, Default)]
pub struct Fault(Box<FaultDetails>);

#[derive(Clone, Debug, Default)]
struct FaultDetails {
    reason: Reason,
    /// The request's fields, outermost first.
    path: Vec<String>,
    /// The last of them is the subject of the complaint, which then begins with its verb.
    is_about_field: bool,
    /// In a file.
    line: Option<usize>,
    complaint: String,
    /// Such as the `value` and what is `allowed`, or the `cell`, `entry` or `column`.
    facts: Vec<(&'static str, String)>,
}

impl Fault {
    pub fn reason(&self) -> Reason {
        self.0.reason
    }

    pub fn path(&self) -> &[String] {
        &self.0.path
    }

    /// The message, without the line.
    pub fn description(&self) -> String {
        let FaultDetails { path, is_about_field, complaint, .. } = &*self.0;
        let separator = match (path.is_empty(), is_about_field) {
            (true, _) => "",
            (false, true) => " ",
            (false, false) => ": ",
        };
        format!("{}{separator}{complaint}", path.join(": "))
    }

    pub fn facts(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.0.facts.iter().cloned().chain(self.0.line.map(|line| ("line", line.to_string())))
    }
}

impl From<String> for Fault {
    fn from(complaint: String) -> Self {
        Self(Box::new(FaultDetails { complaint, ..FaultDetails::default() }))
    }
}

impl From<&str> for Fault {
    fn from(complaint: &str) -> Self {
        complaint.to_owned().into()
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.line.iter().try_for_each(|line| write!(f, "line {line}: "))?;
        f.write_str(&self.description())
    }
}

impl Error {
    /// A complaint about a field's value, to follow the field's name: "is 0.7; allowed is ...".
    pub fn about(field: &str, complaint: String) -> Self {
        let path = vec![field.to_owned()];
        let details =
            FaultDetails { path, is_about_field: true, complaint, ..FaultDetails::default() };
        Self::Invalid(Fault(Box::new(details)))
    }

    pub fn out_of_range(field: &str, value: impl Display, allowed: impl Display) -> Self {
        Self::about(field, format!("is {value}; allowed is {allowed}"))
            .because(Reason::OutOfRange)
            .with_fact("value", value)
            .with_fact("allowed", allowed)
    }

    fn changed(mut self, change: impl FnOnce(&mut FaultDetails)) -> Self {
        if let Self::Invalid(fault) | Self::NotFound(fault) = &mut self {
            change(&mut fault.0);
        }
        self
    }

    pub fn because(self, reason: Reason) -> Self {
        self.changed(|parts| parts.reason = reason)
    }

    pub fn with_fact(self, name: &'static str, value: impl Display) -> Self {
        self.changed(|parts| parts.facts.push((name, value.to_string())))
    }

    pub fn at_line(self, line: usize) -> Self {
        self.changed(|parts| (parts.reason, parts.line) = (Reason::BadFile, Some(line)))
    }

    /// Puts the request's field in front of the path of a complaint about its contents.
    pub fn in_field(self, field: &str) -> Self {
        self.changed(|parts| parts.path.insert(0, field.to_owned()))
    }

    pub fn fault(&self) -> Option<&Fault> {
        let (Self::Invalid(fault) | Self::NotFound(fault)) = self else { return None };
        Some(fault)
    }

    pub fn reason(&self) -> Option<Reason> {
        self.fault().map(Fault::reason)
    }

    pub fn path(&self) -> &[String] {
        self.fault().map_or(&[], Fault::path)
    }

    /// For a caller whose own request calls the field otherwise.
    pub fn with_path(self, path: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.changed(|parts| parts.path = path.into_iter().map(Into::into).collect())
    }
}

/// Builds an [`Error::Invalid`] from a format string.
macro_rules! invalid {
    ($($text:tt)*) => { $crate::error::Error::Invalid(format!($($text)*).into()) };
}

/// Returns an [`Error::Invalid`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($text:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($text)*));
        }
    };
}

pub(crate) use {invalid, require};

/// The start of a client's text, quoted and escaped, to go into a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(32).collect::<String>())
}

/// Such as "a, b and c".
pub(crate) fn listed(items: &[impl Borrow<str>]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => {
            format!("{} and {}", most.join(", "), last.borrow())
        }
        _ => items.concat(),
    }
}

/// Refuses a count outside its range.
pub(crate) fn require_in(
    field: &str,
    value: usize,
    allowed: std::ops::RangeInclusive<usize>,
) -> Result<()> {
    if allowed.contains(&value) {
        return Ok(());
    }
    let allowed = format!("{} to {}", allowed.start(), allowed.end());
    Err(Error::about(field, format!("is {value}; allowed are {allowed}"))
        .because(Reason::OutOfRange)
        .with_fact("value", value)
        .with_fact("allowed", allowed))
}

/// Refuses an array of the wrong length; `shape` says where the right one comes from.
pub(crate) fn require_length(
    field: &str,
    given: usize,
    expected: usize,
    shape: &str,
) -> Result<()> {
    if given == expected {
        return Ok(());
    }
    Err(Error::about(field, format!("has {given} entries; expected {expected} ({shape})"))
        .because(Reason::WrongLength)
        .with_fact("value", given)
        .with_fact("allowed", expected))
}

/// Refuses NaN and infinities.
pub(crate) fn require_finite(field: &str, values: &[f64]) -> Result<()> {
    let Some(entry) = values.iter().position(|value| !value.is_finite()) else { return Ok(()) };
    let value = values[entry];
    Err(Error::about(&format!("{field}[{entry}]"), format!("is {value}; it must be finite"))
        .because(Reason::NotFinite)
        .with_fact("entry", entry)
        .with_fact("value", value))
}

#[cfg(test)]
mod tests {
    use super::listed;

    #[test]
    fn a_list_has_one_and() {
        let lists = [0, 1, 2, 3].map(|length| listed(&["a", "b", "c"][..length]));
        assert_eq!(lists, ["", "a", "a and b", "a, b and c"]);
    }
}
