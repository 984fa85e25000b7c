//! The gRPC service: transport, authentication, metrics, and conversions to and from protobuf.

mod access;
mod arrays;
mod batch;
mod call;
mod connection;
mod contractions;
mod dynamics;
mod enqueued;
mod forms;
mod gate;
mod handlers;
mod info;
mod listener;
mod long_call;
mod meshes;
mod metrics;
mod new_objects;
mod optimization;
mod pipeline;
mod receive;
mod repeated;
mod self_test;
mod server;
mod setups;
mod shapes;
mod solvers;
mod status;
mod steps;
mod studies;
mod task;
mod transfer;
mod transit;
mod upload;
mod warm_up;
mod whole_results;

pub use access::AccessOptions;
pub use arrays::{Resolver, decode, encode};
pub use self_test::self_test;
pub use server::{Server, ServerOptions};
pub use setups::create as create_setup;
pub use warm_up::WarmUp;

/// The metadata key that names the replica which holds a call's session.
pub const REPLICA_KEY: &str = "sumfac-replica";
/// The default of most gRPC libraries, so that no client needs a setting of its own.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// How often either end pings a quiet peer, and how long it waits for the answer.
pub const KEEPALIVE: std::time::Duration = std::time::Duration::from_secs(30);
/// The size of the chunks that move fastest.
pub const CHUNK_BYTES: usize = 1 << 20;
/// HTTP/2's defaults would cut the rate of a stream of chunks in half.
pub const STREAM_WINDOW: u32 = 8 << 20;
/// Three streams that are ahead of their work leave room for the connection's other calls.
pub const CONNECTION_WINDOW: u32 = 4 * STREAM_WINDOW;
pub const FRAME_BYTES: u32 = 1 << 20;

/// The messages and stubs generated from `proto/`.
#[allow(clippy::all)]
pub mod proto {
    tonic::include_proto!("sumfac.v1");

    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
}
