//! Uploads and downloads.

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::algebra::combine;
use crate::support::*;

#[tokio::test]
async fn arrays_of_every_type_come_back_whole() {
    let rig = Rig::new().await;
    let doubles = noise(700_001, 1);
    let singles: Vec<_> = doubles.iter().map(|&x| x as f32).collect();
    let indices: Vec<_> = doubles.iter().map(|x| x.to_bits() as u32).collect();
    assert!(rig.download::<f64>(&rig.upload(&doubles).await.unwrap()).await.unwrap() == doubles);
    assert!(rig.download::<f32>(&rig.upload(&singles).await.unwrap()).await.unwrap() == singles);
    let array = rig.upload(&indices).await.unwrap();
    assert!(rig.download::<u32>(&array).await.unwrap() == indices);

    // As numbers, and within the default limit on a message's size.
    let request = DownloadArrayRequest { session: rig.id.clone(), array, binary: false };
    let replies = rig.stub().download_array(request).await.unwrap().into_inner();
    let numbers: Vec<_> =
        replies.map_ok(|reply| reply.result.unwrap().values).try_concat().await.unwrap();
    assert!(numbers.into_iter().eq(indices.into_iter().map(f64::from)));
}

#[tokio::test]
async fn chunks_may_split_an_entry_and_numbers_must_fit_their_type() {
    let rig = Rig::new().await;
    let bytes = [1.5f64.to_le_bytes(), 2.5f64.to_le_bytes()].concat();
    let chunk = |range: std::ops::Range<usize>| UploadArrayRequest {
        chunk: bytes[range].to_vec().into(),
        ..Default::default()
    };
    let first = UploadArrayRequest { session: rig.id.clone(), length: 3, ..chunk(0..3) };
    let messages =
        [first, chunk(3..16), UploadArrayRequest { values: vec![7.0], ..Default::default() }];
    let array =
        rig.stub().upload_array(stream::iter(messages)).await.unwrap().into_inner().array.unwrap();
    assert_eq!(rig.download::<f64>(&array.id).await.unwrap(), [1.5, 2.5, 7.0]);

    for (value, element) in
        [(-1.0, ElementType::Uint32), (0.5, ElementType::Uint32), (1e300, ElementType::Float32)]
    {
        let request = CreateArrayRequest {
            session: rig.id.clone(),
            r#type: element.into(),
            values: vec![1.0, value],
            ..Default::default()
        };
        assert_refused(
            rig.stub().create_array(request).await,
            Code::InvalidArgument,
            &["values[1]", "cannot hold"],
        );
    }
}

#[tokio::test]
async fn a_broken_upload_leaves_the_old_contents() {
    let rig = Rig::new().await;
    let array = rig.upload(&[1.0; 100]).await.unwrap();
    let message = |bytes| UploadArrayRequest {
        session: rig.id.clone(),
        array: array.clone(),
        length: 100,
        chunk: vec![0; bytes].into(),
        ..Default::default()
    };
    let upload = async |messages: Vec<_>| rig.stub().upload_array(stream::iter(messages)).await;
    assert_refused(
        upload(vec![message(400)]).await,
        Code::InvalidArgument,
        &["after 400 of the 800 bytes"],
    );
    assert_refused(
        upload(vec![message(800), message(8)]).await,
        Code::InvalidArgument,
        &["808 bytes", "800"],
    );
    assert_refused(
        rig.overwrite(&array, &[0.0; 99]).await,
        Code::InvalidArgument,
        &["99 entries; expected 100"],
    );

    let (mut stub, half) = (rig.stub(), stream::iter([message(400)]).chain(stream::pending()));
    let call = tokio::spawn(async move { stub.upload_array(half).await });
    eventually("the upload began", async || rig.usage("device_bytes").await == 1600).await;
    call.abort();
    eventually("its buffer was freed", async || rig.usage("device_bytes").await == 800).await;
    assert_eq!(rig.download::<f64>(&array).await.unwrap(), [1.0; 100]);
}

#[tokio::test]
async fn a_download_is_not_torn_by_a_later_write() {
    let rig = Rig::new().await;
    // Far more than the windows between the two ends can hold.
    let array = rig.upload(&vec![1.0; 6 << 20]).await.unwrap();
    let request =
        DownloadArrayRequest { session: rig.id.clone(), array: array.clone(), binary: false };
    let mut replies = rig
        .stub()
        .download_array(request)
        .await
        .unwrap()
        .into_inner()
        .map_ok(|reply| reply.result.unwrap().values);
    let mut values = replies.try_next().await.unwrap().unwrap();

    let mut other_connection = Client::connect(&rig.server.address.to_string(), Default::default())
        .await
        .unwrap()
        .stub(None)
        .unwrap();
    let output = Some(Output { array: array.clone(), ..Default::default() });
    let fill = ComputeRequest {
        session: rig.id.clone(),
        output,
        step: Some(CombineStep { terms: vec![], constant: 2.0 }.into()),
        ..Default::default()
    };
    other_connection
        .compute(stream::iter([fill]))
        .await
        .unwrap()
        .into_inner()
        .message()
        .await
        .unwrap();
    values.extend(replies.try_concat().await.unwrap());
    assert!(values == vec![1.0; 6 << 20]);
    assert!(rig.values(combine(&[(1.0, &array)], 0.0)).await == vec![2.0; 6 << 20]);
}

#[tokio::test]
async fn a_set_up_keeps_its_own_copy_of_uploaded_arrays() {
    let rig = Rig::new().await;
    let (nodes, table) = (
        rig.upload(&[0.0, 1.0, 1.0, 3.0]).await.unwrap(),
        rig.upload(&[0u32, 1, 1, 2]).await.unwrap(),
    );
    let cell_dofs = Some(Indices { array: table.clone(), ..Default::default() });
    let mesh = CellMesh {
        dim: 1,
        n_dofs: 3,
        cell_nodes: Reals::resident(&nodes),
        cell_dofs,
        ..Default::default()
    };
    let setup = rig.setup(CreateSetupRequest::new(mesh, 1)).await;
    rig.overwrite(&table, &[u32::MAX; 4]).await.unwrap();
    rig.delete(&nodes).await.unwrap();
    assert_close(
        &rig.times(&rig.operator(&setup, helmholtz("", "1")).await, &[1.0; 3]).await,
        &[0.5, 1.5, 1.0],
        1e-15,
        "masses",
    );
}
