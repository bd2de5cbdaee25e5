//! Which worker runs a task: its build, its capacity, and the data that it holds.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use flow_runtime::{Context, Flow, Params, Runner, State, Weight, flow, input, task};
use tokio::sync::oneshot;

use crate::support::{Mailbox, TestCluster, await_with_timeout, create_builder, spawn_worker};

struct WorkerName(&'static str);

fn create_named_runner(name: &'static str) -> flow_runtime::RunnerBuilder {
    Runner::builder().state(WorkerName(name))
}

#[task]
async fn get_worker_name(name: State<WorkerName>) -> String {
    name.0.to_owned()
}

flow! { worker_name { tasks: [get_worker_name] } }

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_worker_of_another_build_runs_nothing() {
    let fixture = TestCluster::new().await;
    let other = create_builder(&fixture.server).build_id("other").connect().await.unwrap();
    spawn_worker(other.worker().flow(worker_name()).runner(create_named_runner("other").build()));
    let waiting = fixture.cluster.submit(worker_name().run()).await.unwrap();
    let other_report =
        await_with_timeout(other.submit(worker_name().run()).await.unwrap().wait()).await.unwrap();
    assert_eq!(other_report.output::<get_worker_name>().unwrap(), "other");
    assert!(other.has_workers().await.unwrap() && !fixture.cluster.has_workers().await.unwrap());

    fixture.spawn_worker(create_named_runner("ours").build(), &[worker_name()]);
    assert_eq!(
        await_with_timeout(waiting.wait()).await.unwrap().output::<get_worker_name>().unwrap(),
        "ours"
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_run_that_a_worker_cannot_serve_is_refused_before_any_task() {
    let fixture = TestCluster::new().await;
    let build_flow = |retries| {
        let mut flow = Flow::builder();
        flow.task("a").retries(retries).run(async |()| Ok(()));
        flow.build().unwrap()
    };
    spawn_worker(
        fixture
            .cluster
            .worker()
            .flow(worker_name())
            .flow(build_flow(0))
            .loader(move |source| Ok(build_flow(source.parse()?))),
    );
    let submit_and_wait = async |source: Option<&str>, flow: Flow| {
        let run = flow.run().run_id("one id");
        let submitted = match source {
            Some(source) => fixture.cluster.submit_loaded(source, run).await,
            None => fixture.cluster.submit(run).await,
        };
        await_with_timeout(async { submitted?.wait().await })
            .await
            .map_or_else(|error| error.to_string(), |_| "completed".to_owned())
    };
    assert!(submit_and_wait(None, worker_name()).await.contains("`get_worker_name` needs `State<"));
    assert!(submit_and_wait(None, core_bound()).await.ends_with("the worker has no flow `core_bound`"));
    assert!(
        submit_and_wait(None, build_flow(1)).await.ends_with("flow `flow` is not the one that was submitted")
    );
    assert!(
        submit_and_wait(Some("2"), build_flow(1))
            .await
            .ends_with("the worker's `2` is not the one that was submitted")
    );
    assert!(submit_and_wait(Some("x"), build_flow(1)).await.contains("cannot load `x`: invalid digit"));
    assert_eq!(submit_and_wait(Some("1"), build_flow(1)).await, "completed");
    assert!(submit_and_wait(None, build_flow(0)).await.ends_with("already, of another flow or version"));

    let mut flow = Flow::builder();
    let socket = flow.task("socket").transient().run(async |()| Ok(()));
    flow.task("reader").inputs(socket).run(async |_| Ok(()));
    let error = fixture.cluster.submit(flow.build().unwrap().run()).await.unwrap_err();
    assert!(error.to_string().contains("`socket` is `transient`"));
}

#[task]
async fn six() -> [u8; 6] {
    [0; 6]
}

/// Returns the number of concurrent items on its worker. The timeout is shorter than the last item's queue time.
#[task(for_each = six, cpu_cores = 2, timeout = "5s")]
async fn count_concurrent(running: State<AtomicU32>) -> u32 {
    let running_count = running.fetch_add(1, Ordering::SeqCst) + 1;
    tokio::time::sleep(Duration::from_millis(1_200)).await;
    running.fetch_sub(1, Ordering::SeqCst);
    running_count
}

#[task(depends_on = [count_concurrent], cpu_cores = 64)]
async fn oversubscribed(ctx: &Context) -> usize {
    ctx.cpu_cores()
}

flow! { core_bound { tasks: [six, count_concurrent, oversubscribed] } }

#[task(memory_mb = 500)]
async fn needs_memory(name: State<WorkerName>) -> String {
    name.0.to_owned()
}

flow! { memory_bound { tasks: [needs_memory] } }

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_worker_admits_by_its_own_cores_and_memory() {
    let fixture = TestCluster::new().await;
    fixture.spawn_worker(
        create_named_runner("small").state(AtomicU32::new(0)).cpu_cores(3).memory_mb(100).build(),
        &[core_bound(), memory_bound()],
    );
    let waiting = fixture.cluster.submit(memory_bound().run()).await.unwrap();
    let report = fixture.run_to_end(core_bound().run()).await;
    assert_eq!(
        (report.output::<count_concurrent>(), report.output::<oversubscribed>()),
        (Some(&vec![1; 6]), Some(&3))
    );

    fixture.spawn_worker(create_named_runner("large").memory_mb(500).build(), &[memory_bound()]);
    let report = await_with_timeout(waiting.wait()).await.unwrap();
    assert_eq!(
        (report.output::<needs_memory>().unwrap().as_str(), report.task::<needs_memory>().unwrap().attempts),
        ("large", 1)
    );
}

/// A large output, a gate that only a large worker can run, and then readers that return their worker's name.
fn build_reader_flow(latency_tolerance: Duration) -> Flow {
    let mut flow = Flow::builder();
    let source = flow.task("source").inputs(input::params()).run(async |mailbox: Params<Mailbox>| {
        mailbox.post_message("made", "");
        Ok("x".repeat(100_000))
    });
    let gate = flow.task("gate").memory_mb(500).run(async |()| Ok(()));
    for number in 0..12 {
        let reader = flow
            .task(format!("reader{number}"))
            .depends_on(gate)
            .inputs((source, input::state::<WorkerName>()));
        let reader = reader.run(async |(_, name)| Ok(name.0.to_owned()));
        flow.weighted_edge(source, reader, Weight { data_size_mb: 500.0, priority: 0.0, latency_tolerance });
    }
    flow.build().unwrap()
}

/// The worker `a` produces the data, then `b` and `c` start. Returns the readers' workers, and the bytes moved.
async fn run_readers(tolerance: Duration, holder_stops: bool) -> (String, u64) {
    let fixture = TestCluster::new().await;
    let flow = build_reader_flow(tolerance);
    let (stop_sender, stop_receiver) = oneshot::channel::<()>();
    let holder =
        fixture.cluster.worker().flow(flow.clone()).runner(create_named_runner("a").memory_mb(100).build());
    let holder = tokio::spawn(holder.run_until(async { _ = stop_receiver.await }));
    let submitted = fixture.cluster.submit(flow.run().params(fixture.mailbox.clone())).await.unwrap();
    await_with_timeout(fixture.mailbox.wait_for_messages("made", 1)).await;
    if holder_stops {
        stop_sender.send(()).unwrap();
        await_with_timeout(holder).await.unwrap().unwrap();
    }
    for name in ["b", "c"] {
        fixture.spawn_worker(create_named_runner(name).memory_mb(500).build(), std::slice::from_ref(&flow));
    }
    let report = await_with_timeout(submitted.wait()).await.unwrap();
    assert!(report.tasks().skip(2).all(|task| task.attempts == 1));
    let worker_names =
        (0..12).map(|number| report.output_by_id::<String>(&format!("reader{number}")).unwrap().as_str());
    (worker_names.collect(), submitted.bytes_moved().await.unwrap())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_child_goes_to_the_worker_that_holds_its_data() {
    assert_eq!(run_readers(Duration::from_secs(200), false).await, ("a".repeat(12), 0));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_child_goes_to_any_worker_after_its_latency_tolerance() {
    let (worker_names, moved) = run_readers(Duration::from_secs(1), true).await;
    assert!(!worker_names.contains('a'), "{worker_names}");
    assert_eq!(
        moved,
        100_007 * ["b", "c"].iter().filter(|name| worker_names.contains(**name)).count() as u64
    );
}
