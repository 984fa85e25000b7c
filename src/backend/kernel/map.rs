//! The kernel that works on vectors entry by entry.

use crate::backend::{Buffer, ElementType};
use crate::error::Result;
use crate::form::{Leaf, Program, Rate};

/// Both start from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Maximum,
}

/// A program run for each entry of some vectors, in double precision. An array leaf of
/// [`Rate::Point`] reads the entry in block `index` of an input made of blocks of `n_entries`, and
/// one of [`Rate::Cell`] reads the scalar at `index`.
/// The outputs are those written, then those reduced.
#[derive(Clone, Debug)]
pub struct MapSpec {
    pub program: Program,
    pub inputs: Vec<ElementType>,
    pub written: Vec<ElementType>,
    pub reductions: Vec<Reduction>,
}

pub struct MapArgs<'a> {
    pub n_entries: usize,
    pub inputs: &'a [&'a Buffer],
    /// These may be among the inputs.
    pub written: &'a [&'a Buffer],
    /// Doubles that earlier kernels left on the device, and the index of the first one read.
    pub scalars: Option<(&'a Buffer, usize)>,
    /// Doubles, and the index at which the reductions' results start.
    pub results: Option<(&'a Buffer, usize)>,
    pub parameters: &'a [f64],
}

impl<'a> MapArgs<'a> {
    /// On vectors as long as the first one named, with no scalars, results or parameters.
    pub fn new(inputs: &'a [&'a Buffer], written: &'a [&'a Buffer]) -> Self {
        let n_entries = written.iter().chain(inputs).next().map_or(1, |buffer| buffer.length());
        Self { n_entries, inputs, written, scalars: None, results: None, parameters: &[] }
    }

    pub fn with_scalars(self, buffer: &'a Buffer, first: usize) -> Self {
        Self { scalars: Some((buffer, first)), ..self }
    }

    pub fn with_results(self, buffer: &'a Buffer, first: usize) -> Self {
        Self { results: Some((buffer, first)), ..self }
    }

    pub fn with_parameters(self, parameters: &'a [f64]) -> Self {
        Self { parameters, ..self }
    }
}

impl MapSpec {
    /// Panics unless a launch stays inside its buffers.
    pub(in crate::backend) fn check(&self, args: &MapArgs) {
        let elements =
            |buffers: &[&Buffer]| buffers.iter().map(|b| b.element()).collect::<Vec<_>>();
        assert!(elements(args.inputs) == self.inputs && elements(args.written) == self.written);
        assert!(args.written.iter().all(|buffer| buffer.length() >= args.n_entries));
        let room = |(buffer, first): (&Buffer, usize)| {
            assert_eq!(buffer.element(), ElementType::F64);
            buffer.length() - first
        };
        assert!(args.results.map_or(0, room) >= self.reductions.len());
        assert!(self.program.leaves().all(|leaf| match leaf {
            Leaf::Array { index, rate: Rate::Cell, .. } => args.scalars.map_or(0, room) > index,
            Leaf::Array { array, index, .. } =>
                args.inputs[array].length() >= (index + 1) * args.n_entries,
            _ => true,
        }));
    }
}

pub trait MapKernel: Send + Sync {
    fn run(&self, args: &MapArgs) -> Result<()>;
}
