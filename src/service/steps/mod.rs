//! What each kind of step does, given its input and a place for its result.

mod meshes;
mod problems;
mod spaces;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::meshes::MAX_WORST_CELLS;
use super::arrays::{Resolver, element_type, encode, known};
use super::proto::{self, compute_request::Step};
use super::transfer::Slot;
use super::{contractions, forms, setups};
use crate::backend::{Buffer, ElementType, Scalar};
use crate::error::{Result, invalid, require, require_finite, require_length};
use crate::operator::{CellwiseWork, Integrand, PointWork, Update};
use crate::session::{Object, Objects, Retry, Session};
use crate::space::{Array, ConstraintAction, Lineage, MAX_TERMS};

/// Is given the pieces that tell how far a step has come.
pub type Progress<'a> = &'a dyn Fn(proto::Piece);

/// A step's input.
pub enum Given {
    Nothing,
    Resident(String),
    /// Their type is not known until the step is.
    Values(Vec<f64>, Slot),
    /// So few that they are not worth a thread of their own.
    Bytes(bytes::Bytes, ElementType, Slot),
    Streamed {
        buffer: Arc<Buffer>,
        _slot: Slot,
    },
}

/// A step's result.
pub enum Done {
    Resident(proto::ArrayInfo),
    /// To be sent back.
    Sent {
        buffer: Arc<Buffer>,
        _slot: Option<Slot>,
    },
    /// Queued steps have run: all of a request's, or those before one that failed.
    Queued {
        is_whole: bool,
    },
}

impl Done {
    pub fn length(&self) -> u64 {
        match self {
            Self::Resident(info) => info.length,
            Self::Sent { buffer, .. } => buffer.length() as u64,
            Self::Queued { .. } => 0,
        }
    }

    /// A piece with no entries.
    pub fn describe(&self) -> proto::Piece {
        let (array, r#type) = match self {
            Self::Resident(info) => (info.id.clone(), info.r#type),
            Self::Sent { buffer, .. } => {
                (String::new(), proto::ElementType::from(buffer.element()).into())
            }
            Self::Queued { .. } => Default::default(),
        };
        proto::Piece { array, length: self.length(), r#type, ..Default::default() }
    }
}

/// The type of a step's result.
#[derive(Clone, Copy)]
pub enum ResultType {
    Exactly(ElementType),
    /// Either real type; this one unless the request says.
    Preferably(ElementType),
}

use ResultType::{Exactly, Preferably};

pub struct Work<'a> {
    session: &'a Session,
    objects: &'a Objects,
    given: Given,
    output: proto::Output,
    slot: Option<Slot>,
    progress: Progress<'a>,
    /// What the last piece says, besides the result.
    findings: proto::Piece,
    /// The result's.
    lineage: Lineage,
}

/// A step with all that the stream has gathered for it.
pub struct Order {
    pub step: Step,
    pub given: Given,
    pub output: proto::Output,
    /// Where the result is sent back.
    pub slot: Option<Slot>,
}

impl<'a> Work<'a> {
    pub fn run(
        session: &Session,
        objects: &mut Objects,
        order: Order,
        progress: Progress,
    ) -> Result<(Done, proto::Piece)> {
        let Order { step, given, output, slot } = order;
        require!(
            output.array.is_empty() || !output.keep,
            "the output has both array and keep; give one"
        );
        let takes_input = !matches!(
            step,
            Step::Diagonal(_)
                | Step::CellDiagonals(_)
                | Step::WriteMesh(_)
                | Step::Colours(_)
                | Step::Combine(_)
                | Step::Pointwise(_)
                | Step::Dot(_)
                | Step::Norms(_)
        );
        require!(takes_input || matches!(given, Given::Nothing), "this step takes no input");
        let mut work = Work {
            lineage: Lineage::claimed(output.drops_held_values),
            findings: Default::default(),
            session,
            objects,
            given,
            output,
            slot,
            progress,
        };
        let space = work.result_space(&step)?;
        let buffer = work.dispatch(step)?;
        let Work { output, slot, mut findings, lineage, .. } = work;
        findings.drops_held_values = lineage.drops_held_values;
        let id = match slot {
            Some(_) => return Ok((Done::Sent { buffer, _slot: slot }, findings)),
            None if output.keep => {
                objects.create(Retry::default(), |_| Ok(Object::Array(Array::new(buffer))))?
            }
            None => output.array,
        };
        let array = objects.array(&id)?;
        array.set_lineage(lineage);
        array.set_space(space);
        Ok((Done::Resident(super::arrays::describe(&id, array)), findings))
    }

