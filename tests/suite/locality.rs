//! The short cuts that depend on a mesh's size and numbering.

use crate::support::*;

#[tokio::test]
async fn a_long_vector_is_cleared_whole_though_in_stages() {
    let rig = Rig::new().await;
    for (interleaved, assembly, points) in [
        (false, Assembly::Atomics, 6),
        (true, Assembly::Colouring, 6),
        (false, Assembly::Atomics, 0),
    ] {
        let lobatto = Some(Quadrature { lobatto: 5, ..Default::default() });
        let request = CreateSetupRequest {
            components: 2,
            interleaved,
            assembly: assembly.into(),
            quadrature: if points > 0 { gauss(points) } else { lobatto },
            ..CreateSetupRequest::new(rough_box(&[32, 32, 31]), 4)
        };
        let setup = rig.setup(request).await;
        let operator = rig.operator(&setup, helmholtz("1", "")).await.id;
        let x = rig
            .run(Task::new(InterpolateStep::new(&setup.id, "[x + 2 * z, 1 + y]")).keep())
            .await
            .unwrap()
            .array;
        let y = rig.upload(&vec![f64::NAN; setup.vector_length as usize]).await.unwrap();
        rig.run(Task::new(ApplyStep::new(&operator)).input_array(&x).output_array(&y))
            .await
            .unwrap();
        let energy = rig.values(Task::new(DotStep { x: x.clone(), y: y.clone() })).await;
        assert_close(&energy, &[6.0], 1e-10, (interleaved, assembly));
        for id in [x, y, operator, setup.id] {
            rig.delete(&id).await.unwrap();
        }
    }
}

#[tokio::test]
async fn nodes_in_random_order_give_the_same_operator() {
    const N: u32 = 60;
    let rig = Rig::new().await;
    let (shifts, n_nodes) = (noise(2 * (N as usize + 1).pow(2), 1), (N + 1).pow(2));
    let table: Vec<_> =
        (0..N * N).flat_map(|cell| [0, 1, N + 1, N + 2].map(|k| cell + cell / N + k)).collect();
    let position = |&node: &u32| {
        [node % (N + 1), node / (N + 1)]
            .into_iter()
            .zip(&shifts[2 * node as usize..])
            .map(|(i, shift)| f64::from(i) + 0.2 * shift)
    };
    let cell_nodes: Vec<_> = table.iter().flat_map(position).collect();
    let (x, mut numbers) = (noise(n_nodes as usize, 2), (0..n_nodes).collect::<Vec<_>>());
    let mut results = Vec::new();
    for _ in 0..2 {
        let cells = CellMesh {
            dim: 2,
            cell_nodes: Reals::inline(&cell_nodes[..]),
            cell_dofs: Indices::inline(
                table.iter().map(|&node| numbers[node as usize]).collect::<Vec<_>>(),
            ),
            n_dofs: n_nodes.into(),
            ..Default::default()
        };
        let operator = rig
            .operator(&rig.setup(CreateSetupRequest::new(cells, 1)).await, helmholtz("1", "1"))
            .await;
        let mut renumbered = x.clone();
        numbers.iter().zip(&x).for_each(|(&number, &x)| renumbered[number as usize] = x);
        let y = rig.times(&operator, &renumbered).await;
        results.push(numbers.iter().map(|&number| y[number as usize]).collect::<Vec<_>>());
        fastrand::Rng::with_seed(3).shuffle(&mut numbers);
    }
    assert_close(&results[1], &results[0], 1e-13, "renumbered");
}
