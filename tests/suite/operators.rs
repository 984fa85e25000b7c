//! Applies and diagonals against plainly assembled matrices.

use futures_util::{StreamExt, stream};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use sumfac::element::Quadrature as Rule;

use crate::support::meshes::{sheared, wavy};
use crate::support::reference::{Problem, Row, unit_helmholtz};
use crate::support::*;

/// Every term, with a diffusion tensor that is not even symmetric.
pub fn full_form(dim: usize) -> Helmholtz {
    let list = |entry: &dyn Fn(usize) -> String| {
        format!("[{}]", (0..dim).map(entry).collect::<Vec<_>>().join(", "))
    };
    let row = |i| {
        list(&|j| if i == j { "2 + sin(x)".into() } else { format!("0.1 * ({i} - 2 * {j} + x)") })
    };
    Helmholtz {
        diffusion: list(&row),
        advection: list(&|d| format!("{d} - x")),
        mass: "exp(x)".into(),
    }
}

pub fn full_form_at([x, ..]: &[f64; 3], (c, i): (usize, usize), (d, j): (usize, usize)) -> f64 {
    let (row, column) = (i as f64 - 1.0, j as f64 - 1.0);
    match (i, j) {
        _ if c != d => 0.0,
        (0, 0) => x.exp(),
        (0, _) => column - x,
        (_, 0) => 0.0,
        _ if i == j => 2.0 + x.sin(),
        _ => 0.1 * (row - 2.0 * column + x),
    }
}

/// Rows in a random order, which may chain but not cycle.
fn random_rows(length: usize, seed: u64) -> Vec<Row> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut entries: Vec<_> = (0..length as u32).collect();
    random.shuffle(&mut entries);
    let mut row = |k: usize| {
        let mut column = |_| (entries[random.usize(k + 1..length)], random.f64() * 2.0 - 1.0);
        Row { entry: entries[k], columns: (0..k % 4).map(&mut column).collect(), value: k as f64 }
    };
    (0..length / 4).map(&mut row).collect()
}

/// Cells per direction, degree, geometry degree (0 for affine), points and components.
type Sizes = (Vec<usize>, usize, usize, usize, usize);

