//! The queued steps of one request, which share their reply, their marks and their turns.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::arrays::element_type;
use super::enqueued::Enqueued;
use super::proto::compute_request::Step;
use super::proto::{self, QueuedStep, queued_step};
use super::steps::{Done, Given, Order};
use super::whole_results::run_whole;
use crate::backend::{ElementType, Mark, Queue};
use crate::error::{Result, invalid, require};
use crate::session::{Object, Objects, Session};
use crate::space::Array;

pub const MAX_QUEUED_STEPS: usize = 1024;
/// A batch writes at most twice this many entries ahead of the device, so that it can be stopped.
const STRIDE_ENTRIES: u64 = 1 << 26;

pub struct StepBatch {
    steps: VecDeque<QueuedStep>,
    done: u32,
    start: Option<Arc<dyn Mark>>,
    /// The end of the last stride, and the entries that were written since.
    stride_end: Option<Box<dyn Mark>>,
    entries: u64,
}

impl StepBatch {
    pub fn new(steps: Vec<QueuedStep>) -> Result<Self> {
        require!(
            steps.len() <= MAX_QUEUED_STEPS,
            "queued has {} steps; allowed are {MAX_QUEUED_STEPS}",
            steps.len()
        );
        Ok(Self { steps: steps.into(), done: 0, start: None, stride_end: None, entries: 0 })
    }

    pub fn is_finished(&self) -> bool {
        self.steps.is_empty()
    }

    /// Runs steps until none is left or the turn is over. A step that fails stays in the batch.
    pub fn advance(
        &mut self,
        session: &Session,
        objects: &mut Objects,
        end_of_turn: Instant,
    ) -> Result<()> {
        if self.start.is_none() {
            self.start = Some(session.queue.mark()?.into());
        }
        while let Some(step) = self.steps.front_mut() {
            self.entries += run(session, objects, std::mem::take(step))?;
            self.steps.pop_front();
            self.done += 1;
            self.keep_pace(&session.queue)?;
            if Instant::now() > end_of_turn {
                break;
            }
        }
        Ok(())
    }

    fn keep_pace(&mut self, queue: &Queue) -> Result<()> {
        if self.entries < STRIDE_ENTRIES {
            return Ok(());
        }
        self.entries = 0;
        self.stride_end.replace(queue.mark()?).map_or(Ok(()), |earlier| earlier.wait())
    }

    /// Tells how many of the steps have run.
    pub fn reply(self, queue: &Queue) -> Result<Enqueued> {
        let done = Done::Queued { is_whole: self.is_finished() };
        let end: Arc<dyn Mark> = queue.mark()?.into();
        let start = self.start.unwrap_or_else(|| end.clone());
        let findings = proto::Piece { steps_done: self.done, ..Default::default() };
        Ok(Enqueued { findings, ..Enqueued::new(done, false, [start, end]) })
    }
}

/// Returns how many entries the step wrote.
fn run(session: &Session, objects: &mut Objects, queued: QueuedStep) -> Result<u64> {
    session.queue.check_wanted()?;
    session.queue.begin_request(0);
    let QueuedStep { input, output, new_output, step } = queued;
    let step = match step.ok_or_else(|| invalid!("a queued step names no step"))? {
        queued_step::Step::Apply(step) => Step::Apply(step),
        queued_step::Step::Combine(step) => Step::Combine(step),
        queued_step::Step::Constrain(step) => Step::Constrain(step),
        queued_step::Step::Pointwise(step) => Step::Pointwise(step),
        queued_step::Step::Delete(id) => {
            // It may name an array whose step never ran.
            drop(objects.delete(&id));
            return Ok(0);
        }
    };
    require!(!output.is_empty(), "a queued step needs an output");
    let created = match new_output {
        Some(new) if objects.array(&output).is_err() => {
            create(&session.queue, objects, &output, new)?;
            Some(output.clone())
        }
        _ => None,
    };
    let order = Order {
        given: if input.is_empty() { Given::Nothing } else { Given::Resident(input) },
        output: proto::Output { array: output, ..Default::default() },
        slot: None,
        step,
    };
    let outcome = run_whole(session, objects, order, &|_| ());
    if let (Err(_), Some(id)) = (&outcome, created) {
        objects.delete(&id)?;
    }
    Ok(outcome?.0.length())
}

fn create(queue: &Queue, objects: &mut Objects, id: &str, new: proto::NewArray) -> Result<()> {
    let element = element_type("new_output.type", new.r#type)?.unwrap_or(ElementType::F64);
    require!(new.length > 0, "new_output.length is 0; give that of the step's result");
    objects.create_named(id, || {
        Ok(Object::Array(Array::new(queue.zeros(new.length as usize, element)?)))
    })
}
