//! Compiles a spread of kernels with NVRTC, which needs no GPU. With `--nocapture` it prints each
//! one's registers and spills.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use sumfac::Result;
use sumfac::backend::*;

use crate::support::{self, *};
use sumfac::backend::ElementType;
use support::Mapping;

/// Plans as a GPU and compiles every kernel, but holds no memory and runs nothing.
struct PaperGpu {
    gpu: Gpu,
    compiler: Compiler,
    compiled: Mutex<HashSet<String>>,
    counters: Counters,
}

struct Idle;

impl CellKernel for Idle {
    fn run(&self, _: &CellArgs, _: &[Range<usize>]) -> Result<()> {
        Ok(())
    }
}

impl MapKernel for Idle {
    fn run(&self, _: &MapArgs) -> Result<()> {
        Ok(())
    }
}

impl RowKernel for Idle {
    fn run(&self, _: &RowArgs) -> Result<()> {
        Ok(())
    }
}

impl ContractionKernel for Idle {
    fn run(&self, _: &Buffer, _: &Buffer) -> Result<()> {
        Ok(())
    }
}

impl SparseKernels for Idle {
    fn multiply(&self, _: &MatrixArgs) -> Result<()> {
        Ok(())
    }

    fn sort_rows(&self, _: &Sparsity, _: &Buffer) -> Result<()> {
        Ok(())
    }

    fn count_product(&self, _: Factors, _: &Buffer) -> Result<()> {
        Ok(())
    }

    fn list_product(&self, _: Factors, _: &Sparsity) -> Result<()> {
        Ok(())
    }

    fn sum_product(&self, _: &BlockMatrix, _: &BlockMatrix, _: &BlockMatrix) -> Result<()> {
        Ok(())
    }
}

impl PaperGpu {
    fn compile(&self, kind: &str, source: String) -> Result<Box<Idle>> {
        if self.compiled.lock().unwrap().insert(source.clone()) {
            let start = Instant::now();
            let log = self.compiler.compile(&source, &self.gpu)?.log;
            let before = |marker| log.split(marker).next().unwrap().rsplit(' ').next().unwrap();
            let [registers, stack, spills] =
                [" registers", " bytes stack frame", " bytes spill stores"].map(before);
            let seconds = start.elapsed().as_secs_f64();
            println!(
                "    {kind:9} {registers:>3} registers, {stack:>4} B local, {spills:>4} B spilled, {seconds:.1} s"
            );
            assert!(stack.parse::<u64>().unwrap() <= BackendOptions::default().max_local_bytes);
        }
        Ok(Box::new(Idle))
    }
}

impl Device for PaperGpu {
    fn name(&self) -> String {
        "paper".into()
    }

    fn backend(&self) -> &'static str {
        "cuda"
    }

    fn profile(&self) -> Profile {
        self.gpu.profile()
    }

    fn capacity(&self) -> u64 {
        u64::MAX
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn stream(self: Arc<Self>) -> Result<Arc<dyn Stream>> {
        Ok(self)
    }
}

#[allow(unsafe_code, reason = "the trait's methods are unsafe; these touch no memory")]
impl Stream for PaperGpu {
    fn allocate(&self, _: usize) -> Result<u64> {
        Ok(0)
    }

    unsafe fn free(&self, _: u64, _: usize) {}

