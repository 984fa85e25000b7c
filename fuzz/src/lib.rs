//! What the fuzz targets share.

use std::sync::{Arc, LazyLock};

use sumfac::Error;
use sumfac::backend::{BackendChoice, BackendOptions, Budget, Budgets, Device, Queue};

/// A queue on the CPU, with budgets that keep each input quick.
pub fn queue() -> Queue {
    static CPU: LazyLock<Arc<dyn Device>> = LazyLock::new(|| {
        let options = BackendOptions { backend: BackendChoice::Cpu, ..Default::default() };
        sumfac::backend::open(&options).unwrap().remove(0)
    });
    let budget = |subject| Budgets(vec![Budget::new(subject, 2 << 20)]);
    Queue::new(CPU.clone(), budget("bytes of device memory"), budget("bytes of host memory"))
        .unwrap()
}

/// Any input may be refused, but none may be the server's own fault.
pub fn expect_no_fault<T>(outcome: Result<T, Error>) {
    if let Err(Error::Internal(text)) = outcome {
        panic!("{text}");
    }
}
