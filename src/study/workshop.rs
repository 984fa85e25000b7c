//! What a study works with: a device, a mesh and a degree.

use std::fmt::Arguments;
use std::sync::Arc;

use crate::backend::{Buffer, Charged, ElementType};
use crate::error::Result;
use crate::mesh::Mesh;
use crate::operator::{Setup, SetupOptions, SetupSize};
use crate::solver::{SolverOptions, Stopping};
use crate::space::{Algebra, Dirichlet};

/// Is told the stage of a study, and the iteration and the residual within it.
pub type News<'a> = &'a dyn Fn(Arguments, usize, f64);

#[derive(Clone)]
pub struct Workshop<'a> {
    pub algebra: &'a Algebra,
    pub mesh: Arc<Charged<Mesh>>,
    pub degree: usize,
    /// Those of a scalar field of some degree.
    pub options: &'a dyn Fn(usize) -> Result<SetupOptions>,
    pub solver: SolverOptions,
    pub stopping: Stopping,
    pub news: News<'a>,
}

impl Workshop<'_> {
    pub(super) fn set_up(&self, components: usize, held: Vec<Dirichlet>) -> Result<Arc<Setup>> {
        let (queue, options) = (&self.algebra.queue, (self.options)(self.degree)?);
        let options = SetupOptions { components, ..options };
        let _host = SetupSize::on_mesh(&self.mesh, &options).admit(queue)?;
        let build = || Setup::on_mesh(queue, &self.mesh, held, Default::default(), options);
        crate::mesh::parallel::timed("set-up", build).map(Arc::new)
    }

    pub(super) fn progress<'s>(&'s self, stage: &'s str) -> impl Fn(usize, f64) + 's {
        move |iteration, residual| (self.news)(format_args!("{stage}"), iteration, residual)
    }

    /// Its own, with no more than so many iterations.
    pub(super) fn stopping_within(&self, most: usize) -> Stopping {
        Stopping { max_iterations: self.stopping.max_iterations.min(most), ..self.stopping }
    }
}

pub(super) fn zeros(setup: &Setup) -> Result<Buffer> {
    setup.queue.zeros(setup.layout.n_entries(), ElementType::F64)
}
