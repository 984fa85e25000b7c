//! Any bytes as a mesh file of any format, and then a numbering on what is accepted.
#![no_main]

use sumfac::formats::{ReadOptions, read_mesh};
use sumfac::space::ContinuousNodes;
use sumfac_fuzz::expect_no_fault;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mesh = read_mesh(bytes, &ReadOptions { split_simplices: true, max_bytes: 8 << 20 });
    expect_no_fault(mesh.and_then(|mesh| ContinuousNodes::new(&mesh, 2)));
});
