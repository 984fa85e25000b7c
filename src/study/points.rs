//! Brings the results of work at the points to the host.

use crate::backend::ElementType;
use crate::error::Result;
use crate::operator::PointWork;
use crate::space::Algebra;

pub(super) fn values_of(work: PointWork, algebra: &Algebra) -> Result<Vec<f64>> {
    let values = algebra.queue.zeros(work.length(), ElementType::F64)?;
    work.run(algebra, &values)?;
    algebra.queue.download(&values)
}
