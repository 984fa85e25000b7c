//! One step of a stream with its input, and what comes back for it.

use bytes::{BufMut, Bytes};
use futures_util::{Stream, TryStreamExt};
use tonic::Status;

use super::Result;
use super::proto::compute_request::Step;
use super::proto::{self, ComputeRequest, Piece};
use crate::backend::{ElementType, Scalar};
use crate::service::{CHUNK_BYTES, decode};

/// By default a task has no input, and its result comes back. A clone shares its input's bytes.
#[derive(Clone)]
pub struct Task {
    request: ComputeRequest,
    input: Bytes,
}

pub(super) fn to_bytes<T: Scalar>(values: &[T]) -> Bytes {
    Bytes::copy_from_slice(bytemuck::cast_slice(values))
}

pub(super) fn chunks(mut bytes: Bytes) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || {
        (!bytes.is_empty()).then(|| bytes.split_to(bytes.len().min(CHUNK_BYTES)))
    })
}

impl Task {
    pub fn new(step: impl Into<Step>) -> Self {
        let output = Some(proto::Output { binary: true, ..Default::default() });
        Self {
            request: ComputeRequest { step: Some(step.into()), output, ..Default::default() },
            input: Bytes::new(),
        }
    }

    /// Steps on resident arrays that share one request and one outcome, which has no entries.
    pub fn queued(steps: impl IntoIterator<Item = proto::QueuedStep>) -> Self {
        let request = ComputeRequest { queued: steps.into_iter().collect(), ..Default::default() };
        Self { request, input: Bytes::new() }
    }

    /// Streams these values as the input.
    pub fn input<T: Scalar>(mut self, values: &[T]) -> Self {
        let streamed = proto::Streamed {
            length: values.len() as u64,
            r#type: proto::ElementType::from(T::TYPE).into(),
        };
        self.request.input = Some(proto::Input { streamed: Some(streamed), ..Default::default() });
        Self { input: to_bytes(values), ..self }
    }

    pub fn input_array(mut self, array: &str) -> Self {
        self.request.input = Some(proto::Input { array: array.into(), ..Default::default() });
        Self { input: Bytes::new(), ..self }
    }

    /// Writes the result into a resident array.
    pub fn output_array(mut self, array: &str) -> Self {
        self.request.output.get_or_insert_default().array = array.into();
        self
    }

    /// Keeps the result as a new resident array.
    pub fn keep(mut self) -> Self {
        self.request.output.get_or_insert_default().keep = true;
        self
    }

    pub fn output_type(mut self, element: proto::ElementType) -> Self {
        self.request.output.get_or_insert_default().set_type(element);
        self
    }

    pub(super) fn into_requests(self, session: String) -> impl Iterator<Item = ComputeRequest> {
        let mut chunks = chunks(self.input);
        let first =
            ComputeRequest { session, chunk: chunks.next().unwrap_or_default(), ..self.request };
        std::iter::once(first)
            .chain(chunks.map(|chunk| ComputeRequest { chunk, ..Default::default() }))
    }
}

/// A task's result.
#[derive(Debug)]
pub struct Outcome {
    /// The resident array that holds it, if it did not come back.
    pub array: String,
    pub element: ElementType,
    pub timing: proto::Timing,
    /// How it went, if the task was a solve.
    pub summary: Option<proto::SolveSummary>,
    /// Likewise for an optimisation, which also has a quality report, as a QualityStep has.
    pub optimization: Option<proto::Optimization>,
    pub quality: Option<proto::QualityReport>,
    /// What a mesh file could not hold, or an optimisation could not do.
    pub warnings: Vec<String>,
    chunks: Vec<Bytes>,
}

impl Outcome {
    /// Reads the pieces of one result; `None` at the stream's end.
    pub(super) async fn read(
        pieces: &mut (impl Stream<Item = Result<Piece>> + Unpin),
    ) -> Result<Option<Self>> {
        let mut chunks = Vec::new();
        while let Some(piece) = pieces.try_next().await? {
            let element = match piece.r#type() {
                proto::ElementType::Float32 => ElementType::F32,
                proto::ElementType::Uint32 => ElementType::U32,
                proto::ElementType::Byte => ElementType::Byte,
                _ => ElementType::F64,
            };
            chunks.push(piece.chunk);
            if piece.last {
                return Ok(Some(Self {
                    array: piece.array,
                    element,
                    timing: piece.timing.unwrap_or_default(),
                    summary: piece.summary,
                    optimization: piece.optimization,
                    quality: piece.quality,
                    warnings: piece.warnings,
                    chunks,
                }));
            }
        }
        if chunks.is_empty() {
            Ok(None)
        } else {
            Err(Status::data_loss("the stream ended in the middle of a result"))
        }
    }

    /// The entries, which must be of this type.
    pub fn to_vec<T: Scalar>(&self) -> Result<Vec<T>> {
        if self.element != T::TYPE {
            return Err(Status::invalid_argument(format!(
                "the result holds {}, not {}",
                self.element,
                T::TYPE
            )));
        }
        let bytes: usize = self.chunks.iter().map(Bytes::len).sum();
        let mut values = bytemuck::allocation::zeroed_vec::<T>(bytes / size_of::<T>());
        let mut rest = bytemuck::cast_slice_mut::<T, u8>(&mut values);
        self.chunks.iter().for_each(|chunk| rest.put_slice(chunk));
        Ok(values)
    }

    /// The entries as doubles, whatever their type.
    pub fn values(&self) -> Vec<f64> {
        self.chunks.iter().flat_map(|chunk| decode(chunk, self.element)).collect()
    }
}