async fn check_random_problem(client: &Client, choices: (Sizes, [bool; 4], u64)) {
    let ((ref counts, degree, geometry_degree, points, components), flags, seed) = choices;
    let [interleaved, coloured, across, constrained] = flags;
    let mut problem = match geometry_degree {
        0 => Problem::mapped_box(counts, degree, 2, &sheared),
        _ => Problem::mapped_box(counts, degree, geometry_degree, &wavy),
    };
    (problem.rule, problem.components, problem.interleaved) =
        (Rule::gauss(points), components, interleaved);
    if constrained {
        problem.rows = random_rows(problem.length(), seed);
    }
    let mut request =
        problem.request(if coloured { Assembly::Colouring } else { Assembly::Atomics });
    let across = across && points.max(degree + 1).pow(counts.len() as u32) * components <= 128;
    request.set_mapping(if across { Mapping::AcrossCells } else { Mapping::WithinCells });

    let session = client.open_session().await.unwrap();
    let operator = session.operator(&session.setup(request).await, full_form(counts.len())).await;
    let (matrix, x) = (problem.assemble(&full_form_at), noise(problem.length(), seed));
    matrix.check(&session, &operator, &choices).await;
    let transposed =
        Task::new(ApplyStep { transpose: true, ..ApplyStep::new(&operator.id) }).input(&x);
    matrix.assert_equal(
        session.values(transposed).await,
        matrix.apply(&x, true),
        (&choices, "transpose"),
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn random_problems_match_their_matrices() {
    let sizes =
        (prop::collection::vec(1..=3usize, 1..=3), 1..=3usize, 0..=3usize, 1..=5usize, 1..=2usize);
    let (rig, strategy) = (Rig::new().await, (sizes, any::<[bool; 4]>(), any::<u64>()));
    // Drawn first and run side by side, so that their kernels compile side by side.
    let mut seeded = TestRunner::deterministic();
    let cases = (0..40).map(|_| strategy.new_tree(&mut seeded).unwrap().current());
    stream::iter(cases)
        .for_each_concurrent(16, |case| check_random_problem(&rig.client, case))
        .await;
}

fn unusual_rules(degree: usize) -> Vec<Rule> {
    let kind = sumfac::element::RuleKind::Weighted;
    let equal_weights = |points: Vec<f64>| Rule {
        weights: vec![1.0 / points.len() as f64; points.len()],
        points,
        kind,
    };
    let (panel, ends) = (Rule::gauss(4), [0.0, 1.0 / 256.0, 1.0 / 64.0, 1.0 / 16.0, 0.25, 1.0]);
    let in_panels = |k: usize| {
        let (left, width) = (ends[k / 4], ends[k / 4 + 1] - ends[k / 4]);
        (left + width * panel.points[k % 4], width * panel.weights[k % 4])
    };
    let (points, weights) = (0..20).map(in_panels).unzip();
    let mut rules = [degree, degree + 2, degree + 6, 2 * degree + 1].map(Rule::gauss).to_vec();
    rules.extend([
        Rule::lobatto(degree + 1),
        equal_weights(vec![0.05, 0.2, 0.45, 0.7, 0.9]),
        Rule { points, weights, kind },
        equal_weights(vec![0.1, 0.5, 0.5, 0.7, 0.9]),
    ]);
    rules
}

#[tokio::test(flavor = "multi_thread")]
async fn any_rule_will_do() {
    let rig = Rig::new().await;
    for (counts, degree) in [(&[5][..], 4), (&[3, 2], 3), (&[2, 1, 1], 2)] {
        for rule in unusual_rules(degree) {
            let problem = Problem { rule, ..Problem::mapped_box(counts, degree, 1, &wavy) };
            let operator = rig
                .operator(&rig.setup(problem.request(Assembly::Atomics)).await, helmholtz("1", "1"))
                .await;
            problem.assemble(&unit_helmholtz).check(&rig, &operator, (counts, &problem.rule)).await;
        }
    }
}

#[tokio::test]
async fn any_basis_nodes_will_do() {
    let rig = Rig::new().await;
    for nodes in [Rule::gauss(4).points, vec![0.0, 0.1, 0.6, 1.0], vec![1.0, 0.0, 0.3, 0.7]] {
        let mut problem = Problem { nodes, ..Problem::mapped_box(&[2, 2], 3, 2, &wavy) };
        (problem.cell_dofs, problem.n_dofs) = ((0..64).collect(), 64);
        let operator = rig
            .operator(&rig.setup(problem.request(Assembly::Atomics)).await, helmholtz("1", "1"))
            .await;
        problem.assemble(&unit_helmholtz).check(&rig, &operator, &problem.nodes).await;
    }
}

#[tokio::test]
async fn the_destination_is_overwritten_added_to_or_the_input_itself() {
    let rig = Rig::new().await;
    let mut problem = Problem::hanging(2, 2, 5);
    problem.rows.push(Row::new(0, &[]));
    let operator = rig
        .operator(&rig.setup(problem.request(Assembly::Atomics)).await, helmholtz("1", "1"))
        .await;
    let x = noise(problem.length(), 3);
    let product = problem.assemble(&unit_helmholtz).apply(&x, false);
    for (scale, keep, old, in_place) in [
        (1.0, 0.0, f64::NAN, false),
        (1.0, 1.0, 1.0, false),
        (-2.0, 0.5, 3.0, false),
        (1.0, 0.0, 0.0, true),
        (2.0, -1.0, 0.0, true),
    ] {
        let input = rig.upload(&x).await.unwrap();
        let before = if in_place { x.clone() } else { vec![old; x.len()] };
        let output = if in_place { input.clone() } else { rig.upload(&before).await.unwrap() };
        let step = ApplyStep { scale: Some(scale), keep, ..ApplyStep::new(&operator.id) };
        rig.run(Task::new(step).input_array(&input).output_array(&output)).await.unwrap();
        let kept = |i: usize| if keep == 0.0 { 0.0 } else { keep * before[i] };
        let expected: Vec<_> = (0..x.len()).map(|i| scale * product[i] + kept(i)).collect();
        assert_close(
            &rig.download(&output).await.unwrap(),
            &expected,
            1e-13,
            (scale, keep, in_place),
        );
        if !in_place {
            assert_eq!(
                rig.download::<f64>(&input).await.unwrap(),
                x,
                "the input is left as it was"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sessions_with_different_tables_do_not_disturb_each_other() {
    let rig = Rig::new().await;
    let work = async |degree, other_nodes: Option<Vec<f64>>| {
        let mut problem = Problem::mapped_box(&[2, 2, 1], degree, 1, &wavy);
        problem.periodic = other_nodes.is_some();
        problem.nodes = other_nodes.unwrap_or(problem.nodes);
        let session = rig.client.open_session().await.unwrap();
        let operator = session
            .operator(&session.setup(problem.request(Assembly::Atomics)).await, helmholtz("1", "1"))
            .await;
        let matrix = problem.assemble(&unit_helmholtz);
        for round in 0..10 {
            matrix.check(&session, &operator, (degree, round)).await;
        }
    };
    tokio::join!(work(2, None), work(5, None), work(2, Some(vec![0.1, 0.5, 0.9])));
}

#[tokio::test]
async fn single_precision_is_the_same_operator() {
    let rig = Rig::new().await;
    let mut hanging = Problem::hanging(3, 2, 7);
    hanging.rows.push(Row::new(0, &[]));
    for problem in [
        hanging,
        Problem::mapped_box(&[3, 2], 4, 3, &wavy),
        Problem::mapped_box(&[2, 2, 2], 3, 1, &wavy),
    ] {
        let setup = rig.setup(problem.request(Assembly::Atomics)).await;
        let request = CreateOperatorRequest::new(&setup.id, full_form(problem.dim));
        let operator = rig
            .create_operator(CreateOperatorRequest {
                precision: ElementType::Float32.into(),
                ..request
            })
            .await
            .unwrap();
        let (matrix, x) = (problem.assemble(&full_form_at), noise(problem.length(), 5));
        let single: Vec<_> = x.iter().map(|&x| x as f32).collect();
        let y: Vec<_> =
            rig.apply(&operator.id, &single).await.unwrap().into_iter().map(f64::from).collect();
        assert_close(&y, &matrix.apply(&x, false), 1e-5, "apply");
        assert_close(
            &rig.diagonal(&operator.id).await.unwrap(),
            &matrix.diagonal(),
            1e-5,
            "diagonal",
        );
        assert_refused(
            rig.apply(&operator.id, &x).await,
            Code::InvalidArgument,
            &["float64", "takes float32"],
        );
    }
}

#[tokio::test]
async fn a_small_card_gets_the_same_results() {
    let (usual, small) = (Rig::new().await, Rig::apart(|options| options.small_card = true).await);
    // At the higher degrees the tiles no longer fit in 48 KiB.
    for (degree, components) in [(3, 1), (14, 1), (9, 3)] {
        let mut answers = Vec::new();
        for rig in [&usual, &small] {
            let setup = rig
                .setup(CreateSetupRequest {
                    components,
                    ..CreateSetupRequest::new(rough_box(&[3, 2, 1]), degree)
                })
                .await;
            let operator = rig.operator(&setup, helmholtz("1", "x")).await;
            let y = rig.times(&operator, &noise(setup.vector_length as usize, 1)).await;
            answers.push((y, rig.diagonal(&operator.id).await.unwrap(), operator.weights()));
        }
        assert_close(&answers[1].0, &answers[0].0, 1e-12, degree);
        assert_close(&answers[1].1, &answers[0].1, 1e-12, degree);
        assert_eq!(answers[1].2, Treatment::Stored);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn equal_set_ups_at_once_compile_once() {
    let cache = tempfile::tempdir().unwrap();
    let rig = Rig::apart(|options| options.cache_dir = Some(cache.path().into())).await;
    let create = async |_| {
        let session = rig.client.open_session().await.unwrap();
        let setup = session.setup(CreateSetupRequest::new(rough_box(&[4, 4, 4]), 3)).await;
        let operator = session.operator(&setup, helmholtz("", "1")).await;
        session.times(&operator, &vec![1.0; setup.n_dofs as usize]).await.iter().sum()
    };
    assert_close(
        &futures_util::future::join_all((0..8).map(create)).await,
        &[1.0; 8],
        1e-13,
        "volumes",
    );
    assert_eq!(rig.usage("compilations").await, u64::from(rig.is_gpu().await));
}
