//! The one mapping between errors and gRPC status codes.

use std::collections::HashMap;
use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::error::{Error, Fault, Reason};

const DOMAIN: &str = "sumfac";
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// A status travels in headers, which clients cap at 8 KiB. Its message stands there twice: with
/// escapes, and in base64 beside the details.
const MAX_MESSAGE_BYTES: usize = 1500;
const MAX_ESCAPED_BYTES: usize = 3000;
const MAX_DESCRIPTION_BYTES: usize = 600;
const MAX_FACT_BYTES: usize = 120;

fn cut(text: &str, most: usize) -> String {
    text[..text.floor_char_boundary(most)].to_owned()
}

fn message(error: &Error) -> String {
    let text = cut(&error.to_string(), MAX_MESSAGE_BYTES);
    let mut escaped = 0;
    let fits = |byte: &u8| {
        escaped += if byte.is_ascii_alphanumeric() { 1 } else { 3 };
        escaped <= MAX_ESCAPED_BYTES
    };
    cut(&text, text.bytes().take_while(fits).count())
}

fn reason_name(reason: Reason) -> &'static str {
    match reason {
        Reason::Other => "BAD_INPUT",
        Reason::OutOfRange => "OUT_OF_RANGE",
        Reason::WrongLength => "WRONG_LENGTH",
        Reason::NotFinite => "NOT_FINITE",
        Reason::BadExpression => "BAD_EXPRESSION",
        Reason::BadFile => "BAD_FILE",
        Reason::NotPositive => "NOT_POSITIVE",
        Reason::Unbalanced => "UNBALANCED",
    }
}

/// Such as `boundary[2].value`. A part that is a phrase names no field.
fn field_path(fault: &Fault) -> String {
    let is_field = |part: &&String| part.split('[').next().is_some_and(|name| !name.contains(' '));
    let fields: Vec<_> = fault.path().iter().filter(is_field).map(String::as_str).collect();
    cut(&fields.join("."), 2 * MAX_FACT_BYTES)
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason) = match &error {
            Error::Invalid(fault) => (Code::InvalidArgument, reason_name(fault.reason())),
            Error::NotFound(_) => (Code::NotFound, "NOT_FOUND"),
            Error::OtherReplica { .. } => (Code::FailedPrecondition, "OTHER_REPLICA"),
            Error::Unauthenticated(_) => (Code::Unauthenticated, "UNAUTHENTICATED"),
            Error::Busy(_) => (Code::ResourceExhausted, "BUSY"),
            Error::TooLarge(_) => (Code::ResourceExhausted, "TOO_LARGE"),
            Error::Unavailable(_) => (Code::Unavailable, "UNAVAILABLE"),
            Error::Cancelled(_) => (Code::Cancelled, "CANCELLED"),
            Error::TimedOut(_) => (Code::DeadlineExceeded, "TIMED_OUT"),
            Error::Internal(_) => (Code::Internal, "INTERNAL"),
        };
        let fact = |(name, value): (&str, String)| (name.to_owned(), cut(&value, MAX_FACT_BYTES));
        let mut facts: HashMap<_, _> =
            error.fault().into_iter().flat_map(Fault::facts).map(fact).collect();
        let mut details = ErrorDetails::new();
        match &error {
            Error::Invalid(fault) => {
                let description = cut(&fault.description(), MAX_DESCRIPTION_BYTES);
                details.add_bad_request_violation(field_path(fault), description);
            }
            Error::Busy(_) => {
                details.set_retry_info(Some(RETRY_DELAY));
            }
            Error::OtherReplica { replica } => {
                facts.insert("replica".into(), replica.clone());
            }
            _ => (),
        }
        details.set_error_info(reason, DOMAIN, facts);
        Self::with_error_details(code, message(&error), details)
    }
}

/// A status that [`broken_stream`] turns back into its error.
pub fn refused_message(error: Error) -> Status {
    let mut status = Status::from(error.clone());
    status.set_source(std::sync::Arc::new(error));
    status
}

/// What it means when the next message of a client's stream cannot be read.
pub fn broken_stream(status: &Status) -> Error {
    if let Some(refusal) =
        std::error::Error::source(status).and_then(|cause| cause.downcast_ref::<Error>())
    {
        return refusal.clone();
    }
    match status.code() {
        Code::OutOfRange => {
            Error::TooLarge(format!("{}; send large arrays in chunks", status.message()))
        }
        Code::Internal if status.message().contains("decode") => {
            Error::Invalid(status.message().into())
        }
        _ => Error::Cancelled(format!("the client's stream broke: {}", status.message())),
    }
}
