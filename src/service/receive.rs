//! The first stage of a stream: gathering each step with all of its input.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::MAX_MESSAGE_BYTES;
use super::arrays::element_type;
use super::batch::StepBatch;
use super::call::Call;
use super::enqueued::SMALL_BYTES;
use super::proto::{self, ComputeRequest};
use super::steps::{Given, Order};
use super::task::{OneStep, Task};
use super::transfer::{Spares, Upload};
use crate::backend::{ElementType, Queue, Reservation};
use crate::error::{Result, invalid, require};
use crate::session::{Lease, Session, unblock};

/// A stream reads no further while its waiting steps take this much, so that it is not refused
/// for being ahead of its own work.
const MOST_WAITING_BYTES: usize = 2 * MAX_MESSAGE_BYTES;

pub struct Received {
    pub task: Task,
    /// Counts a large request until it is done with.
    pub charge: Option<(Reservation, OwnedSemaphorePermit)>,
}

pub struct Receiver<'a> {
    call: &'a Call,
    session: &'a Session,
    /// Entered for each step that begins to arrive.
    resting: &'a Lease,
    queue: Queue,
    spares: Spares,
    waiting_bytes: Arc<Semaphore>,
    /// A request whose queued steps have been passed on, and whose own step has not.
    remainder: Mutex<Option<ComputeRequest>>,
}

impl<'a> Receiver<'a> {
    pub fn new(call: &'a Call, session: &'a Session, resting: &'a Lease) -> Self {
        Self {
            queue: session.queue.with_own_tally(),
            spares: Spares::default(),
            waiting_bytes: Arc::new(Semaphore::new(MOST_WAITING_BYTES)),
            remainder: Mutex::default(),
            call,
            session,
            resting,
        }
    }

    pub async fn next(
        &self,
        requests: &mut (impl Stream<Item = Result<ComputeRequest>> + Unpin),
    ) -> Result<Option<Received>> {
        let remainder = self.remainder.lock().take();
        let next =
            if remainder.is_some() { remainder } else { requests.next().await.transpose()? };
        let Some(mut request) = next else { return Ok(None) };
        self.resting.enter();
        require!(
            request.session.is_empty() || request.session == self.session.id,
            "session differs from the stream's first"
        );
        require!(
            request.step.is_some() || request.chunk.is_empty(),
            "a chunk came after the declared length was complete, or with no step before it"
        );
        if !request.queued.is_empty() {
            return self.queued_steps(request).await.map(Some);
        }
        let step = request.step.take();
        let step = step.ok_or_else(|| invalid!("the request names no step or operator"))?;
        let progress_period = request.progress_seconds.map(|seconds| {
            Duration::try_from_secs_f64(seconds)
                .map_err(|_| invalid!("progress_seconds is {seconds}; give a time of 0 or more"))
        });
        let progress_period = progress_period.transpose()?;
        let charge = self.charge().await;
        let (given, copying) = self.input(&mut request, requests).await?;
        let order = Order { step, given, output: request.output.unwrap_or_default(), slot: None };
        let task = Task::Step(Box::new(OneStep { order, copying, progress_period }));
        Ok(Some(Received { task, charge }))
    }

    /// The request's own step, if it has one, is done with last and so carries the charge.
    async fn queued_steps(&self, mut request: ComputeRequest) -> Result<Received> {
        let task = Task::Batch(StepBatch::new(std::mem::take(&mut request.queued))?);
        if request.step.is_none() {
            return Ok(Received { task, charge: self.charge().await });
        }
        *self.remainder.lock() = Some(request);
        Ok(Received { task, charge: None })
    }

    async fn charge(&self) -> Option<(Reservation, OwnedSemaphorePermit)> {
        let charge = self.call.cargo.take_request()?;
        let bytes = charge.amount().min(MOST_WAITING_BYTES as u64) as u32;
        let turn = self.waiting_bytes.clone().acquire_many_owned(bytes).await;
        Some((charge, turn.expect("the semaphore is never closed")))
    }

    async fn input(
        &self,
        request: &mut ComputeRequest,
        requests: &mut (impl Stream<Item = Result<ComputeRequest>> + Unpin),
    ) -> Result<(Given, Duration)> {
        let proto::Input { values, array, streamed, .. } = request.input.take().unwrap_or_default();
        let chunk = std::mem::take(&mut request.chunk);
        require!(
            streamed.is_some() || chunk.is_empty(),
            "a chunk came, but the input is not declared as streamed"
        );
        let streamed = match (values.is_empty(), array.is_empty(), streamed) {
            (true, true, None) => return Ok((Given::Nothing, Duration::ZERO)),
            (true, false, None) => return Ok((Given::Resident(array), Duration::ZERO)),
            (false, true, None) => {
                return Ok((Given::Values(values, self.spares.take().await), Duration::ZERO));
            }
            (true, true, Some(streamed)) => streamed,
            _ => return Err(invalid!("give only one of the input's values, array and streamed")),
        };

        let element = element_type("streamed.type", streamed.r#type)?.unwrap_or(ElementType::F64);
        let mut slot = self.spares.take().await;
        let declared = streamed.length.checked_mul(element.size() as u64);
        if chunk.len() <= SMALL_BYTES && declared == Some(chunk.len() as u64) {
            return Ok((Given::Bytes(chunk, element, slot), Duration::ZERO));
        }
        let queue = self.queue.clone();
        let (buffer, slot) =
            unblock(move || Ok((slot.fit(&queue, streamed.length as usize, element)?, slot)))
                .await?;
        let mut upload = Upload::new(&self.queue, buffer);
        upload.push(chunk).await?;
        while !upload.is_complete() {
            match self
                .call
                .unless_stalled("the upload paused", requests.next())
                .await?
                .transpose()?
            {
                Some(more) if more.step.is_none() && more.input.is_none() => {
                    upload.push(more.chunk).await?
                }
                _ => upload.require_complete()?,
            }
        }
        Ok((Given::Streamed { buffer: upload.buffer, _slot: slot }, upload.time))
    }
}
