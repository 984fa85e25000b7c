//! The gRPC service: transport, authentication, metrics, and conversions to and from protobuf.

mod access;
mod arrays;
mod call;
mod contractions;
mod enqueued;
mod forms;
mod handlers;
mod info;
mod listener;
mod meshes;
mod metrics;
mod optimization;
mod pipeline;
mod self_test;
mod server;
mod setups;
mod solvers;
mod status;
mod steps;
mod transfer;
mod upload;

pub use access::AccessOptions;
pub use arrays::{Resolver, decode, encode};
pub use self_test::self_test;
pub use server::{Server, ServerOptions};
pub use setups::create as create_setup;

/// The metadata key that names the replica which holds a call's session.
pub const REPLICA_KEY: &str = "sumfac-replica";
/// The size of the chunks that move fastest.
pub const CHUNK_BYTES: usize = 1 << 20;
/// HTTP/2's defaults would cut the rate of a stream of chunks in half.
pub const STREAM_WINDOW: u32 = 8 << 20;
pub const CONNECTION_WINDOW: u32 = 16 << 20;
pub const FRAME_BYTES: u32 = 1 << 20;

/// The messages and stubs generated from `proto/`.
#[allow(clippy::all)]
pub mod proto {
    tonic::include_proto!("sumfac.v1");

    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
}
