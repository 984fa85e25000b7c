//! Gets the usual kernels ready in the background, while the first client reads its mesh.

use std::sync::Arc;
use std::thread::JoinHandle;

use tokio_util::sync::CancellationToken;

use crate::backend::{Budgets, Device, ElementType, Queue};
use crate::error::Result;
use crate::solver::rehearse;
use crate::space::Algebra;

/// Dropping it stops the work, and waits for the compilations that have begun.
pub struct WarmUp {
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl WarmUp {
    pub fn start(devices: &[Arc<dyn Device>]) -> Self {
        let stop = CancellationToken::new();
        let (devices, unwanted) = (devices.to_vec(), stop.clone());
        let warm_up = move |device| -> Result<()> {
            let queue = Queue::new(device, Budgets::default(), Budgets::default())?;
            queue.work_until(unwanted.clone());
            rehearse(&Algebra::new(&queue), ElementType::F32)
        };
        // A call that needs one of the kernels meets any failure again, and reports it.
        let thread = std::thread::spawn(move || drop(devices.into_iter().try_for_each(warm_up)));
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for WarmUp {
    fn drop(&mut self) {
        self.stop.cancel();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
