//! A set-up's constraints on the device.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{ConstraintRows, Constraints};
use crate::backend::{
    Buffer, ElementType, Queue, Reservation, RowAction, RowArgs, RowKernel, RowMatrix,
};
use crate::error::Result;

/// What a resolved weight takes on the host until it and its transpose are on the device.
const BYTES_PER_WEIGHT: u128 = 80;

/// Also returns the host memory for the weights that chains add to the given ones.
pub fn resolve_chains(
    queue: &Queue,
    rows: &ConstraintRows,
    n_entries: usize,
    max_weights: usize,
) -> Result<(Constraints, Option<Reservation>)> {
    let (mut paid, mut reservation) = (0, None);
    let pay = |n_weights: usize| {
        let added = n_weights.saturating_sub(rows.columns.len());
        if added > paid {
            // Asked for as one sum, so that what can never fit is refused as that.
            reservation = None;
            paid = added + added / 4;
            reservation = Some(queue.host_bytes.reserve(BYTES_PER_WEIGHT * paid as u128)?);
        }
        queue.check_wanted()
    };
    Ok((Constraints::within(rows, n_entries, max_weights, pay)?, reservation))
}

/// What can be done to a vector's constrained entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstraintAction {
    /// `x = C x + g`
    Distribute,
    /// `x = C x`
    DistributeHomogeneous,
    /// `x = C^T x`, which leaves them zero.
    Condense,
    Zero,
}

pub struct DeviceConstraints {
    pub host: Constraints,
    queue: Queue,
    /// The constrained rows of C, and their transpose.
    pub rows: RowMatrix,
    pub transposed: RowMatrix,
    /// Absent where all are zero.
    pub inhomogeneities: Mutex<Option<Arc<Buffer>>>,
    /// For double and single precision.
    kernels: Mutex<[Option<Arc<dyn RowKernel>>; 2]>,
}

impl DeviceConstraints {
    pub fn new(queue: &Queue, host: Constraints, inhomogeneities: &[f64]) -> Result<Self> {
        Ok(Self {
            inhomogeneities: Mutex::new(Self::resolve(queue, &host, inhomogeneities)?),
            rows: RowMatrix::new(queue, &host.matrix)?,
            transposed: RowMatrix::new(queue, &host.matrix.transposed())?,
            kernels: Mutex::default(),
            queue: queue.clone(),
            host,
        })
    }

    /// The constrained rows of g on the device, from the values as a client gives them.
    pub fn resolve(
        queue: &Queue,
        host: &Constraints,
        given: &[f64],
    ) -> Result<Option<Arc<Buffer>>> {
        let values = host.inhomogeneities(given)?;
        values
            .iter()
            .any(|&value| value != 0.0)
            .then(|| queue.upload(&values).map(Arc::new))
            .transpose()
    }

    pub fn bytes(&self) -> usize {
        self.rows.bytes()
            + self.transposed.bytes()
            + self.inhomogeneities.lock().as_deref().map_or(0, Buffer::bytes)
    }

    /// Whether they need nothing more compiled.
    pub fn is_ready(&self, precision: ElementType) -> bool {
        self.rows.n_rows() == 0
            || self.kernels.lock()[usize::from(precision == ElementType::F32)].is_some()
    }

    /// Runs a row kernel with any matrix.
    pub fn run(
        &self,
        matrix: &RowMatrix,
        action: RowAction,
        x: &Buffer,
        y: &Buffer,
        scale: f64,
    ) -> Result<()> {
        if matrix.n_rows() == 0 {
            return Ok(());
        }
        self.kernel(y.element())?.run(&RowArgs { matrix, action, x, y, scale })
    }

    pub fn apply(&self, action: ConstraintAction, x: &Buffer) -> Result<()> {
        let g = self.inhomogeneities.lock().clone();
        let (row_action, scale) = match action {
            ConstraintAction::Distribute => (RowAction::Assign { constants: g.as_deref() }, 1.0),
            ConstraintAction::DistributeHomogeneous => (RowAction::Assign { constants: None }, 1.0),
            ConstraintAction::Condense | ConstraintAction::Zero => (RowAction::Fill, 0.0),
        };
        if action == ConstraintAction::Condense {
            self.run(&self.transposed, RowAction::Add, x, x, 1.0)?;
        }
        self.run(&self.rows, row_action, x, x, scale)
    }

    fn kernel(&self, precision: ElementType) -> Result<Arc<dyn RowKernel>> {
        Ok(match &mut self.kernels.lock()[usize::from(precision == ElementType::F32)] {
            Some(kernel) => kernel.clone(),
            empty => empty.insert(self.queue.row_kernel(precision)?.into()).clone(),
        })
    }
}
