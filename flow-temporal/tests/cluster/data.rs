//! Outputs that are too large to go through Temporal.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use flow_runtime::{Params, Runner, flow, task};
use flow_temporal::Cluster;

use crate::child;
use crate::support::{TestCluster, await_with_timeout, spawn_worker};

#[task]
async fn produce(bytes: Params<usize>) -> String {
    "0123456789".repeat(*bytes / 10)
}

#[task(depends_on = [produce])]
pub async fn measure(produce: &str) -> usize {
    produce.len()
}

flow! { pub bulk { tasks: [produce, measure] } }

async fn assert_output_is_transferred(bytes: usize) {
    let fixture = TestCluster::new().await;
    spawn_worker(fixture.cluster.worker().flow(bulk()).cache_mb(0));
    let submitted = fixture.cluster.submit(bulk().run().params(bytes).run_id("bulk")).await.unwrap();
    let report = await_with_timeout(submitted.wait()).await.unwrap();
    assert_eq!(
        (report.output::<produce>().unwrap().len(), report.output::<measure>()),
        (bytes, Some(&bytes))
    );
    assert_eq!(submitted.bytes_moved().await.unwrap(), (bytes + r#"json:"""#.len()) as u64);
    assert_eq!(fixture.fetch_record("bulk").await.unwrap().tasks[0].output.as_str().unwrap().len(), bytes);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn an_output_over_temporals_limit_goes_by_reference() {
    assert_output_is_transferred(3_000_000).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal, and is long"]
async fn long_an_output_of_50_mb() {
    assert_output_is_transferred(50_000_000).await;
}

#[task]
async fn numbers() -> Vec<usize> {
    (0..300).collect()
}

#[task(for_each = numbers)]
async fn pad(numbers: &usize) -> String {
    "x".repeat(7_700 + numbers)
}

#[task(depends_on = [pad])]
async fn sum_lengths(pad: &[String]) -> usize {
    pad.iter().map(String::len).sum()
}

flow! { gathered { tasks: [numbers, pad, sum_lengths] } }

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn small_outputs_may_add_up_to_more_than_temporals_limit() {
    let fixture = TestCluster::new().await;
    fixture.spawn_worker(Runner::default(), &[gathered()]);
    assert_eq!(
        fixture.run_to_end(gathered().run()).await.output::<sum_lengths>(),
        Some(&(7_700..8_000).sum())
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_missing_or_damaged_object_is_named() {
    let fixture = TestCluster::new().await;
    fixture.spawn_worker(Runner::default(), &[bulk()]);
    let run = || bulk().run().params(20_000).run_id("bulk");
    let report = fixture.run_to_end(run()).await;

    let elsewhere = Cluster::builder(fixture.mailbox.0.join("elsewhere").to_str().unwrap())
        .address(fixture.server.get_address());
    let error = elsewhere.build_id("test").connect().await.unwrap().submit(run()).await.unwrap().wait().await;
    assert!(error.unwrap_err().to_string().ends_with("every process must be given the same one"));

    let mut objects =
        fixture.mailbox.0.join(format!("objects/runs/{}/0", report.trace_id())).read_dir().unwrap();
    std::fs::write(objects.next().unwrap().unwrap().path(), "\"other\"").unwrap();
    let error = fixture.cluster.submit(run()).await.unwrap().wait().await;
    assert!(error.unwrap_err().to_string().ends_with("is damaged"));
}

/// Answers one signed PUT or GET as S3 does.
fn serve_s3(stream: TcpStream, objects: &Mutex<HashMap<String, Vec<u8>>>) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> =
        reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
    assert!(header("authorization: ").unwrap().starts_with("AWS4-HMAC-SHA256 Credential=id/"));
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    let path = head[0].split(' ').nth(1).unwrap();
    let mut objects = objects.lock().unwrap();
    let mut reply = Vec::new();
    match head[0].starts_with("PUT") {
        true => _ = objects.insert(path.to_owned(), body),
        false => reply.clone_from(&objects[path]),
    }
    let fixed =
        "HTTP/1.1 200 OK\r\nconnection: close\r\netag: \"1\"\r\nlast-modified: Fri, 01 Jan 2027 00:00:00 GMT";
    write!(&stream, "{fixed}\r\ncontent-length: {}\r\n\r\n", reply.len()).unwrap();
    (&stream).write_all(&reply).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn outputs_go_through_s3() {
    let fixture = TestCluster::new().await;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let objects = Arc::default();
    let served = Arc::clone(&objects);
    std::thread::spawn(move || listener.incoming().for_each(|stream| serve_s3(stream.unwrap(), &served)));
    let settings = [
        ("AWS_ENDPOINT", &*endpoint),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
    ];
    let spawn = |role| {
        child::spawn_child(
            role,
            &fixture.server.get_address(),
            "s3://bucket/flow",
            &fixture.mailbox,
            &settings,
        )
    };
    let _processes = ["worker", "bulk"].map(spawn);
    await_with_timeout(fixture.mailbox.wait_for_messages("measured", 1)).await;
    assert_eq!(fixture.mailbox.read_messages("measured"), ["100000"]);
    let objects = objects.lock().unwrap();
    assert!(
        objects.iter().any(|(path, bytes)| path.starts_with("/bucket/flow/runs/") && bytes.len() == 100_007)
    );
}
