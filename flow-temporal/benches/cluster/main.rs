//! Flows on a development server of Temporal, which must be on the PATH: throughput beside bare
//! activities, the gain from more workers, and the bytes that locality saves.
//!
//! `cargo bench -p flow-temporal`. Workers are in this process, and share nothing but the server and a directory.

mod bare;
#[path = "../../tests/server/mod.rs"]
mod server;

use std::time::{Duration, Instant};

use flow_runtime::{Flow, Runner, TaskRef, Weight};
use flow_temporal::Cluster;
use server::Server;

/// Starts the workers of one build, and runs a warm-up flow.
async fn start_cluster(
    server: &Server,
    build: &str,
    workers: usize,
    runner: &Runner,
    flows: &[&Flow],
) -> Cluster {
    let builder = Cluster::builder(server.get_directory().to_str().unwrap()).address(server.get_address());
    let cluster = builder.build_id(build).connect().await.unwrap();
    let warm_up = build_empty_flow(20, false);
    for _ in 0..workers {
        let worker = cluster.worker().runner(runner.clone()).flow(warm_up.clone());
        let worker = flows.iter().fold(worker, |worker, &flow| worker.flow(flow.clone()));
        tokio::spawn(worker.run_until(std::future::pending()));
    }
    run_flow(&cluster, &warm_up).await;
    cluster
}

async fn run_flow(cluster: &Cluster, flow: &Flow) {
    cluster.submit(flow.run()).await.unwrap().wait().await.unwrap();
}

async fn measure_seconds(work: impl Future<Output = ()>) -> f64 {
    let started_at = Instant::now();
    work.await;
    started_at.elapsed().as_secs_f64()
}

fn build_empty_flow(task_count: u32, is_chain: bool) -> Flow {
    let mut flow = Flow::builder();
    let mut last = None::<TaskRef<u32>>;
    for number in 0..task_count {
        let parents = Vec::from_iter(last.filter(|_| is_chain));
        last = Some(flow.task(number).inputs(parents).run(async move |_| Ok(number)));
    }
    flow.build().unwrap()
}

async fn measure_throughput(server: &Server) {
    let shapes = [("chain", 30, 1, 2), ("wide", 1_000, 500, 4)];
    let flows = shapes.map(|(_, task_count, concurrency, _)| build_empty_flow(task_count, concurrency == 1));
    let cluster = start_cluster(server, "throughput", 1, &Runner::default(), &flows.each_ref()).await;
    let peer = bare::Peer::start(server.get_address()).await;
    peer.run(20, 20).await;
    for ((name, task_count, concurrency, rounds), flow) in shapes.into_iter().zip(&flows) {
        let mut flow_seconds = 0.0;
        let mut bare_seconds = 0.0;
        for _ in 0..rounds {
            flow_seconds += measure_seconds(run_flow(&cluster, flow)).await;
            bare_seconds += measure_seconds(peer.run(task_count, concurrency)).await;
        }
        let [flow_rate, bare_rate] =
            [flow_seconds, bare_seconds].map(|seconds| f64::from(rounds * task_count) / seconds);
        println!(
            "{name} of {task_count}: {flow_rate:.1} tasks/s, {bare_rate:.1} bare activities/s: {:.0}%",
            100.0 * flow_rate / bare_rate
        );
    }
}

async fn measure_scaling(server: &Server) {
    let mut flow = Flow::builder();
    for number in 0..24 {
        flow.task(number).run(async |()| {
            tokio::time::sleep(Duration::from_secs(2)).await;
            Ok(())
        });
    }
    let flow = flow.build().unwrap();
    let runner = Runner::builder().max_concurrency(4).build();
    let one = start_cluster(server, "one", 1, &runner, &[&flow]).await;
    let three = start_cluster(server, "three", 3, &runner, &[&flow]).await;
    let (one, three) =
        tokio::join!(measure_seconds(run_flow(&one, &flow)), measure_seconds(run_flow(&three, &flow)));
    println!(
        "24 sleeps of 2 s, 4 to a worker: {one:.1} s on one worker, {three:.1} s on three: {:.2}x",
        one / three
    );
}

/// Six chains of four tasks that each pass on 1 MB.
fn build_pipelines(latency_tolerance: Duration) -> Flow {
    let mut flow = Flow::builder();
    for chain in 0..6 {
        let mut last = flow.task(chain).run(async |()| Ok("x".repeat(1_000_000)));
        for step in 1..4 {
            let next = flow.task(format!("{chain}.{step}")).inputs(last).run(async |data| Ok(data.clone()));
            flow.weighted_edge(last, next, Weight { data_size_mb: 1.0, priority: 0.0, latency_tolerance });
            last = next;
        }
    }
    flow.build().unwrap()
}

async fn measure_locality(server: &Server) {
    let flows = [Duration::ZERO, Duration::from_secs(30)].map(build_pipelines);
    let cluster = start_cluster(server, "locality", 3, &Runner::default(), &flows.each_ref()).await;
    let measure_megabytes = async |flow: &Flow| {
        cluster.submit(flow.run()).await.unwrap().bytes_moved().await.unwrap() as f64 / 1e6
    };
    let without = measure_megabytes(&flows[0]).await;
    let with = measure_megabytes(&flows[1]).await;
    println!(
        "18 edges of 1 MB on three workers: {without:.1} MB fetched without locality, {with:.1} MB with it"
    );
}

#[tokio::main]
async fn main() {
    println!("Built {} optimizations.", if cfg!(debug_assertions) { "without" } else { "with" });
    let server = Server::start(false);
    measure_throughput(&server).await;
    measure_scaling(&server).await;
    measure_locality(&server).await;
}
