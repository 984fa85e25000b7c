//! Entry-by-entry work on vectors. Inputs may differ in precision, and an output may be an input.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::*;
use crate::error::{Result, require, require_length};
use crate::form::{Graph, Leaf, Node, Program, Rate, Scope, Tensor, Unary};

/// The most vectors that one linear combination or pointwise expression may take.
pub const MAX_TERMS: usize = 16;
/// A session that asks for more kinds of kernel than this starts afresh.
const MAX_KEPT_KERNELS: usize = 256;

/// What a kernel does, and the types of its inputs and outputs.
type Signature = (String, Vec<ElementType>, Vec<ElementType>);

pub struct Algebra {
    queue: Queue,
    kernels: Mutex<HashMap<Signature, Arc<dyn MapKernel>>>,
}

/// The nodes that a kernel writes, and those that it reduces.
type Outputs = (Vec<Node>, Vec<(Reduction, Node)>);

fn entry(graph: &Graph, array: usize) -> Node {
    graph.leaf(Leaf::Array { array, index: 0, rate: Rate::Point })
}

impl Algebra {
    pub fn new(queue: &Queue) -> Self {
        Self { queue: queue.clone(), kernels: Mutex::default() }
    }

    /// `y = constant + sum(factor x)`
    pub fn combine(&self, terms: &[(f64, &Buffer)], constant: f64, y: &Buffer) -> Result<()> {
        let (mut parameters, inputs): (Vec<_>, Vec<_>) = terms.iter().copied().unzip();
        parameters.push(constant);
        let args = MapArgs {
            n_entries: y.length(),
            inputs: &inputs,
            written: &[y],
            results: None,
            parameters: &parameters,
        };
        self.map("combine", &args, |graph| {
            let parameter = |k| graph.leaf(Leaf::Parameter(k));
            let sum = graph.dot(terms.len(), |k| (parameter(k), entry(graph, k)));
            Ok((vec![graph.add(sum, parameter(terms.len()))], Vec::new()))
        })
    }

    /// y is an expression of the named vectors' entries.
    pub fn pointwise(&self, expression: &str, named: &[(&str, &Buffer)], y: &Buffer) -> Result<()> {
        let (names, inputs): (Vec<_>, Vec<_>) = named.iter().copied().unzip();
        let args = MapArgs {
            n_entries: y.length(),
            inputs: &inputs,
            written: &[y],
            results: None,
            parameters: &[],
        };
        self.map(&format!("{names:?} {expression}"), &args, |graph| {
            let mut scope = Scope::without_mesh(graph);
            for (k, name) in names.iter().enumerate() {
                scope.define(name, Tensor::scalar(entry(graph, k)))?;
            }
            Ok((scope.parse_field("expression", expression, &[&[]])?.entries, Vec::new()))
        })
    }

    pub fn dot(&self, x: &Buffer, y: &Buffer, result: &Buffer) -> Result<()> {
        let results = Some((result, 0));
        let args = MapArgs {
            n_entries: x.length(),
            inputs: &[x, y],
            written: &[],
            results,
            parameters: &[],
        };
        self.map("dot", &args, |graph| {
            Ok((Vec::new(), vec![(Reduction::Sum, graph.mul(entry(graph, 0), entry(graph, 1)))]))
        })
    }

    /// The 1-norm, the 2-norm and the largest magnitude.
    pub fn norms(&self, x: &Buffer, result: &Buffer) -> Result<()> {
        let pass = |name, inputs: &[&Buffer], n_entries, first, outputs: &dyn Fn(&Graph) -> _| {
            let args = MapArgs {
                n_entries,
                inputs,
                written: &[],
                results: Some((result, first)),
                parameters: &[],
            };
            self.map(name, &args, |graph| Ok((Vec::new(), outputs(graph))))
        };
        let norm = |graph: &Graph, array, index| {
            graph.leaf(Leaf::Array { array, index, rate: Rate::Cell })
        };
        pass("norms", &[x], x.length(), 0, &|graph| {
            let size = graph.unary(Unary::Abs, entry(graph, 0));
            vec![(Reduction::Sum, size), (Reduction::Sum, Node::ZERO), (Reduction::Maximum, size)]
        })?;
        // Squares are taken relative to the largest entry, so that they neither overflow nor vanish.
        pass("squares", &[x, result], x.length(), 1, &|graph| {
            let largest = norm(graph, 1, 2);
            let relative = graph.div(entry(graph, 0), graph.select(largest, largest, Node::ONE));
            vec![(Reduction::Sum, graph.mul(relative, relative))]
        })?;
        pass("root", &[result], 1, 1, &|graph| {
            vec![(
                Reduction::Sum,
                graph.mul(norm(graph, 0, 2), graph.unary(Unary::Sqrt, norm(graph, 0, 1))),
            )]
        })
    }

    /// Splits `values` into as many equal blocks as `sums` has entries, and sums each.
    pub fn sum_blocks(&self, values: &Buffer, sums: &Buffer) -> Result<()> {
        let n_entries = values.length() / sums.length();
        let args = MapArgs {
            n_entries,
            inputs: &[values],
            written: &[],
            results: Some((sums, 0)),
            parameters: &[],
        };
        let kernel = self.kernel(&format!("sum {}", sums.length()), &args, |graph| {
            let block = |index| {
                (Reduction::Sum, graph.leaf(Leaf::Array { array: 0, index, rate: Rate::Point }))
            };
            Ok((Vec::new(), (0..sums.length()).map(block).collect()))
        })?;
        kernel.run(&args)
    }

    /// Runs a kernel on vectors of one length; an input may also be the array of results.
    fn map(
        &self,
        name: &str,
        args: &MapArgs,
        outputs: impl FnOnce(&Graph) -> Result<Outputs>,
    ) -> Result<()> {
        let is_results = |buffer: &Buffer| {
            args.results.is_some_and(|(results, _)| std::ptr::eq(results, buffer))
        };
        for buffer in args.inputs.iter().chain(args.written).filter(|buffer| !is_results(buffer)) {
            require_length(
                "a vector",
                buffer.length(),
                args.n_entries,
                "the length of the others",
            )?;
            require!(
                buffer.element() != ElementType::U32,
                "a vector holds uint32; it must hold real numbers"
            );
        }
        self.kernel(name, args, outputs)?.run(args)
    }

    fn kernel(
        &self,
        name: &str,
        args: &MapArgs,
        outputs: impl FnOnce(&Graph) -> Result<Outputs>,
    ) -> Result<Arc<dyn MapKernel>> {
        let types =
            |buffers: &[&Buffer]| buffers.iter().map(|buffer| buffer.element()).collect::<Vec<_>>();
        let signature = (name.to_owned(), types(args.inputs), types(args.written));
        let mut kernels = self.kernels.lock();
        if let Some(kernel) = kernels.get(&signature) {
            return Ok(kernel.clone());
        }
        let graph = Graph::default();
        let (written, reduced) = outputs(&graph)?;
        let (reductions, reduced): (Vec<_>, Vec<_>) = reduced.into_iter().unzip();
        let program = Program::new(&graph, &[written, reduced].concat())?;
        let spec = MapSpec {
            program,
            inputs: signature.1.clone(),
            written: signature.2.clone(),
            reductions,
        };
        let kernel: Arc<dyn MapKernel> = self.queue.map_kernel(&spec)?.into();
        if kernels.len() >= MAX_KEPT_KERNELS {
            kernels.clear();
        }
        kernels.insert(signature, kernel.clone());
        Ok(kernel)
    }
}
