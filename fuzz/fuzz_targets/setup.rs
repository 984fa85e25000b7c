//! Any bytes as a `CreateSetupRequest`, and then an operator's diagonal on what is accepted.
#![no_main]

use std::sync::LazyLock;

use prost::Message;
use sumfac::backend::ElementType;
use sumfac::operator::{Definition, Operator};
use sumfac::physics::helmholtz;
use sumfac::service::{Resolver, create_setup, proto};
use sumfac::session::{Limits, Objects};
use sumfac_fuzz::{expect_no_fault, queue};

static LIMITS: LazyLock<Limits> =
    LazyLock::new(|| Limits { max_constraint_weights: 100_000, ..Default::default() });

fn serve(request: &proto::CreateSetupRequest) -> sumfac::Result<()> {
    let queue = queue();
    let objects = Objects::new(1, queue.clone(), Default::default());
    let setup = create_setup(Resolver { queue: &queue, objects: &objects }, request, &LIMITS)?;
    if setup.n_cells() * setup.points_per_cell() > 10_000 {
        return Ok(());
    }
    let form = helmholtz::form("1".into(), String::new(), "1".into());
    let diagonal = queue.zeros(setup.layout.n_entries(), ElementType::F64)?;
    Operator::new(&setup, Definition::new(form))?.bind()?.diagonal(&diagonal)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(request) = proto::CreateSetupRequest::decode(bytes) {
        expect_no_fault(serve(&request));
    }
});