    fn dispatch(&mut self, step: Step) -> Result<Arc<Buffer>> {
        let (objects, algebra) = (self.objects, &self.session.algebra);
        match step {
            Step::Apply(step) => self.apply(&step),
            Step::Diagonal(step) => {
                let mut operator = objects.operator(&step.operator)?.0.lock();
                let (length, precision) =
                    (operator.setup().layout.n_entries(), operator.precision());
                let bound = operator.bind()?;
                self.fill(length, Exactly(precision), |y| bound.diagonal(y))
            }
            Step::CellDiagonals(step) => {
                let mut operator = objects.operator(&step.operator)?.0.lock();
                let (length, precision) = (operator.setup().n_cell_values(), operator.precision());
                let bound = operator.bind()?;
                self.fill(length, Exactly(precision), |y| bound.cell_diagonals(y))
            }
            Step::Precondition(step) => self.precondition(&step),
            Step::Energy(step) => self.energy(&step),
            Step::Residual(step) => self.residual(&step),
            Step::Optimize(step) => self.optimize(&step),
            Step::Quality(step) => self.quality(&step),
            Step::WriteMesh(step) => self.write_mesh(&step),
            Step::RightHandSide(step) => self.right_hand_side(step),
            Step::Evaluate(step) => {
                let integrand =
                    self.integrand(&step.setup, &step.coefficients, &step.quadrature)?;
                self.fill_from(integrand.evaluate(&step.expressions)?, Preferably(ElementType::F64))
            }
            Step::Integrate(step) => {
                let integrand =
                    self.integrand(&step.setup, &step.coefficients, &step.quadrature)?;
                self.fill_from(
                    integrand.load(&step.terms.unwrap_or_default().into())?,
                    Preferably(ElementType::F64),
                )
            }
            Step::Integral(step) => self.integral(&step),
            Step::Solve(step) => self.solve(step),
            Step::Reactions(step) => self.reactions(step),
            Step::Probe(step) => self.probe(&step),
            Step::Vtu(step) => self.vtu(&step),
            Step::Interpolate(step) => {
                let integrand = self.integrand(&step.setup, &step.coefficients, &None)?;
                self.fill_from(
                    integrand.nodal_values(&step.expression)?,
                    Preferably(ElementType::F64),
                )
            }
            Step::Constrain(step) => self.constrain(&step),
            Step::Colours(step) => {
                let colours = objects.setup(&step.setup)?.colours();
                let colours = colours.ok_or_else(|| {
                    invalid!("the set-up has no colours; create it with ASSEMBLY_COLOURING")
                })?;
                self.deliver_values(&colours)
            }
            Step::Combine(step) => {
                let factors: Vec<_> =
                    step.terms.iter().map(|term| term.factor.unwrap_or(1.0)).collect();
                require_finite("the factor of terms", &factors)?;
                self.entrywise(step.terms.iter().map(|term| &term.array), |inputs, y| {
                    algebra.combine(
                        &factors.into_iter().zip(inputs).collect::<Vec<_>>(),
                        step.constant,
                        y,
                    )
                })
            }
            Step::Pointwise(step) => self.entrywise(step.arrays.values(), |inputs, y| {
                algebra.pointwise(
                    &step.expression,
                    &step.arrays.keys().map(String::as_str).zip(inputs).collect::<Vec<_>>(),
                    y,
                )
            }),
            Step::Contract(step) => {
                let x = self.required_input(
                    element_type("output.type", self.output.r#type)?.unwrap_or(ElementType::F64),
                )?;
                let (spec, length) = contractions::contraction(&step, &x)?;
                let kernel = self.session.queue.contraction_kernel(&spec)?;
                self.fill(length, Exactly(x.element()), |y| kernel.run(&x, y))
            }
            Step::Cellwise(step) => {
                let (setup, x) =
                    (objects.setup(&step.setup)?, self.required_input(ElementType::F64)?);
                let work = CellwiseWork::new(setup, contractions::cellwise(&step)?, &x)?;
                self.fill(work.length(), Preferably(x.element()), |y| work.run(algebra, y))
            }
            Step::Dot(step) => {
                let (x, y) = (objects.array(&step.x)?.read(), objects.array(&step.y)?.read());
                self.fill(1, Exactly(ElementType::F64), |result| algebra.dot(&x, &y, result))
            }
            Step::Norms(step) => {
                let x = objects.array(&step.x)?.read();
                self.fill(3, Exactly(ElementType::F64), |result| algebra.norms(&x, result))
            }
        }
    }

    fn apply(&mut self, step: &proto::ApplyStep) -> Result<Arc<Buffer>> {
        let update =
            Update { scale: step.scale.unwrap_or(1.0), keep: step.keep, transpose: step.transpose };
        require!(
            update.scale.is_finite() && update.keep.is_finite(),
            "scale and keep must be finite"
        );
        require!(
            update.keep == 0.0 || !self.output.array.is_empty(),
            "keep needs a resident array as the output"
        );
        let mut operator = self.objects.operator(&step.operator)?.0.lock();
        let (setup, precision) = (operator.setup().clone(), operator.precision());
        let bound = operator.bind()?;
        let x = match &self.given {
            // An apply changes x's constrained entries for a moment, which no reader may see.
            Given::Resident(id) if setup.n_constrained() > 0 => {
                self.objects.array(id)?.borrow(&self.session.queue)?
            }
            _ => self.required_input(precision)?,
        };
        setup.check_vector("x", &x, Some(precision))?;
        self.lineage = Lineage::of_product(&setup);
        if update.keep != 0.0 {
            self.lineage = self.lineage.and(self.objects.array(&self.output.array)?.lineage());
        }
        let algebra = &self.session.algebra;
        self.fill(x.length(), Exactly(precision), |y| bound.apply(algebra, &x, y, update))
    }

    fn constrain(&mut self, step: &proto::ConstrainStep) -> Result<Arc<Buffer>> {
        use proto::ConstraintAction as Asked;
        let action = match known("action", step.action)? {
            Asked::Unspecified | Asked::Distribute => ConstraintAction::Distribute,
            Asked::DistributeHomogeneous => ConstraintAction::DistributeHomogeneous,
            Asked::Condense => ConstraintAction::Condense,
            Asked::Zero => ConstraintAction::Zero,
        };
        let (setup, x) = (self.objects.setup(&step.setup)?, self.required_input(ElementType::F64)?);
        setup.check_vector("input", &x, None)?;
        let (length, element, algebra) = (x.length(), x.element(), &self.session.algebra);
        self.lineage = self.input_lineage()?.after(action);
        let in_place = matches!(&self.given, Given::Resident(id) if *id == self.output.array);
        let x = Some(x).filter(|_| !in_place);
        self.fill(length, Preferably(element), |y| {
            x.iter().try_for_each(|x| algebra.combine(&[(1.0, x)], 0.0, y))?;
            setup.constrain(action, y)
        })
    }

    /// The inputs are read after the output is claimed, so that working in place copies nothing.
    fn entrywise<'i>(
        &mut self,
        ids: impl ExactSizeIterator<Item = &'i String>,
        work: impl FnOnce(Vec<&Buffer>, &Buffer) -> Result<()>,
    ) -> Result<Arc<Buffer>> {
        require!(
            ids.len() <= MAX_TERMS,
            "the step takes {} arrays; allowed are {MAX_TERMS}",
            ids.len()
        );
        let inputs: Vec<_> = ids.map(|id| self.objects.array(id)).collect::<Result<_>>()?;
        let model = match inputs.first() {
            Some(first) => first,
            None if self.output.array.is_empty() => {
                return Err(invalid!("give an array, or a resident output"));
            }
            None => self.objects.array(&self.output.array)?,
        };
        self.lineage = inputs.iter().map(|input| input.lineage()).fold(self.lineage, Lineage::and);
        let all_single = inputs.iter().all(|input| input.element() == ElementType::F32);
        self.fill(
            model.length(),
            Preferably(if all_single { model.element() } else { ElementType::F64 }),
            |y| {
                let buffers: Vec<_> = inputs.iter().map(|input| input.read()).collect();
                work(buffers.iter().map(Arc::as_ref).collect(), y)
            },
        )
    }