    unsafe fn zero(&self, _: u64, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn copy(&self, _: u64, _: u64, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn write(&self, _: u64, _: &[u8]) -> Result<()> {
        Ok(())
    }

    unsafe fn read(&self, _: u64, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        Ok(Box::new(Instant::now()))
    }

    fn cell_kernel(self: Arc<Self>, spec: &CellSpec) -> Result<Box<dyn CellKernel>> {
        let kind = match spec.output {
            CellOutput::Integrate(..) => "integrate",
            CellOutput::Diagonal(..) => "diagonal",
            CellOutput::Array(_) => "store",
        };
        Ok(self.compile(kind, self.gpu.cell_source(spec))?)
    }

    fn map_kernel(self: Arc<Self>, spec: &MapSpec) -> Result<Box<dyn MapKernel>> {
        Ok(self.compile("map", self.gpu.map_source(spec))?)
    }

    fn sparse_kernels(&self) -> &dyn SparseKernels {
        &Idle
    }

    fn run_loop(&self, _: &LoopArgs) -> Result<()> {
        Ok(())
    }

    fn compile_loops(&self, sources: &[&'static LoopSource]) {
        for kernel in sources.iter().copied().map(FixedKernel::Loops).chain(FixedKernel::SPARSE) {
            self.compile(kernel.name(), kernel.source()).unwrap();
        }
    }

    fn row_kernel(self: Arc<Self>, precision: ElementType) -> Result<Box<dyn RowKernel>> {
        Ok(self.compile("rows", self.gpu.row_source(precision))?)
    }

    fn contraction_kernel(
        self: Arc<Self>,
        spec: &ContractionSpec,
    ) -> Result<Box<dyn ContractionKernel>> {
        Ok(self.compile("contract", self.gpu.contraction_source(spec))?)
    }
}

const CUDA_12: CudaVersion = CudaVersion { major: 12, minor: 4 };
const CUDA_13: CudaVersion = CudaVersion { major: 13, minor: 0 };

async fn paper_rig(gpu: Gpu) -> (Rig, Arc<PaperGpu>) {
    paper_rig_with_driver(gpu, CUDA_13).await
}

async fn paper_rig_with_driver(gpu: Gpu, driver: CudaVersion) -> (Rig, Arc<PaperGpu>) {
    let toolkit = Toolkit::new(driver, &BackendOptions::default()).unwrap();
    let compiler = toolkit.compiler(gpu.architecture).unwrap();
    println!("sm_{} with NVRTC {}", gpu.architecture, compiler.version());
    let device = Arc::new(PaperGpu {
        gpu,
        compiler,
        compiled: Mutex::default(),
        counters: Counters::default(),
    });
    (Rig::on(vec![device.clone()], |_| ()).await, device)
}

/// Compiles an operator's apply and diagonal, and returns its plan.
async fn compile(
    rig: &Rig,
    name: &str,
    setup: CreateSetupRequest,
    request: CreateOperatorRequest,
) -> OperatorInfo {
    println!("{name}");
    let setup = rig.setup(setup).await.id;
    let operator = rig.create_operator(CreateOperatorRequest { setup, ..request }).await.unwrap();
    rig.diagonal(&operator.id).await.unwrap();
    operator
}

fn on_box(dim: usize, degree: u32, points: usize, geometry_degree: u32) -> CreateSetupRequest {
    let mesh = bent_box(&vec![3; dim], geometry_degree);
    CreateSetupRequest { quadrature: gauss(points), ..CreateSetupRequest::new(mesh, degree) }
}

fn form(form: impl Into<create_operator_request::Form>) -> CreateOperatorRequest {
    CreateOperatorRequest::new("", form)
}

#[tokio::test]
#[ignore = "needs NVRTC"]
async fn the_benchmark_kernels_compile_and_get_their_plans() {
    let (rig, _) = paper_rig(Gpu::H100).await;
    for (degree, geometry_degree, stored) in
        [(1, 1, 0), (2, 1, 0), (4, 1, 0), (4, 2, 0), (4, 4, 6), (8, 1, 0)]
    {
        let name = format!("BP3, degree {degree}, geometry degree {geometry_degree}");
        let plan = compile(
            &rig,
            &name,
            on_box(3, degree, degree as usize + 2, geometry_degree),
            form(helmholtz("1", "")),
        )
        .await;
        assert_eq!(plan.stored_per_point, stored, "{name}");
    }
    assert_eq!(
        compile(&rig, "BP1", on_box(3, 4, 6, 1), form(helmholtz("", "1"))).await.stored_per_point,
        0
    );
    let collocated = CreateSetupRequest {
        quadrature: Some(Quadrature { lobatto: 8, ..Default::default() }),
        ..on_box(3, 7, 8, 1)
    };
    assert_eq!(
        compile(&rig, "BP5", collocated, form(helmholtz("1", ""))).await.stored_per_point,
        0
    );
    let plan = compile(
        &rig,
        "a costly coefficient",
        on_box(3, 4, 6, 1),
        form(helmholtz("2 + sin(x)", "")),
    )
    .await;
    assert_eq!((plan.stored_per_point, plan.inverse_jacobians()), (1, Treatment::Recomputed));
}

#[tokio::test]
#[ignore = "needs NVRTC"]
async fn dense_kernels_compile_for_every_kind_of_card() {
    let tetrahedra = |degree, geometry_degree, components| {
        let mesh =
            BoxMesh { shape: CellShape::Tetrahedron.into(), ..bent_box(&[2; 3], geometry_degree) };
        CreateSetupRequest { components, ..CreateSetupRequest::new(mesh, degree) }
    };
    let (rig, _) = paper_rig(Gpu::H100).await;
    for degree in [1, 2, 3, 5] {
        let name = format!("straight tetrahedra, degree {degree}");
        let plan = compile(&rig, &name, tetrahedra(degree, 1, 1), form(helmholtz("1", ""))).await;
        assert_eq!((plan.stored_per_cell, plan.stored_per_point), (6, 0), "{name}");
    }
    for degree in [2, 4] {
        let name = format!("curved tetrahedra, degree {degree}");
        compile(&rig, &name, tetrahedra(degree, 2, 1), form(helmholtz("1", ""))).await;
    }
    let solid = form(Elasticity { lambda: "2".into(), mu: "1".into(), ..Default::default() });
    for gpu in [Gpu::H100, Gpu { architecture: 80, ..Gpu::H100 }, Gpu::H100.as_small_card()] {
        compile(&paper_rig(gpu).await.0, "a solid", tetrahedra(4, 1, 3), solid.clone()).await;
    }
    let mut largest = tetrahedra(6, 1, 8);
    largest.mesh = Some(BoxMesh { shape: CellShape::Prism.into(), ..rough_box(&[2; 3]) }.into());
    compile(&rig, "the largest prisms", largest, form(helmholtz("1", "1"))).await;
}

#[tokio::test]
#[ignore = "needs NVRTC"]
async fn a_hessian_keeps_only_the_gradient_of_its_state() {
    let (rig, _) = paper_rig(Gpu::H100).await;
    let setup = rig
        .setup(CreateSetupRequest {
            components: 3,
            ..CreateSetupRequest::new(
                &rig.create_mesh(CreateMeshRequest::new(rough_box(&[3; 3]))).await.unwrap(),
                2,
            )
        })
        .await;
    let energy = create_operator_request::Form::Energy(
        "F = I + grad(u); inner(F, F) / cbrt(det(F))^2".into(),
    );
    assert_eq!(rig.operator(&setup, energy).await.stored_per_point, 9);
}

#[tokio::test]
#[ignore = "needs NVRTC"]
async fn every_kind_of_kernel_compiles() {
    let (rig, device) = paper_rig(Gpu::H100).await;
    let advection = Helmholtz { advection: "position".into(), ..helmholtz("1", "1") };
    for (dim, degree, points) in [(1, 15, 20), (2, 2, 4), (2, 7, 5), (3, 3, 2), (3, 15, 20)] {
        compile(
            &rig,
            &format!("{dim}D, degree {degree}, {points} points"),
            on_box(dim, degree, points, 1),
            form(advection.clone()),
        )
        .await;
    }
    let vector = CreateSetupRequest { components: 3, ..on_box(3, 4, 6, 1) };
    let elasticity = form(Elasticity { lambda: "2".into(), mu: "1".into(), ..Default::default() });
    compile(&rig, "elasticity", vector, elasticity).await;
    let across = CreateSetupRequest { mapping: Mapping::AcrossCells.into(), ..on_box(3, 3, 5, 1) };
    let single = CreateOperatorRequest {
        precision: support::ElementType::Float32.into(),
        ..form(helmholtz("1", "1"))
    };
    compile(&rig, "across cells, single precision", across, single).await;

    println!("work that runs once");
    let setup = rig
        .setup(CreateSetupRequest::new(BoxMesh { dirichlet: true, ..rough_box(&[2, 2, 2]) }, 2))
        .await;
    let x = rig.zeros(setup.vector_length, support::ElementType::Float32).await.unwrap();
    let every_function = "abs(x) + sqrt(x) + cbrt(x) + exp(x) + log(x) + sin(x) + cos(x) + tan(x) + asin(x) + acos(x) \
        + atan(x) + sinh(x) + cosh(x) + tanh(x) + floor(x) + x^y + atan2(x, y) + min(x, y) + max(x, y) + if(x <= y, x, x < z)";
    let tasks = [
        Task::new(EvaluateStep::new(&setup.id, &["u", "grad(u)", every_function])).input_array(&x),
        Task::new(IntegralStep::new(&setup.id, &["1", "u^2"])).input_array(&x),
        Task::new(InterpolateStep::new(&setup.id, "position")),
        Task::new(ConstrainStep { setup: setup.id.clone(), action: 0 }).input_array(&x),
        Task::new(NormsStep { x }),
    ];
    let sizes = [(1, 4, 6), (2, 5, 5), (3, 16, 24), (3, 16, 16), (3, 64, 64)];
    let contractions = sizes
        .into_iter()
        .flat_map(|(dim, from, to)| crate::contractions::every_operation(dim, from, to, 1));
    for task in tasks.into_iter().chain(contractions.map(|(step, x)| Task::new(step).input(&x))) {
        rig.run(task).await.unwrap();
    }
    device.compile_loops(&sumfac::solver::MULTIGRID_LOOPS);
    assert!(device.compiled.lock().unwrap().len() >= 20);
}

#[tokio::test]
#[ignore = "needs NVRTC"]
async fn a_small_old_card_stores_geometry_and_uses_global_scratch() {
    let (rig, device) = paper_rig(Gpu {
        architecture: 75,
        threads_per_multiprocessor: 1024,
        ..Gpu::H100.as_small_card()
    })
    .await;
    assert_eq!(
        compile(&rig, "a small card", on_box(3, 12, 14, 1), form(helmholtz("1", "")))
            .await
            .stored_per_point,
        6
    );
    assert!(
        device
            .compiled
            .lock()
            .unwrap()
            .iter()
            .any(|source| source.contains("TILES_IN_SHARED = false"))
    );
}

/// One small kernel from each source file, with each way of laying out a cell.
#[tokio::test]
#[ignore = "needs NVRTC 12 and 13"]
async fn the_kernels_compile_with_the_oldest_nvrtc_and_for_the_oldest_and_newest_cards() {
    for (architecture, driver) in [(70, CUDA_12), (90, CUDA_12), (100, CUDA_13), (120, CUDA_13)] {
        let (rig, device) = paper_rig_with_driver(Gpu { architecture, ..Gpu::H100 }, driver).await;
        assert_eq!(device.compiler.version().major, driver.major);
        compile(&rig, "within cells", on_box(3, 3, 5, 1), form(helmholtz("1", "1"))).await;
        compile(&rig, "across cells", on_box(3, 1, 2, 1), form(helmholtz("1", ""))).await;
        for (dim, from, to) in [(3, 4, 6), (3, 64, 64)] {
            let (step, x) = crate::contractions::every_operation(dim, from, to, 1).remove(0);
            rig.run(Task::new(step).input(&x)).await.unwrap();
        }
        device.compile_loops(&sumfac::solver::MULTIGRID_LOOPS);
        device.clone().row_kernel(ElementType::F64).unwrap();
        assert!(device.compiled.lock().unwrap().len() >= 8);
    }
}

#[tokio::test]
#[ignore = "needs NVRTC"]
async fn the_largest_expressions_compile() {
    let (rig, _) = paper_rig(Gpu::H100).await;
    let sum =
        |count, term: &dyn Fn(usize) -> String| (2..count).map(term).collect::<Vec<_>>().join("+");
    let sines = |count| form(helmholtz(&sum(count, &|k| format!("sin({k}*x)")), ""));
    let setup = rig.setup(on_box(3, 2, 4, 1)).await.id;
    let too_large = rig.create_operator(CreateOperatorRequest { setup, ..sines(510) }).await;
    assert_refused(too_large, Code::InvalidArgument, &["operations allowed"]);
    compile(&rig, "the most sines, at the largest size", on_box(3, 15, 20, 1), sines(490)).await;
    compile(&rig, "the most sines, one thread to a cell", on_box(3, 1, 3, 1), sines(490)).await;
    let coupled = sum(330, &|k| format!("{k}*x*grad(u)[{},{}]", k % 3, k / 3 % 3));
    let vector = CreateSetupRequest { components: 3, ..on_box(3, 10, 12, 2) };
    compile(&rig, "a long vector form", vector, form(terms("", &format!("({coupled})*I+grad(u)"))))
        .await;
}
