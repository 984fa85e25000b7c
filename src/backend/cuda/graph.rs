//! Runs of short kernels as CUDA graphs.
//!
//! The launches are noted on the calling thread and the graph is built node by node. The driver's
//! own capture would also take in other threads' work on the stream, and fail at their waits.

use std::cell::RefCell;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::{DriverError, sys};

use super::context::{Handle, Module};
use super::launch::LONGEST_LAUNCH_SECONDS;
use super::stream::{CudaStream, Grid};
use crate::backend::Recording;
use crate::error::Result;

/// About what the smallest kernel takes within a graph.
const NODE_SECONDS: f64 = 2e-6;

pub enum GraphNode {
    Kernel { module: Arc<Module>, grid: Grid, arguments: Vec<Vec<u8>> },
    Zero { address: u64, bytes: usize },
}

#[derive(Default)]
struct NotedLaunches {
    nodes: Vec<GraphNode>,
    seconds: f64,
    /// The work did something that a graph cannot repeat.
    is_spoilt: bool,
}

thread_local! {
    static NOTES: RefCell<Option<NotedLaunches>> = const { RefCell::new(None) };
}

/// Notes a node if this thread is recording, and tells whether it is.
pub fn noted(seconds: f64, node: impl FnOnce() -> GraphNode) -> bool {
    NOTES.with_borrow_mut(|notes| {
        let Some(notes) = notes else { return false };
        notes.nodes.push(node());
        notes.seconds += seconds + NODE_SECONDS;
        true
    })
}

pub fn spoil_notes() {
    NOTES.with_borrow_mut(|notes| notes.iter_mut().for_each(|notes| notes.is_spoilt = true));
}

struct CudaGraph {
    stream: Arc<CudaStream>,
    executable: Handle<sys::CUgraphExec_st>,
    /// The nodes keep their kernels loaded.
    notes: NotedLaunches,
}

pub fn record(
    stream: Arc<CudaStream>,
    work: &mut dyn FnMut() -> Result<()>,
) -> Result<Option<Box<dyn Recording>>> {
    /// Also when the work panics, since the thread goes on to serve others.
    struct StopNoting;

    impl Drop for StopNoting {
        fn drop(&mut self) {
            NOTES.take();
        }
    }

    let _stop = StopNoting;
    NOTES.set(Some(NotedLaunches::default()));
    work()?;
    let notes = NOTES.take().expect("recordings do not nest");
    // One launch is one turn on the device, and cannot be cancelled.
    if notes.is_spoilt || notes.seconds > 2.0 * LONGEST_LAUNCH_SECONDS {
        return Ok(None);
    }
    let executable = stream.device.context.call(|| instantiate(&notes.nodes))?;
    Ok(Some(Box::new(CudaGraph { stream, executable, notes })))
}

fn instantiate(nodes: &[GraphNode]) -> Result<Handle<sys::CUgraphExec_st>, DriverError> {
    let (mut graph, mut executable) = (null_mut(), null_mut());
    // SAFETY: each handle comes from a call before it, and the executable outlives its graph.
    unsafe {
        sys::cuGraphCreate(&mut graph, 0).result()?;
        let outcome = nodes
            .iter()
            .try_fold(None, |last, node| append(graph, last, node).map(Some))
            .and_then(|_| sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result());
        sys::cuGraphDestroy(graph).result().and(outcome).map(|()| Handle(executable))
    }
}

/// # Safety
/// The graph must be live, and `last` one of its nodes.
unsafe fn append(
    graph: sys::CUgraph,
    last: Option<sys::CUgraphNode>,
    node: &GraphNode,
) -> Result<sys::CUgraphNode, DriverError> {
    let (before, count) =
        (last.as_ref().map_or(std::ptr::null(), std::ptr::from_ref), last.iter().len());
    let mut added = null_mut();
    // SAFETY: the caller's promise; the driver copies the parameters before it returns.
    unsafe {
        match node {
            GraphNode::Kernel { module, grid, arguments } => {
                let mut pointers: Vec<_> =
                    arguments.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
                let parameters = sys::CUDA_KERNEL_NODE_PARAMS {
                    func: module.function.0,
                    gridDimX: grid.blocks as u32,
                    gridDimY: 1,
                    gridDimZ: 1,
                    blockDimX: grid.threads as u32,
                    blockDimY: 1,
                    blockDimZ: 1,
                    sharedMemBytes: grid.shared_bytes as u32,
                    kernelParams: pointers.as_mut_ptr(),
                    extra: null_mut(),
                    kern: null_mut(),
                    ctx: null_mut(),
                };
                sys::cuGraphAddKernelNode_v2(&mut added, graph, before, count, &parameters)
            }
            &GraphNode::Zero { address, bytes } => {
                let parameters = sys::CUDA_MEMSET_NODE_PARAMS {
                    dst: address,
                    pitch: 0,
                    value: 0,
                    elementSize: 1,
                    width: bytes,
                    height: 1,
                };
                let mut context = null_mut();
                sys::cuCtxGetCurrent(&mut context).result()?;
                sys::cuGraphAddMemsetNode(&mut added, graph, before, count, &parameters, context)
            }
        }
        .result()?;
    }
    Ok(added)
}

impl Recording for CudaGraph {
    fn run(&self) -> Result<()> {
        let stream = &self.stream;
        // SAFETY: both handles are live, and the caller keeps the buffers.
        let launch = || unsafe { sys::cuGraphLaunch(self.executable.0, stream.handle.0) }.result();
        stream.device.context.call(launch)?;
        stream.keep_pace(self.notes.seconds)
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        // SAFETY: nothing else owns it; the driver lets a launch that is under way finish.
        let destroy = || unsafe { sys::cuGraphExecDestroy(self.executable.0) }.result();
        self.stream.device.context.release(destroy);
    }
}
