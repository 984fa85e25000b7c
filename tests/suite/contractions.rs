//! Spectral element contractions.

use futures_util::{StreamExt, stream};
use sumfac::backend::BackendChoice;
use sumfac::element::Quadrature as Rule;

use crate::support::meshes::wavy;
use crate::support::reference::{Problem, digits};
use crate::support::*;

/// Steps with a random matrix on two variables, and their inputs.
pub fn every_operation(
    dim: u32,
    from: u32,
    to: u32,
    n_cells: u64,
) -> Vec<(ContractStep, Vec<f64>)> {
    let operations = [Contraction::Interpolate, Contraction::Gradient, Contraction::Divergence];
    let case = |operation: Contraction| {
        let matrix =
            GivenMatrix { rows: to, columns: from, entries: noise((from * to) as usize, 1) };
        let directions = if operation == Contraction::Divergence { dim } else { 1 };
        let step = ContractStep {
            operation: operation.into(),
            dim,
            n_cells,
            n_variables: 2,
            matrix: Some(contract_step::Matrix::Given(matrix)),
        };
        (step, noise(2 * n_cells as usize * (from.pow(dim) * directions) as usize, 2))
    };
    operations.into_iter().take(if from == to { 3 } else { 1 }).map(case).collect()
}

/// The documented order of operations, in the precision of `T`.
fn by_the_book<T: Copy + std::ops::Add<Output = T>>(
    step: &ContractStep,
    x: &[T],
    round: fn(f64) -> T,
    fma: fn(T, T, T) -> T,
) -> Vec<T> {
    let Some(contract_step::Matrix::Given(matrix)) = &step.matrix else { unreachable!() };
    let (dim, rows, columns) = (step.dim as usize, matrix.rows as usize, matrix.columns as usize);
    let along = |x: &[T], d: usize| {
        let inner = rows.pow(d as u32);
        let entry = |i: usize| {
            let (row, line) = (
                &matrix.entries[i / inner % rows * columns..],
                &x[i / inner / rows * columns * inner + i % inner..],
            );
            (0..columns).fold(round(-0.0), |sum, k| fma(round(row[k]), line[k * inner], sum))
        };
        (0..x.len() / columns * rows).map(entry).collect::<Vec<_>>()
    };
    match step.operation() {
        Contraction::Interpolate => (0..dim).fold(x.to_vec(), |x, d| along(&x, d)),
        Contraction::Gradient => (0..dim).flat_map(|d| along(x, d)).collect(),
        _ => {
            let terms = x.chunks(x.len() / dim).zip(0..).map(|(block, d)| along(block, d));
            terms
                .reduce(|sum, term| sum.into_iter().zip(term).map(|(a, b)| a + b).collect())
                .unwrap()
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_back_end_gives_the_bits_of_the_documented_order() {
    let (rig, small) = (Rig::new().await, Rig::apart(|options| options.small_card = true).await);
    let sizes = [
        (1, 1, 1, 5),
        (2, 1, 1, 9),
        (1, 4, 6, 1001),
        (1, 64, 2, 3),
        (2, 4, 6, 301),
        (2, 5, 5, 203),
        (2, 8, 8, 77),
        (2, 40, 40, 700),
        (3, 4, 4, 101),
        (3, 9, 3, 11),
        (3, 3, 3, 99),
        (3, 16, 24, 2),
        (3, 20, 20, 1),
        (3, 35, 7, 1),
    ];
    let cases = sizes
        .into_iter()
        .flat_map(|(dim, from, to, n_cells)| every_operation(dim, from, to, n_cells));
    let check = async |(step, x): (ContractStep, Vec<f64>)| {
        let single: Vec<_> = x.iter().map(|&x| x as f32).collect();
        let expected = (
            by_the_book(&step, &x, |x| x, f64::mul_add),
            by_the_book(&step, &single, |x| x as f32, f32::mul_add),
        );
        for rig in [&rig, &small] {
            let (session, task) =
                (rig.client.open_session().await.unwrap(), Task::new(step.clone()));
            let in_single =
                session.run(task.clone().input(&single)).await.unwrap().to_vec().unwrap();
            assert!(
                (session.values(task.input(&x)).await, in_single) == expected,
                "{:?}",
                (step.operation(), step.dim, x.len())
            );
        }
    };
    stream::iter(cases).for_each_concurrent(8, check).await;
}

#[tokio::test]
async fn the_reference_cases_have_the_same_bits_as_on_the_cpu() {
    let (rig, cpu) =
        (Rig::new().await, Rig::apart(|options| options.backend = BackendChoice::Cpu).await);
    for path in crate::command_line::cases_in("contraction") {
        let case: serde_json::Value =
            serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let (count, list) = (
            |key| case[key].as_u64().unwrap(),
            |key| serde_json::from_value::<Vec<f64>>(case[key].clone()).unwrap(),
        );
        let operation = Contraction::from_str_name(&format!(
            "CONTRACTION_{}",
            case["operation"].as_str().unwrap().to_uppercase()
        ))
        .unwrap();
        let matrix = Some(contract_step::Matrix::Given(GivenMatrix {
            rows: count("n_out") as u32,
            columns: count("n_in") as u32,
            entries: list("matrix"),
        }));
        let step = ContractStep {
            operation: operation.into(),
            dim: count("dim") as u32,
            n_cells: count("n_cells"),
            n_variables: count("n_variables"),
            matrix,
        };
        let (expected, task) = (
            by_the_book(&step, &list("input"), |x| x, f64::mul_add),
            Task::new(step).input(&list("input")),
        );
        assert!(
            rig.values(task.clone()).await == expected && cpu.values(task).await == expected,
            "{path:?}"
        );
    }
}

fn named(
    operation: Contraction,
    dim: u32,
    kind: MatrixKind,
    interval: Interval,
    nodes: NodeSet,
    to: Option<NodeSet>,
) -> ContractStep {
    let matrix =
        NamedMatrix { kind: kind.into(), interval: interval.into(), nodes: Some(nodes), to };
    ContractStep {
        operation: operation.into(),
        dim,
        n_cells: 1,
        n_variables: 0,
        matrix: Some(contract_step::Matrix::Named(matrix)),
    }
}

fn lobatto(n: usize) -> NodeSet {
    NodeSet { lobatto: n as u32, ..Default::default() }
}

/// A polynomial of the full degree in every variable, on [-1,1].
async fn check_polynomials(client: &Client, dim: usize, n: usize) {
    let (session, m) = (client.open_session().await.unwrap(), (n + 3).min(64));
    let factor = |d: usize, x: f64, slope: bool| match (0.9 - 0.1 * d as f64, n as i32 - 1) {
        (a, degree) if slope => f64::from(degree) * a * (0.1 + a * x).powi(degree - 1) + 1.0,
        (a, degree) => (0.1 + a * x).powi(degree) + x,
    };
    let sample = |points: &[f64], differentiated: usize| {
        let value = |i| {
            (0..dim)
                .map(|d| {
                    factor(d, 2.0 * points[digits(i, points.len())[d]] - 1.0, d == differentiated)
                })
                .product()
        };
        (0..points.len().pow(dim as u32)).map(value).collect::<Vec<f64>>()
    };
    let (nodes, targets) = (Rule::lobatto(n).points, Rule::gauss(m).points);
    let (values, gradient) =
        (sample(&nodes, dim), (0..dim).flat_map(|d| sample(&nodes, d)).collect::<Vec<_>>());
    let divergence =
        (0..values.len()).map(|i| gradient[i..].iter().step_by(values.len()).sum()).collect();
    let step = |operation, kind, to| {
        named(operation, dim as u32, kind, Interval::MinusOneToOne, lobatto(n), to)
    };
    let to_gauss = Some(NodeSet { gauss: m as u32, ..Default::default() });
    let cases = [
        (
            step(Contraction::Interpolate, MatrixKind::Interpolation, to_gauss),
            values.clone(),
            sample(&targets, dim),
        ),
        (step(Contraction::Gradient, MatrixKind::Derivative, None), values.clone(), gradient),
        (
            step(Contraction::Divergence, MatrixKind::Derivative, None),
            values.repeat(dim),
            divergence,
        ),
    ];
    for (step, x, expected) in cases {
        let (what, y) = (
            (step.operation(), dim, n),
            session.upload(&vec![f64::NAN; expected.len()]).await.unwrap(),
        );
        session.run(Task::new(step).input(&x).output_array(&y)).await.unwrap();
        assert_close(&session.download(&y).await.unwrap(), &expected, 1e-12, what);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn polynomials_are_exact_at_every_size() {
    let rig = Rig::new().await;
    let sizes = (2..=24).chain([33, 64]).flat_map(|n| (1..=3).map(move |dim| (dim, n)));
    stream::iter(sizes)
        .for_each_concurrent(16, |(dim, n)| check_polynomials(&rig.client, dim, n))
        .await;
}

#[tokio::test]
async fn named_matrices_have_their_entries_on_both_intervals() {
    let rig = Rig::new().await;
    let simpson = [
        lobatto(3),
        NodeSet { uniform: 3, ..Default::default() },
        NodeSet { points: vec![-1.0, 0.0, 1.0], ..Default::default() },
    ];
    // With the columns of the identity as cells, the result is the matrix's transpose.
    let transpose = async |kind, interval, nodes| {
        let step = ContractStep {
            n_cells: 3,
            ..named(Contraction::Interpolate, 1, kind, interval, nodes, None)
        };
        rig.values(Task::new(step).input(&[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0])).await
    };
    let derivative = [-1.5, -0.5, 0.5, 2.0, 0.0, -2.0, -0.5, 0.5, 1.5];
    let weak = [1.5, -0.5, 0.5, 2.0, 0.0, -2.0, -0.5, 0.5, -1.5];
    for nodes in simpson {
        assert_close(
            &transpose(MatrixKind::Derivative, Interval::MinusOneToOne, nodes.clone()).await,
            &derivative,
            1e-15,
            &nodes,
        );
        assert_close(
            &transpose(MatrixKind::WeakDerivative, Interval::MinusOneToOne, nodes.clone()).await,
            &weak,
            1e-14,
            &nodes,
        );
    }
    assert_close(
        &transpose(MatrixKind::Derivative, Interval::ZeroToOne, lobatto(3)).await,
        &derivative.map(|d| 2.0 * d),
        1e-15,
        "[0,1]",
    );
    let inner = NodeSet { points: vec![0.25, 0.5, 0.75], ..Default::default() };
    assert_close(
        &transpose(MatrixKind::Boundary, Interval::ZeroToOne, inner).await,
        &[3.0, 1.0, -3.0, -3.0, 1.0, 3.0],
        1e-15,
        "the ends",
    );
}

#[tokio::test]
async fn mismatches_give_the_expected_and_the_given_size() {
    let rig = Rig::new().await;
    let (step, x) = every_operation(2, 4, 6, 3).remove(0);
    let with_matrix = |rows, columns, length| ContractStep {
        matrix: Some(contract_step::Matrix::Given(GivenMatrix {
            rows,
            columns,
            entries: vec![1.0; length],
        })),
        ..step.clone()
    };
    let derivative = |interval, nodes| {
        named(Contraction::Gradient, 2, MatrixKind::Derivative, interval, nodes, None)
    };
    let cases = [
        (ContractStep { n_cells: 4, ..step.clone() }, "the input has 96 entries; expected 128"),
        (ContractStep { n_cells: u64::MAX, ..step.clone() }, "the input has 96 entries"),
        (
            ContractStep { operation: Contraction::Gradient.into(), ..step.clone() },
            "is 6 by 4; expected 4 by 4",
        ),
        (ContractStep { dim: 4, ..step.clone() }, "dim is 4"),
        (with_matrix(6, 4, 20), "entries has 20 entries; expected 24"),
        (with_matrix(65, 4, 260), "rows is 65; allowed are 1 to 64"),
        (derivative(Interval::Unspecified, lobatto(4)), "interval is missing"),
        (derivative(Interval::ZeroToOne, lobatto(65)), "lobatto is 65; allowed are 2 to 64"),
        (
            derivative(
                Interval::ZeroToOne,
                NodeSet { points: vec![-1.0, 1.0], ..Default::default() },
            ),
            "points[0] is -1; it must lie in [0,1]",
        ),
    ];
    for (step, message) in cases {
        assert_refused(rig.run(Task::new(step).input(&x)).await, Code::InvalidArgument, &[message]);
    }
    let short = rig.zeros(200, ElementType::Float64).await.unwrap();
    assert_refused(
        rig.run(Task::new(step).input(&x).output_array(&short)).await,
        Code::InvalidArgument,
        &["200 entries; expected 216"],
    );
}

#[tokio::test]
async fn a_set_up_gathers_scatters_and_differentiates_on_curved_cells() {
    let rig = Rig::new().await;
    for (counts, geometry_degree, assembly) in [
        (&[3, 2][..], 4, Assembly::Atomics),
        (&[2, 3, 2], 1, Assembly::Colouring),
        (&[2, 1, 2], 4, Assembly::Atomics),
    ] {
        let problem = Problem {
            components: 2,
            interleaved: true,
            ..Problem::mapped_box(counts, 4, geometry_degree, &wavy)
        };
        let (setup, x) = (rig.setup(problem.request(assembly)).await, noise(problem.length(), 1));
        let run = async |operation: CellwiseOperation, input: &[f64]| {
            rig.run(
                Task::new(CellwiseStep { setup: setup.id.clone(), operation: operation.into() })
                    .input(input),
            )
            .await
            .map(|outcome| outcome.values())
        };
        let entries: Vec<_> = (0..2)
            .flat_map(|c| problem.cell_dofs.iter().map(move |&node| 2 * node as usize + c))
            .collect();
        let (gathered, other) =
            (run(CellwiseOperation::Gather, &x).await.unwrap(), noise(entries.len(), 2));
        assert!(gathered.iter().eq(entries.iter().map(|&entry| &x[entry])));
        assert_close(
            &[dot(&run(CellwiseOperation::Scatter, &other).await.unwrap(), &x)],
            &[dot(&other, &gathered)],
            1e-13,
            "the transpose",
        );
        assert_close(
            &run(CellwiseOperation::Average, &gathered).await.unwrap(),
            &x,
            1e-15,
            "the inverse",
        );

        // Linear fields lie in the space, however curved its cells are.
        let linear = run(
            CellwiseOperation::Gather,
            &rig.interpolate(&setup, "[2*x + 3*y, 5*x - 7*y]").await,
        )
        .await
        .unwrap();
        let blocks = |values: &[f64]| {
            values
                .iter()
                .flat_map(|&value| vec![value; problem.cell_dofs.len()])
                .collect::<Vec<_>>()
        };
        let gradient = blocks(&[2.0, 5.0, 3.0, -7.0, 0.0, 0.0][..2 * counts.len()]);
        assert_close(
            &run(CellwiseOperation::Gradient, &linear).await.unwrap(),
            &gradient,
            1e-12,
            counts,
        );
        assert_close(
            &run(CellwiseOperation::Divergence, &linear.repeat(counts.len())).await.unwrap(),
            &blocks(&[5.0, -2.0]),
            1e-12,
            counts,
        );
        assert_refused(
            run(CellwiseOperation::Gradient, &[1.0; 7]).await,
            Code::InvalidArgument,
            &["has 7 entries; expected"],
        );
    }
}
