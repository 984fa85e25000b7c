//! `UploadArray`

use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use futures_util::{Stream, StreamExt};
use tonic::Status;

use super::arrays::{self, element_type, encode};
use super::call::Call;
use super::proto::{UploadArrayRequest, UploadArrayResponse};
use super::status::broken_stream;
use super::transfer::Upload;
use crate::backend::{Buffer, ElementType};
use crate::error::{Error, Result, invalid, require, require_length};
use crate::session::{Object, Objects, Retry, Session, Visit, unblock};
use crate::space::Array;

/// Does not wait for the session's turn, since the chunks would meanwhile take up the connection's
/// window. Only where memory is short does it let the earlier work finish, which may free some.
async fn allocate(visit: &Visit, length: usize, element: ElementType) -> Result<Buffer> {
    let queue = visit.queue.with_own_tally();
    match unblock(move || queue.zeros(length, element)).await {
        Err(Error::Busy(_)) => {
            Ok(visit.run_light(move |session, _| session.queue.zeros(length, element)).await?.0)
        }
        outcome => outcome,
    }
}

/// Fills a new buffer, which takes the array's place only when all of it has come.
pub async fn upload_array(
    call: &Call,
    mut requests: impl Stream<Item = Result<UploadArrayRequest, Status>> + Unpin,
) -> Result<UploadArrayResponse> {
    let mut next = async || {
        let message = call.unless_stalled("the upload paused", requests.next()).await?;
        message.transpose().map_err(|status| broken_stream(&status))
    };
    let first = next().await?.ok_or_else(|| invalid!("the upload has no message"))?;
    let visit = call.visit(&first.session)?;
    let _stream = visit.admit_stream()?;
    let (length, asked) = (first.length as usize, element_type("type", first.r#type)?);
    require!(length > 0, "length is 0; declare the number of entries in the first message");
    let (id, request_id) = (first.array.clone(), first.request_id.clone());

    let mut element = asked.unwrap_or(ElementType::F64);
    if !id.is_empty() {
        let array = visit.catalogue.array(&id)?;
        element = array.element();
        require_length("the upload", length, array.length(), &format!("the length of {id}"))?;
        require!(
            asked.is_none_or(|asked| asked == element),
            "type differs from that of {id}, {element}"
        );
    }
    let mut upload = Upload::new(&visit.queue, Arc::new(allocate(&visit, length, element).await?));
    let (mut message, mut digest) = (Some(first), DefaultHasher::new());
    while let Some(UploadArrayRequest { chunk, values, .. }) = message {
        require!(
            chunk.is_empty() || values.is_empty(),
            "a message has both chunk and values; give one"
        );
        let chunk = if values.is_empty() {
            chunk
        } else {
            encode(&values, upload.buffer.element())?.into()
        };
        if !request_id.is_empty() {
            digest.write(&chunk);
        }
        upload.push(chunk).await?;
        message = tokio::select! {
            reason = visit.ended() => return Err(reason),
            message = next() => message?,
        };
    }
    upload.require_complete()?;

    let commit = move |_: &Session, objects: &mut Objects| {
        let id = if id.is_empty() {
            objects.create(Retry { request_id, digest: digest.finish() }, |_| {
                Ok(Object::Array(Array::new(upload.buffer)))
            })?
        } else {
            objects.array(&id).map(|array| array.replace(upload.buffer)).map(|()| id)?
        };
        Ok(UploadArrayResponse { array: Some(arrays::describe(&id, objects.array(&id)?)) })
    };
    let (response, waited) = visit.run_light(commit).await?;
    call.shared.metrics.queue_seconds.observe(waited.as_secs_f64());
    Ok(response)
}
