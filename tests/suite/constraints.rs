//! Hanging nodes, chains, periodicity and colouring.

use std::collections::HashSet;
use std::rc::Rc;

use sumfac::element::Quadrature as Rule;

use crate::support::meshes::{straight, wavy};
use crate::support::reference::{Problem, Row, unit_helmholtz};
use crate::support::*;

const ASSEMBLIES: [Assembly; 2] = [Assembly::Atomics, Assembly::Colouring];

async fn check(rig: &Rig, problem: &Problem, what: &str) {
    let matrix = problem.assemble(&unit_helmholtz);
    for assembly in ASSEMBLIES {
        let operator =
            rig.operator(&rig.setup(problem.request(assembly)).await, helmholtz("1", "1")).await;
        matrix.check(rig, &operator, (what, assembly)).await;
    }
}

#[tokio::test]
async fn the_diagonal_beside_a_hanging_node_is_three_halves() {
    let (rig, mut problem) = (Rig::new().await, Problem::hanging(2, 1, 5));
    problem.rule = Rule::gauss(2);
    let operator = rig
        .operator(&rig.setup(problem.request(Assembly::Atomics)).await, helmholtz("1", ""))
        .await;
    let at_1_0 = problem.dofs(0)[1] as usize;
    assert_close(
        &[rig.diagonal(&operator.id).await.unwrap()[at_1_0]],
        &[1.5],
        1e-14,
        "the entry at (1, 0)",
    );
}

async fn hanging_nodes_with_any_cell_count(dim: usize, degrees: std::ops::RangeInclusive<usize>) {
    let rig = Rig::new().await;
    for degree in degrees {
        // The fine cells are all alike.
        let pair = Problem::hanging(dim, degree, 2);
        let matrices = [0, 1].map(|cell| Rc::new(pair.cell_matrix(cell, &unit_helmholtz)));
        for (n_cells, assembly) in
            [1, 2, 3, 7, 33, 1021].into_iter().zip(ASSEMBLIES.into_iter().cycle())
        {
            let problem = Problem::hanging(dim, degree, n_cells);
            let operator = rig
                .operator(&rig.setup(problem.request(assembly)).await, helmholtz("1", "1"))
                .await;
            let matrix = problem.assemble_cells(|cell| matrices[cell.min(1)].clone());
            matrix.check(&rig, &operator, (dim, degree, n_cells)).await;
        }
    }
}

#[tokio::test]
async fn hanging_nodes_in_2d() {
    hanging_nodes_with_any_cell_count(2, 1..=8).await;
}

#[tokio::test]
async fn hanging_nodes_in_3d() {
    hanging_nodes_with_any_cell_count(3, 1..=6).await;
}

#[tokio::test]
async fn hanging_nodes_in_3d_at_high_degree() {
    hanging_nodes_with_any_cell_count(3, 7..=8).await;
}

#[tokio::test]
async fn chains_pairs_in_one_cell_and_coupled_components() {
    let rig = Rig::new().await;
    for interleaved in [false, true] {
        let mut problem =
            Problem { components: 2, interleaved, ..Problem::mapped_box(&[2, 2], 2, 1, &wavy) };
        let entry =
            |local: usize, component| problem.entry(problem.dofs(0)[local], component) as u32;
        let chain_end = Row::new(entry(4, 0), &[(entry(5, 0), 0.25), (entry(0, 0), 0.75)]);
        problem.rows = vec![
            Row::new(entry(8, 0), &[(entry(8, 1), -0.5)]),
            Row::new(entry(3, 0), &[(entry(4, 0), 2.0), (entry(7, 1), -1.0)]),
            Row::new(entry(2, 0), &[(entry(0, 0), 1.0)]),
            chain_end.clone(),
            Row::new(entry(5, 0), &[]),
            chain_end,
        ];
        check(&rig, &problem, "awkward rows").await;
    }
}

#[tokio::test]
async fn a_cell_may_list_a_node_twice() {
    let rig = Rig::new().await;
    for (counts, degree) in [(&[1, 3][..], 5), (&[1, 2, 1], 3), (&[1], 2)] {
        let mut problem =
            Problem { periodic: true, ..Problem::mapped_box(counts, degree, 1, &straight) };
        for line in problem.cell_dofs.chunks_mut(degree + 1) {
            line[degree] = line[0];
        }
        check(&rig, &problem, "periodic with itself").await;
    }
}

