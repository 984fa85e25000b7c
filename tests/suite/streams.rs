//! The `Apply` stream itself.

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::support::*;

async fn mass_operator(rig: &Rig, cells: u32) -> (OperatorInfo, usize) {
    let setup = rig.setup(CreateSetupRequest::new(rough_box(&[cells; 2]), 2)).await;
    (rig.operator(&setup, helmholtz("", "1")).await, setup.n_dofs as usize)
}

fn streamed(length: usize) -> Option<Input> {
    Some(Input {
        streamed: Some(Streamed { length: length as u64, r#type: 0 }),
        ..Default::default()
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn replies_keep_their_order_and_a_steady_stream_allocates_nothing() {
    let rig = Rig::apart(|_| ()).await;
    let (operator, length) = mass_operator(&rig, 200).await;
    let allocations = rig.usage("allocations").await;
    let session = rig.id.clone();
    let requests = (1..=40).flat_map(move |k| {
        let bytes = bytes::Bytes::from(f64::from(k).to_le_bytes().repeat(length));
        let first = ApplyRequest {
            session: session.clone(),
            operator: operator.id.clone(),
            x: streamed(length),
            ..Default::default()
        };
        let chunk = |chunk| ApplyRequest { chunk, ..Default::default() };
        [first, chunk(bytes.slice(..1001)), chunk(bytes.slice(1001..))]
    });
    let mut replies = rig.stub().apply(stream::iter(requests)).await.unwrap().into_inner();
    let (mut sums, mut sum) = (Vec::new(), 0.0);
    while let Some(piece) = replies.message().await.unwrap().and_then(|reply| reply.result) {
        sum += piece.values.iter().sum::<f64>();
        assert_eq!((piece.length as usize, piece.timing.is_some()), (length, piece.last));
        if let Some(timing) = piece.timing {
            assert!(timing.kernel_seconds > 0.0 && timing.transfer_seconds > 0.0);
            sums.push(std::mem::take(&mut sum));
        }
    }
    assert_close(&sums, &Vec::from_iter((1..=40).map(f64::from)), 1e-12, "the volumes");
    assert!(rig.usage("allocations").await - allocations <= 4, "two buffers each way");
}

#[tokio::test]
async fn a_bad_request_ends_the_stream_after_the_replies_before_it() {
    let rig = Rig::new().await;
    let (operator, length) = mass_operator(&rig, 1).await;
    let inline = |length| Some(Input { values: vec![1.0; length], ..Default::default() });
    let good = ApplyRequest {
        session: rig.id.clone(),
        operator: operator.id,
        x: inline(length),
        ..Default::default()
    };
    let with_bytes =
        |count| ApplyRequest { x: streamed(length), chunk: vec![0; count].into(), ..good.clone() };
    let cases = [
        (vec![ApplyRequest { x: inline(5), ..good.clone() }], "x has 5 entries; expected 9"),
        (vec![ApplyRequest { x: None, ..good.clone() }], "the input is missing"),
        (vec![ApplyRequest { keep: 1.0, ..good.clone() }], "keep needs a resident array"),
        (vec![ApplyRequest { session: "another".into(), ..good.clone() }], "session differs"),
        (
            vec![ApplyRequest { chunk: vec![0; 8].into(), ..Default::default() }],
            "a chunk came after",
        ),
        (vec![with_bytes(8)], "after 8 of the 72 bytes"),
        (vec![with_bytes(8), good.clone()], "after 8 of the 72 bytes"),
        (vec![with_bytes(80)], "80 bytes have come"),
    ];
    for (bad, message) in cases {
        let requests = stream::iter([good.clone(), good.clone()]).chain(stream::iter(bad));
        let mut replies: Vec<_> =
            rig.stub().apply(requests).await.unwrap().into_inner().collect().await;
        assert_refused(replies.pop().unwrap(), Code::InvalidArgument, &[message]);
        assert_eq!(replies.iter().filter(|reply| reply.is_ok()).count(), 2, "{message}");
    }
}

#[tokio::test]
async fn a_stream_stops_at_its_deadline_and_when_its_session_closes() {
    let rig = Rig::new().await;
    let (operator, length) = mass_operator(&rig, 1).await;
    let x = Some(Input { values: vec![1.0; length], ..Default::default() });
    let endless = || {
        stream::repeat(ApplyRequest {
            session: rig.id.clone(),
            operator: operator.id.clone(),
            x: x.clone(),
            ..Default::default()
        })
    };

    let mut request = tonic::Request::new(endless());
    request.set_timeout(std::time::Duration::from_millis(500));
    let replies = rig.stub().apply(request).await.unwrap().into_inner();
    assert_refused(
        replies.try_for_each(async |_| Ok(())).await,
        Code::DeadlineExceeded,
        &["deadline"],
    );

    let mut replies = rig.stub().apply(endless()).await.unwrap().into_inner();
    replies.message().await.unwrap();
    let (mut stub, close) = (rig.stub(), CloseSessionRequest { session: rig.id.clone() });
    let (closed, ended) =
        tokio::join!(stub.close_session(close), replies.try_for_each(async |_| Ok(())));
    closed.unwrap();
    assert_refused(ended, Code::NotFound, &["closed"]);
    eventually("all is freed", async || {
        rig.usage("device_bytes").await + rig.usage("streams").await == 0
    })
    .await;
}
