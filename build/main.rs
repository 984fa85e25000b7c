//! Generates the gRPC code, and the CUDA text of the parallel loops. `protox` stands in for
//! `protoc`, so that a build needs only Rust.

mod loops;
mod translate;

use std::path::PathBuf;

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["sumfac/v1/service.proto"], ["proto"])?;
    let out_dir = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out_dir.join("descriptors.bin"), descriptors.encode_to_vec())?;
    tonic_prost_build::configure().bytes(".").btree_map(".").compile_fds(descriptors)?;
    loops::generate(&out_dir)
}