#[tokio::test]
async fn seventy_cells_may_share_a_vertex() {
    let (rig, problem) = (Rig::new().await, Problem::fan(70, 3));
    check(&rig, &problem, "a fan").await;
    assert_eq!(rig.setup(problem.request(Assembly::Colouring)).await.n_colours, 70);
}

#[tokio::test]
async fn cells_of_one_colour_share_no_unknown() {
    let (rig, problem) = (Rig::new().await, Problem::hanging(3, 2, 33));
    let setup = rig.setup(problem.request(Assembly::Colouring)).await;
    let colours =
        rig.run(Task::new(ColoursStep { setup: setup.id })).await.unwrap().to_vec::<u32>().unwrap();
    assert_eq!((colours.len(), colours.iter().max()), (33, Some(&(setup.n_colours - 1))));
    let rows = problem.rows.iter().map(|row| (row.entry as usize, row)).collect();
    let mut claimed = HashSet::new();
    for (cell, colour) in colours.iter().enumerate() {
        let columns =
            problem.dofs(cell).iter().flat_map(|&node| problem.resolved(node as usize, &rows).0);
        let unknowns: HashSet<_> =
            columns.filter(|(_, weight)| *weight != 0.0).map(|(unknown, _)| unknown).collect();
        assert!(
            unknowns.into_iter().all(|unknown| claimed.insert((colour, unknown))),
            "cell {cell}"
        );
    }
    let coloured_box = CreateSetupRequest {
        assembly: Assembly::Colouring.into(),
        ..CreateSetupRequest::new(rough_box(&[7, 5, 6]), 2)
    };
    assert_eq!(rig.setup(coloured_box).await.n_colours, 8);
}

#[tokio::test(flavor = "multi_thread")]
async fn colouring_repeats_to_the_bit_under_load_and_after_a_restart() {
    let results = async |rig: &Rig, rounds: usize| {
        let session = rig.client.open_session().await.unwrap();
        let mut request = CreateSetupRequest::new(rough_box(&[9, 8, 7]), 3);
        let ties: Vec<_> =
            (1..200).map(|k| Row::new(61 * k, &[(7, 0.5), (61 * k + 1, 0.5)])).collect();
        request.constraints =
            Problem { rows: ties, ..Problem::fan(3, 1) }.request(Assembly::Colouring).constraints;
        request.set_assembly(Assembly::Colouring);
        let setup = session.setup(request).await;
        let operator = session.operator(&setup, helmholtz("1 + x", "1")).await;
        let x = session.upload(&noise(setup.n_dofs as usize, 2)).await.unwrap();
        let tasks = [
            Task::new(ApplyStep::new(&operator.id)).input_array(&x),
            Task::new(DiagonalStep { operator: operator.id }),
            Task::new(IntegralStep::new(&setup.id, &["u^2"])).input_array(&x),
            Task::new(NormsStep { x }),
        ];
        let mut distinct = HashSet::new();
        for task in tasks.iter().cycle().take(4 * rounds) {
            distinct.insert(
                session
                    .values(task.clone())
                    .await
                    .into_iter()
                    .map(f64::to_bits)
                    .collect::<Vec<_>>(),
            );
        }
        distinct
    };
    let rig = Rig::new().await;
    let (first, second) = tokio::join!(results(&rig, 100), results(&rig, 100));
    assert_eq!(first.len(), 4);
    assert!(first == second && first == results(&Rig::apart(|_| ()).await, 1).await);
}

