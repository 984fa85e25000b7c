//! The steps that judge, improve and write meshes.

use std::sync::Arc;

use super::{Exactly, Work};
use crate::backend::{Buffer, ElementType};
use crate::error::{Result, require, require_in};
use crate::formats::{MeshFormat, bytes_to_write_mesh, write_mesh};
use crate::mesh::least_determinants;
use crate::operator::Setup;
use crate::service::arrays::{Numbers, known};
use crate::service::{optimization, proto};
use crate::solver::{Optimization, optimize};

const USUAL_WORST_CELLS: usize = 10;
pub const MAX_WORST_CELLS: usize = 1000;

impl Work<'_> {
    fn input_positions(&mut self, setup: &Setup) -> Result<Option<Vec<f64>>> {
        let Some(input) = self.input(ElementType::F64)? else { return Ok(None) };
        let expected = setup.position_layout().n_entries();
        require!(
            input.length() == expected,
            "the input has {} entries; expected {expected} (nodes times dim)",
            input.length()
        );
        let positions = proto::Reals::download(&self.session.queue, &input)?;
        setup.accept_positions("the input", positions).map(Some)
    }

    pub(super) fn optimize(&mut self, step: &proto::OptimizeStep) -> Result<Arc<Buffer>> {
        let (setup, session, report) =
            (self.objects.setup(&step.setup)?, self.session, self.progress);
        self.check_output(setup.position_layout().n_entries(), Exactly(ElementType::F64))?;
        let _host = session.queue.host_bytes.reserve(setup.host_bytes_for_positions())?;
        let options = optimization::options(self.arrays(), setup, step)?;
        let start = self.input_positions(setup)?.map_or_else(|| setup.node_positions(), Ok)?;
        let progress = |status: &Optimization| {
            let progress =
                proto::Progress { iteration: status.iterations as u32, residual: status.residual };
            let optimization = Some(optimization::describe(status));
            report(proto::Piece { progress: Some(progress), optimization, ..Default::default() });
        };
        let (positions, status) = optimize(setup, &session.algebra, start, &options, &progress)?;
        let mesh = setup.maps_at(&positions)?;
        self.findings.optimization = Some(optimization::describe(&status));
        self.findings.quality = Some(optimization::report(
            &mesh,
            &setup.judge(&mesh)?,
            status.least_determinant,
            USUAL_WORST_CELLS,
        ));
        self.findings.warnings = status.warnings;
        self.deliver_values(&positions)
    }

    pub(super) fn quality(&mut self, step: &proto::QualityStep) -> Result<Arc<Buffer>> {
        let (setup, count) = (self.objects.setup(&step.setup)?, step.worst as usize);
        require_in("worst", count, 0..=MAX_WORST_CELLS)?;
        let degree = setup.shape().degree();
        let _host = self
            .session
            .queue
            .host_bytes
            .reserve(setup.host_bytes_for_positions() + setup.size(degree).bytes().1)?;
        let mesh =
            self.input_positions(setup)?.map_or_else(|| setup.maps(), |x| setup.maps_at(&x))?;
        let (cells, at_points) = (setup.judge(&mesh)?, least_determinants(&mesh, &setup.rule));
        let least = at_points.into_iter().fold(f64::INFINITY, f64::min);
        let count = if count > 0 { count } else { USUAL_WORST_CELLS };
        self.findings.quality = Some(optimization::report(&mesh, &cells, least, count));
        self.deliver_values(&cells.iter().map(|cell| cell.shape).collect::<Vec<_>>())
    }

    pub(super) fn write_mesh(&mut self, step: &proto::WriteMeshStep) -> Result<Arc<Buffer>> {
        let mesh = self.objects.mesh(&step.mesh)?;
        let format = match known("format", step.format)? {
            proto::MeshFormat::Unspecified | proto::MeshFormat::Gmsh => MeshFormat::Gmsh,
            proto::MeshFormat::Mfem => MeshFormat::Mfem,
            proto::MeshFormat::Vtu => MeshFormat::Vtu,
        };
        let _host =
            self.session.queue.host_bytes.reserve(bytes_to_write_mesh(mesh, format).into())?;
        let file = write_mesh(mesh, format)?;
        self.findings.warnings = file.warnings;
        self.deliver_values(&file.bytes)
    }
}
