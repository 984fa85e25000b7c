//! Whole problems on simple meshes, in few words.

use create_operator_request::Form;
use tonic::Status;

use super::*;

pub fn held(on: &str, value: &str, components: &[u32]) -> Dirichlet {
    Dirichlet { on: vec![on.into()], value: value.into(), components: components.into() }
}

pub fn on(group: &str, value: &str) -> BoundaryTerm {
    BoundaryTerm { on: vec![group.into()], faces: None, value: value.into() }
}

pub fn steel() -> Form {
    Elasticity { youngs_modulus: "210e9".into(), poisson_ratio: "0".into(), ..Default::default() }
        .into()
}

/// A box from the origin to `upper`.
pub fn block(cells: &[u32], upper: &[f64]) -> CreateMeshRequest {
    CreateMeshRequest::new(BoxMesh {
        cells: cells.into(),
        upper: upper.into(),
        ..Default::default()
    })
}

/// Separate unit squares of `n` by `n` cells with their corners at `origins`, as regions from 1.
pub fn squares(origins: &[[f64; 2]], n: u32) -> CreateMeshRequest {
    let (mut vertices, mut cells, mut regions) = (Vec::new(), Vec::new(), Vec::new());
    for (origin, region) in origins.iter().zip(1..) {
        let first = vertices.len() as u32 / 2;
        for (i, j) in (0..=n).flat_map(|j| (0..=n).map(move |i| (i, j))) {
            vertices.extend([0, 1].map(|d| origin[d] + f64::from([i, j][d]) / f64::from(n)));
            if i < n && j < n {
                cells.extend([0, 1, n + 1, n + 2].map(|step| first + j * (n + 1) + i + step));
                regions.push(region);
            }
        }
    }
    CreateMeshRequest::new(VertexMesh {
        dim: 2,
        vertices: Reals::inline(vertices),
        cells: Indices::inline(cells),
        regions: Indices::inline(regions),
        ..Default::default()
    })
}

#[derive(Clone)]
pub struct Case {
    pub mesh: CreateMeshRequest,
    pub degree: u32,
    pub components: u32,
    pub dirichlet: Vec<Dirichlet>,
    pub form: Form,
    pub springs: Vec<BoundaryTerm>,
    pub forcing: &'static str,
    pub tractions: Vec<BoundaryTerm>,
    pub method: Method,
    pub preconditioner: Preconditioner,
}

pub struct Solved {
    pub setup: SetupInfo,
    pub solver: SolverInfo,
    pub u: Vec<f64>,
    pub summary: SolveSummary,
}

impl Case {
    /// Of degree two, with no conditions and no load.
    pub fn new(mesh: CreateMeshRequest, components: u32, form: impl Into<Form>) -> Self {
        Self {
            degree: 2,
            dirichlet: Vec::new(),
            form: form.into(),
            springs: Vec::new(),
            forcing: "",
            tractions: Vec::new(),
            method: Method::Unspecified,
            preconditioner: Preconditioner::Unspecified,
            mesh,
            components,
        }
    }

    pub async fn solve(&self, session: &Session) -> Result<Solved, Status> {
        let mesh = session.create_mesh(self.mesh.clone()).await?;
        let setup = CreateSetupRequest {
            components: self.components,
            dirichlet: self.dirichlet.clone(),
            ..CreateSetupRequest::new(&mesh, self.degree)
        };
        let setup = session.create_setup(setup).await?;
        let operator = CreateOperatorRequest {
            boundary: self.springs.clone(),
            ..CreateOperatorRequest::new(&setup.id, self.form.clone())
        };
        let solver = CreateSolverRequest {
            method: self.method.into(),
            preconditioner: self.preconditioner.into(),
            ..CreateSolverRequest::new(&session.create_operator(operator).await?.id)
        };
        let solver = session.create_solver(solver).await?;
        let load = Load { boundary: self.tractions.clone(), ..Load::forcing(self.forcing) };
        let outcome = session.run(Task::new(SolveStep::new(&solver.id, load))).await?;
        Ok(Solved { u: outcome.values(), summary: outcome.summary.unwrap(), setup, solver })
    }

    /// Solves, and compares with the exact solution at the nodes.
    pub async fn expect(&self, session: &Session, exact: &str, tolerance: f64) -> Solved {
        let what = (exact, self.method, self.preconditioner, &self.form);
        let solved = self.solve(session).await.unwrap_or_else(|error| panic!("{what:?}: {error}"));
        assert!(solved.summary.converged, "{what:?}: {:?}", solved.summary.ending());
        assert_close(&solved.u, &session.interpolate(&solved.setup, exact).await, tolerance, what);
        solved
    }
}
