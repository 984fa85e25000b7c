//! Entry-by-entry work on vectors. Inputs may differ in precision, and an output may be an input.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{Buffer, ElementType, MapArgs, MapKernel, MapSpec, Queue, Reduction};
use crate::error::{Result, require_length};
use crate::form::{Graph, Leaf, Node, Program, Rate, Scope, Tensor};

/// The most vectors that one linear combination or pointwise expression may take.
pub const MAX_TERMS: usize = 16;
/// A session that asks for more kinds of kernel than this starts afresh.
const MAX_KEPT_KERNELS: usize = 256;

/// What a kernel does, and the types of its inputs and outputs.
type Signature = (String, Vec<ElementType>, Vec<ElementType>);

pub struct Algebra {
    pub queue: Queue,
    kernels: Mutex<HashMap<Signature, Arc<dyn MapKernel>>>,
}

/// The nodes that a kernel writes, and those that it reduces.
pub(super) type Outputs = (Vec<Node>, Vec<(Reduction, Node)>);

pub(super) fn entry(graph: &Graph, array: usize) -> Node {
    graph.leaf(Leaf::Array { array, index: 0, rate: Rate::Point })
}

/// Fused work on vectors, as expressions. Each list of names is separated by spaces, and follows
/// the order of the launch's arguments.
pub struct Recipe {
    /// Tells its kernel from all others.
    pub name: &'static str,
    pub vectors: &'static str,
    pub scalars: &'static str,
    pub parameters: &'static str,
    /// Definitions for all of the expressions.
    pub with: &'static str,
    pub writes: &'static [&'static str],
    pub sums: &'static [&'static str],
    pub maxima: &'static [&'static str],
}

pub const DOT: Recipe = Recipe { name: "dot", vectors: "x y", sums: &["x * y"], ..Recipe::EMPTY };

/// Vector work with the types of its vectors, so that its kernel can be compiled ahead of its use.
/// The types are as in `"dc>c"`, inputs first: `d` is float64, `s` float32, and `c` a cycle's.
#[derive(Clone, Copy)]
pub enum Expected {
    Recipe(&'static Recipe, &'static str),
    Combination(&'static str),
    Norms,
}

impl Recipe {
    pub const EMPTY: Self = Self {
        name: "",
        vectors: "",
        scalars: "",
        parameters: "",
        with: "",
        writes: &[],
        sums: &[],
        maxima: &[],
    };

    fn build(&self, graph: &Graph) -> Result<Outputs> {
        let mut scope = Scope::without_mesh(graph);
        scope.passes_on_nan = false;
        let scalar = |index| graph.leaf(Leaf::Array { array: 0, index, rate: Rate::Cell });
        let kinds: [(_, &dyn Fn(usize) -> Node); 3] = [
            (self.vectors, &|k| entry(graph, k)),
            (self.scalars, &scalar),
            (self.parameters, &|k| graph.leaf(Leaf::Parameter(k))),
        ];
        for (names, node) in kinds {
            for (k, name) in names.split_whitespace().enumerate().filter(|(_, name)| *name != "_") {
                scope.define(name, Tensor::scalar(node(k)))?;
            }
        }
        let parse = |text: &&str| Ok(scope.parse(&format!("{} {text}", self.with))?.entries[0]);
        let sums = self.sums.iter().map(|text| Ok((Reduction::Sum, parse(text)?)));
        let maxima = self.maxima.iter().map(|text| Ok((Reduction::Maximum, parse(text)?)));
        Ok((
            self.writes.iter().map(parse).collect::<Result<_>>()?,
            sums.chain(maxima).collect::<Result<_>>()?,
        ))
    }
}

impl Algebra {
    pub fn new(queue: &Queue) -> Self {
        Self { queue: queue.clone(), kernels: Mutex::default() }
    }

    /// `y = constant + sum(factor x)`
    pub fn combine(&self, terms: &[(f64, &Buffer)], constant: f64, y: &Buffer) -> Result<()> {
        let (mut parameters, inputs): (Vec<_>, Vec<_>) = terms.iter().copied().unzip();
        parameters.push(constant);
        let written = [y];
        let args = MapArgs::new(&inputs, &written).with_parameters(&parameters);
        self.map("combine", &args, |graph| {
            let parameter = |k| graph.leaf(Leaf::Parameter(k));
            let sum = graph.dot(terms.len(), |k| (parameter(k), entry(graph, k)));
            Ok((vec![graph.add(sum, parameter(terms.len()))], Vec::new()))
        })
    }

    /// y is an expression of the named vectors' entries.
    pub fn pointwise(&self, expression: &str, named: &[(&str, &Buffer)], y: &Buffer) -> Result<()> {
        let (names, inputs): (Vec<_>, Vec<_>) = named.iter().copied().unzip();
        self.map(&format!("{names:?} {expression}"), &MapArgs::new(&inputs, &[y]), |graph| {
            let mut scope = Scope::without_mesh(graph);
            for (k, name) in names.iter().enumerate() {
                scope.define(name, Tensor::scalar(entry(graph, k)))?;
            }
            Ok((scope.parse_field("expression", expression, &[&[]])?.entries, Vec::new()))
        })
    }

    pub fn dot(&self, x: &Buffer, y: &Buffer, result: &Buffer) -> Result<()> {
        self.run(&DOT, MapArgs::new(&[x, y], &[]).with_results(result, 0))
    }

    /// The dot product, on the host.
    pub fn dot_now(&self, x: &Buffer, y: &Buffer) -> Result<f64> {
        Ok(self.run_now(&DOT, MapArgs::new(&[x, y], &[]))?[0])
    }

    /// The 2-norm, on the host.
    pub fn norm_now(&self, x: &Buffer) -> Result<f64> {
        Ok(self.lengths_now([x])?[0])
    }

