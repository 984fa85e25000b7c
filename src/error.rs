//! The one error type of the server side. `service` maps it to gRPC status codes.

/// What went wrong, classed by what the caller can do about it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Bad input. The text names the field, the value and what is allowed.
    #[error("{0}")]
    Invalid(String),
    /// An unknown, closed or expired session or object.
    #[error("{0}")]
    NotFound(String),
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

impl Error {
    /// Puts the name of the request field in front of a complaint about its contents.
    pub fn in_field(self, field: &str) -> Self {
        match self {
            Self::Invalid(text) => Self::Invalid(format!("{field}: {text}")),
            Self::NotFound(text) => Self::NotFound(format!("{field}: {text}")),
            other => other,
        }
    }
}

/// Builds an [`Error::Invalid`] from a format string.
macro_rules! invalid {
    ($($text:tt)*) => { $crate::error::Error::Invalid(format!($($text)*)) };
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

/// Refuses a count outside its range.
pub(crate) fn require_in(
    field: &str,
    value: usize,
    allowed: std::ops::RangeInclusive<usize>,
) -> Result<()> {
    let (least, most) = (allowed.start(), allowed.end());
    require!(allowed.contains(&value), "{field} is {value}; allowed are {least} to {most}");
    Ok(())
}

/// Refuses an array of the wrong length; `shape` says where the right one comes from.
pub(crate) fn require_length(
    field: &str,
    given: usize,
    expected: usize,
    shape: &str,
) -> Result<()> {
    require!(given == expected, "{field} has {given} entries; expected {expected} ({shape})");
    Ok(())
}

/// Refuses NaN and infinities.
pub(crate) fn require_finite(field: &str, values: &[f64]) -> Result<()> {
    match values.iter().position(|value| !value.is_finite()) {
        Some(index) => Err(invalid!("{field}[{index}] is {}; it must be finite", values[index])),
        None => Ok(()),
    }
}
