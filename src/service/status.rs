//! The one mapping between errors and gRPC status codes.

use std::collections::HashMap;
use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::error::Error;

const RETRY_DELAY: Duration = Duration::from_secs(1);
/// A status travels in headers, which clients cap at 8 KiB, and escapes may triple its size.
const MAX_MESSAGE_BYTES: usize = 1500;

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let mut message = error.to_string();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let code = match error {
            Error::Invalid(_) => Code::InvalidArgument,
            Error::NotFound(_) => Code::NotFound,
            Error::Unauthenticated(_) => Code::Unauthenticated,
            Error::TooLarge(_) => Code::ResourceExhausted,
            Error::Unavailable(_) => Code::Unavailable,
            Error::Cancelled(_) => Code::Cancelled,
            Error::TimedOut(_) => Code::DeadlineExceeded,
            Error::Internal(_) => Code::Internal,
            Error::Busy(_) => {
                let details = ErrorDetails::with_retry_info(Some(RETRY_DELAY));
                return Self::with_error_details(Code::ResourceExhausted, message, details);
            }
            Error::OtherReplica { replica } => {
                let facts = HashMap::from([("replica".to_owned(), replica)]);
                let details = ErrorDetails::with_error_info("OTHER_REPLICA", "sumfac", facts);
                return Self::with_error_details(Code::FailedPrecondition, message, details);
            }
        };
        Self::new(code, message)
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