    /// The 2-norms of several vectors, for one wait.
    pub fn lengths_now<const N: usize>(&self, vectors: [&Buffer; N]) -> Result<[f64; N]> {
        let squares = self.queue.zeros(N, ElementType::F64)?;
        for (k, x) in vectors.into_iter().enumerate() {
            self.run(&DOT, MapArgs::new(&[x, x], &[]).with_results(&squares, k))?;
        }
        let mut lengths = [0.0; N];
        for (k, squares) in self.queue.download(&squares)?.into_iter().enumerate() {
            lengths[k] = self.length_from(squares, vectors[k])?;
        }
        Ok(lengths)
    }

    /// The plain sum of squares will do where it is far from overflow and underflow.
    fn length_from(&self, squares: f64, x: &Buffer) -> Result<f64> {
        if (1e-200..1e200).contains(&squares) {
            return Ok(squares.sqrt());
        }
        let norms = self.queue.zeros(3, ElementType::F64)?;
        self.norms(x, &norms)?;
        Ok(self.queue.download::<f64>(&norms)?[1])
    }

    /// The 1-norm, the 2-norm and the largest magnitude.
    pub fn norms(&self, x: &Buffer, result: &Buffer) -> Result<()> {
        const SIZES: Recipe = Recipe {
            name: "sizes",
            vectors: "x",
            sums: &["abs(x)", "0"],
            maxima: &["abs(x)"],
            ..Recipe::EMPTY
        };
        // Squares are taken relative to the largest entry, so that they neither overflow nor vanish.
        const SQUARES: Recipe = Recipe {
            name: "squares",
            vectors: "x",
            scalars: "most",
            sums: &["(x / if(most, most, 1))^2"],
            ..Recipe::EMPTY
        };
        const ROOT: Recipe = Recipe {
            name: "root",
            scalars: "squares most",
            sums: &["most * sqrt(squares)"],
            ..Recipe::EMPTY
        };
        self.run(&SIZES, MapArgs::new(&[x], &[]).with_results(result, 0))?;
        self.run(
            &SQUARES,
            MapArgs::new(&[x], &[]).with_scalars(result, 2).with_results(result, 1),
        )?;
        self.run(&ROOT, MapArgs::new(&[], &[]).with_scalars(result, 1).with_results(result, 1))
    }

    pub fn run(&self, recipe: &Recipe, args: MapArgs) -> Result<()> {
        self.map(recipe.name, &args, |graph| recipe.build(graph))
    }

    /// Runs the work on vectors of one entry.
    pub fn rehearse(&self, work: Expected, cycle: ElementType) -> Result<()> {
        let numbers = self.queue.zeros(MAX_TERMS, ElementType::F64)?;
        let (Expected::Recipe(_, types) | Expected::Combination(types)) = work else {
            return self.norms(&numbers, &self.queue.duplicate(&numbers)?);
        };
        let vector = |letter| match letter {
            'd' => self.queue.zeros(1, ElementType::F64),
            's' => self.queue.zeros(1, ElementType::F32),
            _ => self.queue.zeros(1, cycle),
        };
        let vectors: Vec<_> =
            types.chars().filter(|&c| c != '>').map(vector).collect::<Result<_>>()?;
        let vectors: Vec<_> = vectors.iter().collect();
        let (inputs, written) = vectors.split_at(types.find('>').unwrap_or(types.len()));
        let Expected::Recipe(recipe, _) = work else {
            let terms: Vec<_> = inputs.iter().map(|&input| (1.0, input)).collect();
            return self.combine(&terms, 0.0, written[0]);
        };
        let args =
            MapArgs::new(inputs, written).with_scalars(&numbers, 0).with_results(&numbers, 0);
        self.run(recipe, args.with_parameters(&[1.0; MAX_TERMS]))
    }

    /// Runs a recipe and waits for its reductions.
    pub fn run_now(&self, recipe: &Recipe, args: MapArgs) -> Result<Vec<f64>> {
        let results =
            self.queue.zeros(recipe.sums.len() + recipe.maxima.len(), ElementType::F64)?;
        self.run(recipe, args.with_results(&results, 0))?;
        self.queue.download(&results)
    }

    /// Splits `values` into as many equal blocks as `sums` has entries, and sums each.
    pub fn sum_blocks(&self, values: &Buffer, sums: &Buffer) -> Result<()> {
        let n_entries = values.length() / sums.length();
        let inputs = [values];
        let args = MapArgs { n_entries, ..MapArgs::new(&inputs, &[]).with_results(sums, 0) };
        let kernel = self.kernel(&format!("sum {}", sums.length()), &args, |graph| {
            let block = |index| {
                (Reduction::Sum, graph.leaf(Leaf::Array { array: 0, index, rate: Rate::Point }))
            };
            Ok((Vec::new(), (0..sums.length()).map(block).collect()))
        })?;
        kernel.run(&args)
    }

    /// Runs a kernel on vectors of one length.
    pub(super) fn map(
        &self,
        name: &str,
        args: &MapArgs,
        outputs: impl FnOnce(&Graph) -> Result<Outputs>,
    ) -> Result<()> {
        for buffer in args.inputs.iter().chain(args.written) {
            require_length(
                "a vector",
                buffer.length(),
                args.n_entries,
                "the length of the others",
            )?;
            buffer.element().require_real("a vector")?;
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
        if let Some(kernel) = self.kernels.lock().get(&signature) {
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
        let mut kernels = self.kernels.lock();
        if kernels.len() >= MAX_KEPT_KERNELS {
            kernels.clear();
        }
        kernels.insert(signature, kernel.clone());
        Ok(kernel)
    }
}