#[tokio::test]
async fn constraint_values_give_the_right_hand_side_and_can_be_replaced() {
    let (rig, mut problem) = (Rig::new().await, Problem::hanging(2, 3, 7));
    let left_side_and_a_master =
        [0, 4, 8, 12, 3].map(|local| Row::new(problem.dofs(0)[local], &[]));
    problem.rows.extend(left_side_and_a_master);
    let setup = rig.setup(problem.request(Assembly::Atomics)).await;
    let operator = rig.operator(&setup, helmholtz("1", "1")).await;
    let load = rig
        .values(Task::new(IntegrateStep {
            setup: setup.id.clone(),
            terms: Some(terms("x", "")),
            ..Default::default()
        }))
        .await;

    for seed in [1, 2] {
        let values = noise(problem.rows.len(), seed);
        problem.rows.iter_mut().zip(&values).for_each(|(row, value)| row.value = *value);
        let update = UpdateSetupRequest {
            setup: setup.id.clone(),
            inhomogeneities: Reals::inline(values),
            ..Default::default()
        };
        rig.update_setup(update).await.unwrap();
        let matrix = problem.assemble(&unit_helmholtz);
        let lifted: Vec<_> =
            load.iter().zip(matrix.a_times(&matrix.g, false)).map(|(f, ag)| f - ag).collect();
        let step = |load| RightHandSideStep { operator: operator.id.clone(), load };
        for task in [Task::new(step(Some(Load::forcing("x")))), Task::new(step(None)).input(&load)]
        {
            matrix.assert_equal(
                rig.values(task).await,
                matrix.c_transposed_times(&lifted),
                "the right-hand side",
            );
        }

        let x = noise(problem.length(), 9);
        let is_free = |i| f64::from(!matrix.constrained.contains(&i));
        let expected = [
            (
                ConstraintAction::Distribute,
                matrix.c_times(&x).iter().zip(&matrix.g).map(|(x, g)| x + g).collect(),
            ),
            (ConstraintAction::DistributeHomogeneous, matrix.c_times(&x)),
            (ConstraintAction::Condense, matrix.c_transposed_times(&x)),
            (ConstraintAction::Zero, (0..x.len()).map(|i| is_free(i) * x[i]).collect()),
        ];
        for (action, expected) in expected {
            let task = Task::new(ConstrainStep { setup: setup.id.clone(), action: action.into() })
                .input(&x);
            assert_close(&rig.values(task).await, &expected, 1e-14, action);
        }
    }
}

#[tokio::test]
async fn a_box_with_fixed_sides_takes_more_rows() {
    let rig = Rig::new().await;
    let mesh = BoxMesh { cells: vec![2, 2], dirichlet: true, ..Default::default() };
    let tie = Constraints {
        dofs: Indices::inline([4]),
        offsets: Indices::inline([0, 1]),
        columns: Indices::inline([13]),
        weights: Reals::inline([2.0]),
        inhomogeneities: Reals::inline([5.0]),
    };
    let setup = rig
        .setup(CreateSetupRequest {
            components: 2,
            constraints: Some(tie),
            ..CreateSetupRequest::new(mesh, 1)
        })
        .await;
    let distributed =
        rig.values(Task::new(ConstrainStep { setup: setup.id, action: 0 }).input(&[1.0; 18])).await;
    let expected: Vec<_> =
        (0..18).map(|entry| 7.0 * f64::from(entry == 4) + f64::from(entry == 13)).collect();
    assert_eq!((setup.n_constrained, distributed), (17, expected));
}

#[tokio::test]
async fn the_weights_that_a_chain_adds_count_against_the_host_budget() {
    let rig = Rig::on(devices(), |options| options.limits.max_host_bytes = Some(16 << 20)).await;
    // u[i + 1] = u[i] + u[n + 1 + i], which resolves to n^2 / 2 weights.
    let chain = |n: u32| CreateSetupRequest {
        constraints: Some(Constraints {
            dofs: Indices::inline(Vec::from_iter(1..=n)),
            offsets: Indices::inline(Vec::from_iter((0..=n).map(|i| 2 * i))),
            columns: Indices::inline(Vec::from_iter((0..n).flat_map(|i| [i, n + 1 + i]))),
            weights: Reals::inline(vec![1.0; 2 * n as usize]),
            inhomogeneities: None,
        }),
        ..CreateSetupRequest::new(rough_box(&[2 * n]), 1)
    };
    assert_refused(rig.create_setup(chain(1000)).await, Code::ResourceExhausted, &["host memory"]);
    let setup = rig.setup(chain(300)).await;
    let step = ConstrainStep { setup: setup.id, action: ConstraintAction::Distribute.into() };
    assert_eq!(rig.values(Task::new(step).input(&[1.0; 601])).await[300], 301.0);
}
