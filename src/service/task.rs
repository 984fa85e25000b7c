//! What a stream does for each of its replies, and which thread that suits.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::WeakSender;

use super::batch::StepBatch;
use super::enqueued::Enqueued;
use super::proto::compute_request::Step;
use super::proto::{ApplyStep, Piece, SolveStep};
use super::steps::{Given, Order};
use super::whole_results::run_whole;
use crate::backend::Mark;
use crate::error::Result;
use crate::session::{Objects, Session};

pub enum Task {
    Step(Box<OneStep>),
    Batch(StepBatch),
}

pub struct OneStep {
    pub order: Order,
    /// The time spent copying the input.
    pub copying: Duration,
    /// The least time between reports of progress, if any are wanted.
    pub progress_period: Option<Duration>,
}

impl Task {
    /// Whether it is over before another thread would have woken up for it.
    pub fn is_quick(&self, objects: &Objects) -> bool {
        let Self::Step(step) = self else { return false };
        let Step::Apply(ApplyStep { operator, keep: 0.0 | 1.0, transpose: false, .. }) =
            &step.order.step
        else {
            return false;
        };
        objects.operator(operator).is_ok_and(|(operator, _)| operator.lock().applies_at_once())
    }

    /// Whether it is mostly kernels, and so needs no threads on the host. The objects are known if
    /// no other work has the turn.
    pub fn is_light(&self, objects: Option<&Objects>) -> bool {
        let Self::Step(step) = self else { return true };
        if let Step::Solve(SolveStep { solver, load, .. }) = &step.order.step {
            let solver = objects.and_then(|objects| objects.solver(solver).ok());
            return load.as_ref().is_none_or(|load| load.boundary.is_empty())
                && solver.is_some_and(|solver| solver.lock().is_ready());
        }
        matches!(
            step.order.step,
            Step::Apply(_)
                | Step::Cellwise(_)
                | Step::Combine(_)
                | Step::Constrain(_)
                | Step::Contract(_)
                | Step::Diagonal(_)
                | Step::Dot(_)
                | Step::Energy(_)
                | Step::Norms(_)
                | Step::Pointwise(_)
                | Step::Precondition(_)
                | Step::Residual(_)
        )
    }

    pub fn stays_resident(&self) -> bool {
        let Self::Step(step) = self else { return true };
        step.stays_resident()
    }
}

impl OneStep {
    pub fn stays_resident(&self) -> bool {
        self.order.output.keep || !self.order.output.array.is_empty()
    }

    /// Puts the step on the device's queue, where `start` lies before it.
    pub fn run(
        self,
        session: &Session,
        objects: &mut Objects,
        start: Arc<dyn Mark>,
        listener: &WeakSender<Piece>,
    ) -> Result<Enqueued> {
        let Self { order, copying, progress_period } = self;
        let queue = &session.queue;
        queue.check_wanted()?;
        queue.begin_request(match &order.given {
            Given::Streamed { buffer, .. } => buffer.bytes() as u64,
            _ => 0,
        });
        let reported = Cell::new(Instant::now());
        let progress = |piece| {
            if progress_period.is_some_and(|period| reported.get().elapsed() >= period)
                && let Some(pieces) = listener.upgrade()
            {
                reported.set(Instant::now());
                // A reader that falls behind misses some.
                drop(pieces.try_send(piece));
            }
        };
        let binary = order.output.binary;
        let (done, findings) = run_whole(session, objects, order, &progress)?;
        let marks = [start, queue.mark()?.into()];
        Ok(Enqueued { findings, copying, ..Enqueued::new(done, binary, marks) })
    }
}