    fn arrays(&self) -> Resolver<'a> {
        Resolver { queue: &self.session.queue, objects: self.objects }
    }

    fn integrand(
        &mut self,
        setup: &str,
        coefficients: &BTreeMap<String, proto::Coefficient>,
        rule: &Option<proto::Quadrature>,
    ) -> Result<Integrand<'a>> {
        let setup = self.objects.setup(setup)?;
        let coefficients = forms::coefficients(self.arrays(), setup, coefficients)?;
        Ok(Integrand {
            coefficients: forms::with_model(setup, coefficients),
            rule: rule.as_ref().map(|rule| setups::quadrature(rule, setup.shapes())).transpose()?,
            u: self.input(ElementType::F64)?,
            setup,
        })
    }

    /// Inline values take the given type.
    fn input(&mut self, element: ElementType) -> Result<Option<Arc<Buffer>>> {
        let queue = &self.session.queue;
        Ok(Some(match &mut self.given {
            Given::Nothing => return Ok(None),
            Given::Resident(id) => self.objects.array(id)?.read(),
            Given::Streamed { buffer, .. } => buffer.clone(),
            Given::Bytes(bytes, element, slot) => {
                let buffer = slot.fit(queue, bytes.len() / element.size(), *element)?;
                queue.write(&buffer, 0, bytes).map(|()| buffer)?
            }
            Given::Values(values, slot) => {
                let buffer = slot.fit(queue, values.len(), element)?;
                queue.write(&buffer, 0, &encode(values, element)?)?;
                buffer
            }
        }))
    }

    fn input_lineage(&self) -> Result<Lineage> {
        match &self.given {
            Given::Resident(id) => Ok(self.objects.array(id)?.lineage()),
            _ => Ok(Lineage::default()),
        }
    }

    fn required_input(&mut self, element: ElementType) -> Result<Arc<Buffer>> {
        self.input(element)?
            .ok_or_else(|| invalid!("the input is missing; give values, array or streamed"))
    }

    fn deliver_values<T: Scalar>(&mut self, values: &[T]) -> Result<Arc<Buffer>> {
        let queue = &self.session.queue;
        self.fill(values.len(), Exactly(T::TYPE), |y| {
            queue.write(y, 0, bytemuck::cast_slice(values))
        })
    }

    fn fill_from(&mut self, work: PointWork, result_type: ResultType) -> Result<Arc<Buffer>> {
        let algebra = &self.session.algebra;
        self.fill(work.length(), result_type, |y| work.run(algebra, y))
    }

    /// The resident array that the result goes into, if any, and the result's type.
    fn check_output(
        &self,
        length: usize,
        result_type: ResultType,
    ) -> Result<(Option<&'a Arc<Array>>, ElementType)> {
        let resident = (!self.output.array.is_empty())
            .then(|| self.objects.array(&self.output.array))
            .transpose()?;
        let asked = resident
            .map(|array| array.element())
            .or(element_type("output.type", self.output.r#type)?);
        let element = match (result_type, asked) {
            (Exactly(element) | Preferably(element), None) => element,
            (Exactly(element), Some(asked)) if asked == element => element,
            (Preferably(_), Some(asked)) if asked.is_real() => asked,
            (Exactly(element) | Preferably(element), Some(asked)) => {
                return Err(invalid!("the output holds {asked}, but this step gives {element}"));
            }
        };
        if let Some(array) = resident {
            require_length("the output", array.length(), length, "the length of the result")?;
        }
        Ok((resident, element))
    }

    /// Has `work` write the result where the request wants it.
    fn fill(
        &mut self,
        length: usize,
        result_type: ResultType,
        work: impl FnOnce(&Buffer) -> Result<()>,
    ) -> Result<Arc<Buffer>> {
        let (queue, (resident, element)) =
            (&self.session.queue, self.check_output(length, result_type)?);
        let buffer = match (resident, &mut self.slot) {
            (Some(array), _) => array.write(queue)?,
            (None, Some(slot)) => slot.fit(queue, length, element)?,
            (None, None) => Arc::new(queue.zeros(length, element)?),
        };
        work(&buffer).map(|()| buffer)
    }
}
