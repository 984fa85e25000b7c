//! Shorter ways to write the common messages.

use super::proto::compute_request::Step;
use super::proto::create_mesh_request::Source;
use super::proto::create_operator_request::Form;
use super::proto::create_setup_request::Mesh;
use super::proto::{
    ApplyStep, BoxMesh, CellDiagonalsStep, CellMesh, CellwiseStep, Coefficient, ColoursStep,
    CombineStep, ConstrainStep, ContractStep, CreateMeshRequest, CreateOperatorRequest,
    CreateSetupRequest, CreateSolverRequest, DiagonalStep, DotStep, Elasticity, EnergyStep,
    EvaluateStep, Faces, Helmholtz, Indices, IntegralStep, IntegrateStep, InterpolateStep, Load,
    MeshInfo, MeshQuality, MovedMesh, NormsStep, OperatorSum, OptimizeStep, PointwiseStep,
    PreconditionStep, ProbeStep, QualityStep, ReactionsStep, Reals, ResidualStep,
    RightHandSideStep, ScaledOperator, SolveStep, StoredHessian, Terms, VertexMesh, VtuStep,
    WriteMeshStep,
};

macro_rules! wrap {
    ($oneof:ident: $($variant:ident($message:ty)),*) => {$(
        impl From<$message> for $oneof {
            fn from(message: $message) -> Self {
                Self::$variant(message)
            }
        }
    )*};
}

wrap!(Mesh: Box(BoxMesh), Cells(CellMesh));
wrap!(Source: File(bytes::Bytes), Vertices(VertexMesh), Box(BoxMesh), Moved(MovedMesh));
wrap!(Form: Helmholtz(Helmholtz), Elasticity(Elasticity), Custom(Terms),
    MeshQuality(MeshQuality), StoredHessian(StoredHessian), Sum(OperatorSum));
wrap!(Step: Apply(ApplyStep), Diagonal(DiagonalStep), RightHandSide(RightHandSideStep),
    Evaluate(EvaluateStep), Integrate(IntegrateStep), Integral(IntegralStep),
    Interpolate(InterpolateStep), Constrain(ConstrainStep), Colours(ColoursStep),
    Combine(CombineStep), Pointwise(PointwiseStep), Dot(DotStep), Norms(NormsStep),
    Contract(ContractStep), Cellwise(CellwiseStep), Solve(SolveStep), Reactions(ReactionsStep),
    Probe(ProbeStep), Vtu(VtuStep), CellDiagonals(CellDiagonalsStep), Energy(EnergyStep),
    Residual(ResidualStep), Optimize(OptimizeStep), Quality(QualityStep), WriteMesh(WriteMeshStep),
    Precondition(PreconditionStep));

impl Reals {
    /// Of any length: the session uploads what does not fit in a message.
    pub fn inline(values: impl Into<Vec<f64>>) -> Option<Self> {
        Some(Self { values: values.into(), ..Self::default() })
    }

    pub fn resident(array: &str) -> Option<Self> {
        Some(Self { array: array.into(), ..Self::default() })
    }
}

impl Indices {
    /// Of any length: the session uploads what does not fit in a message.
    pub fn inline(values: impl Into<Vec<u32>>) -> Option<Self> {
        Some(Self { values: values.into(), ..Self::default() })
    }
}

impl From<&MeshInfo> for Mesh {
    fn from(mesh: &MeshInfo) -> Self {
        Self::MeshId(mesh.id.clone())
    }
}

impl Coefficient {
    /// A scalar field, or a nonlinear form's state of any shape.
    pub fn field(values: Option<Reals>) -> Self {
        Self { field: values, ..Self::default() }
    }
}

impl Faces {
    pub fn on(groups: &[&str]) -> Option<Self> {
        Some(Self { on: owned(groups), faces: None })
    }
}

impl CreateMeshRequest {
    pub fn new(source: impl Into<Source>) -> Self {
        Self { source: Some(source.into()), ..Self::default() }
    }
}

impl CreateSolverRequest {
    pub fn new(operator: &str) -> Self {
        Self { operator: operator.into(), ..Self::default() }
    }
}

impl Load {
    /// The integral of `forcing` times v.
    pub fn forcing(forcing: &str) -> Self {
        Self {
            terms: Some(Terms { value: forcing.into(), flux: String::new() }),
            ..Self::default()
        }
    }
}

impl SolveStep {
    pub fn new(solver: &str, load: Load) -> Self {
        Self { solver: solver.into(), load: Some(load), ..Self::default() }
    }
}

impl CreateSetupRequest {
    pub fn new(mesh: impl Into<Mesh>, degree: u32) -> Self {
        Self { mesh: Some(mesh.into()), degree, ..Self::default() }
    }
}

impl CreateOperatorRequest {
    pub fn new(setup: &str, form: impl Into<Form>) -> Self {
        Self { setup: setup.into(), form: Some(form.into()), ..Self::default() }
    }
}

impl OperatorSum {
    /// Each operator's id, after its factor.
    pub fn of(terms: &[(f64, &str)]) -> Self {
        let term = |&(factor, id): &(f64, &str)| ScaledOperator {
            operator: id.into(),
            factor: Some(factor),
        };
        Self { terms: terms.iter().map(term).collect() }
    }
}

impl ApplyStep {
    pub fn new(operator: &str) -> Self {
        Self { operator: operator.into(), ..Self::default() }
    }
}

impl EvaluateStep {
    pub fn new(setup: &str, expressions: &[&str]) -> Self {
        Self { setup: setup.into(), expressions: owned(expressions), ..Self::default() }
    }
}

impl IntegralStep {
    pub fn new(setup: &str, expressions: &[&str]) -> Self {
        Self { setup: setup.into(), expressions: owned(expressions), ..Self::default() }
    }
}

impl InterpolateStep {
    pub fn new(setup: &str, expression: &str) -> Self {
        Self { setup: setup.into(), expression: expression.into(), ..Self::default() }
    }
}

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}
