//! Set-ups that must be refused, with a message that names the cause.

use crate::support::meshes::straight;
use crate::support::reference::{Problem, Row};
use crate::support::*;

async fn assert_all_refused(cases: Vec<(CreateSetupRequest, &[&str])>) {
    let rig = Rig::new().await;
    for (request, parts) in cases {
        assert_refused(rig.create_setup(request).await, Code::InvalidArgument, parts);
    }
    assert_eq!(rig.contents().await.unwrap(), GetSessionResponse::default());
    assert_eq!(rig.usage("host_bytes").await, 0);
}

/// Two unit squares side by side, at degree 1, with a change.
fn squares(change: impl FnOnce(&mut Problem)) -> CreateSetupRequest {
    let mut problem =
        Problem::from_cells(2, 1, 1, &[(0, &straight), (0, &|[x, y, z]| [x + 1.0, y, z])]);
    change(&mut problem);
    problem.request(Assembly::Atomics)
}

#[tokio::test]
async fn bad_tables_and_rules() {
    let quadrature = |points: &[f64], weights: &[f64]| {
        squares(|problem| {
            problem.rule = sumfac::element::Quadrature {
                points: points.into(),
                weights: weights.into(),
                kind: sumfac::element::RuleKind::Weighted,
            }
        })
    };
    assert_all_refused(vec![
        (
            squares(|problem| problem.cell_dofs[6] = 6),
            &["cell_dofs[6] (node 2 of cell 1) is 6", "below n_dofs = 6"],
        ),
        (
            squares(|problem| problem.cell_dofs.truncate(7)),
            &["cell_dofs has 7 entries; expected 8"],
        ),
        (
            squares(|problem| problem.cell_nodes.truncate(15)),
            &["cell_nodes has 15 entries", "multiple of 8"],
        ),
        (squares(|problem| problem.n_dofs = 0), &["n_dofs is 0"]),
        (
            squares(|problem| problem.cell_dofs = vec![0, 1, 3, 2, 1, 4, 5, 3]),
            &["cell_dofs: cell", "puts node 3 at", "x fastest"],
        ),
        (squares(|problem| problem.nodes = vec![0.5, 0.5]), &["basis_nodes[0] and basis_nodes[1]"]),
        (squares(|problem| problem.nodes = vec![-1.0, 1.0]), &["basis_nodes[0] is -1", "[0,1]"]),
        (quadrature(&[-0.577, 0.577], &[1.0, 1.0]), &["quadrature: points[0] is -0.577"]),
        (quadrature(&[0.2, 0.8], &[1.0, 1.0]), &["sum to 2"]),
        (quadrature(&[0.2, 0.8], &[1.0]), &["weights has 1 entries; expected 2"]),
        (CreateSetupRequest { mesh: None, ..squares(|_| ()) }, &["the mesh is missing"]),
        (CreateSetupRequest { assembly: 9, ..squares(|_| ()) }, &["assembly is 9"]),
    ])
    .await;
}

#[tokio::test]
async fn invalid_cells() {
    let mut cube = Problem::from_cells(3, 2, 1, &[(0, &straight)]);
    cube.cell_nodes[21..].fill(-0.2);
    let dented = [0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.45, 0.45];
    let mut folded = Problem::from_cells(1, 1, 2, &[(0, &straight)]);
    folded.cell_nodes[1] = 0.9;
    assert_all_refused(vec![
        (cube.request(Assembly::Atomics), &["cell 0 is inverted", "at position ["]),
        (folded.request(Assembly::Atomics), &["cell 0 is inverted", "at position [1.0]"]),
        (
            squares(|problem| problem.cell_nodes[11] = f64::NAN),
            &["cell_nodes[11] is NaN", "node 1 of cell 1", "[2.0, NaN]"],
        ),
        (
            squares(|problem| problem.cell_nodes[8..].copy_from_slice(&dented)),
            &["cell 1 is inverted", "[0.45, 0.45]"],
        ),
        (
            squares(|problem| problem.cell_nodes[8..].fill(1.0)),
            &["cell 1 is inverted or collapsed"],
        ),
    ])
    .await;
}

#[tokio::test]
async fn bad_constraints() {
    let rows = |rows: &[Row]| squares(|problem| problem.rows = rows.into());
    let tie = |entry, column| Row::new(entry, &[(column, 1.0)]);
    let mut crossed_offsets = rows(&[tie(0, 1), tie(2, 1)]);
    crossed_offsets.constraints.as_mut().unwrap().offsets = Indices::inline([0, 5, 2]);
    assert_all_refused(vec![
        (
            rows(&[tie(4, 0), tie(1, 2), tie(2, 3), tie(3, 1)]),
            &["constraints: entry 1 depends on itself through entry 3"],
        ),
        (rows(&[tie(2, 2)]), &["entry 2 depends on itself"]),
        (
            rows(&[tie(2, 0), tie(3, 0), tie(2, 1)]),
            &["entry 2 is constrained twice", "rows 0 and 2"],
        ),
        (
            rows(&[Row::new(2, &[]), Row { value: 1.0, ..Row::new(2, &[]) }]),
            &["entry 2 is constrained twice"],
        ),
        (rows(&[tie(6, 0)]), &["dofs[0] is 6", "vector length 6"]),
        (rows(&[tie(0, 6)]), &["columns[0] is 6"]),
        (rows(&[Row::new(0, &[(1, f64::INFINITY)])]), &["weights[0] is inf"]),
        (rows(&[Row { value: f64::NAN, ..tie(0, 1) }]), &["inhomogeneities[0] is NaN"]),
        (crossed_offsets, &["offsets[2] is 2, below offsets[1] = 5"]),
    ])
    .await;
}

#[tokio::test]
async fn a_very_long_chain_is_resolved() {
    let (rig, n) = (Rig::new().await, 200_000);
    let chain = Constraints {
        dofs: Indices::inline(Vec::from_iter(0..n)),
        offsets: Indices::inline(Vec::from_iter(0..=n)),
        columns: Indices::inline(Vec::from_iter(1..=n)),
        weights: Reals::inline(vec![1.0; n as usize]),
        inhomogeneities: Reals::inline(vec![1.0; n as usize]),
    };
    let setup = rig
        .setup(CreateSetupRequest {
            constraints: Some(chain),
            ..CreateSetupRequest::new(rough_box(&[n]), 1)
        })
        .await;
    let counted = rig
        .values(
            Task::new(ConstrainStep { setup: setup.id, action: 0 })
                .input(&vec![0.0; n as usize + 1]),
        )
        .await;
    assert!(counted.into_iter().eq((0..=n).rev().map(f64::from)));
}

#[tokio::test]
async fn a_refusal_names_its_field_and_facts_as_data() {
    use tonic_types::StatusExt;

    let rig = Rig::new().await;
    let data = |status: tonic::Status| {
        let info = status.get_details_error_info().unwrap();
        let facts: std::collections::BTreeMap<_, _> = info.metadata.into_iter().collect();
        let field = status.get_details_bad_request().unwrap().field_violations.remove(0).field;
        format!("{} {field} {facts:?}", info.reason)
    };
    let request = CreateSetupRequest {
        quadrature: gauss(99),
        ..CreateSetupRequest::new(rough_box(&[2, 2]), 2)
    };
    assert_eq!(
        data(rig.create_setup(request).await.unwrap_err()),
        r#"OUT_OF_RANGE quadrature.gauss {"allowed": "1 to 20", "value": "99"}"#
    );
    let setup = rig.setup(CreateSetupRequest::new(rough_box(&[2, 2]), 2)).await;
    let term = BoundaryTerm { faces: Indices::inline([0]), value: "2 * v".into(), on: vec![] };
    let request = CreateOperatorRequest {
        boundary: vec![term],
        ..CreateOperatorRequest::new(&setup.id, helmholtz("1", ""))
    };
    assert_eq!(
        data(rig.create_operator(request).await.unwrap_err()),
        r#"BAD_EXPRESSION boundary[0].value {"column": "5"}"#
    );
}
