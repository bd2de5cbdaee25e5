//! The overhead of each feature on a no-op task, through the builder and the macros, by flow size.

use std::time::{Duration, Instant};

use flow_runtime::{
    Flow, FlowBuilder, Grace, Quorum, Rule, Run, RunReport, Runner, TaskBuilder, TaskRef, input,
};
use flow_store::Store;
use tokio::runtime::Runtime;
use tracing::instrument::WithSubscriber;

use crate::common::shape::get_layered_parents;
use crate::common::{build_runtime, compute_median, get_nanos_per_item, print_header, print_row};
use crate::declared;

const MINUTE: Duration = Duration::from_secs(60);

type AddTask = fn(TaskBuilder<'_>, &[TaskRef<u64>], &mut fastrand::Rng) -> TaskRef<u64>;

fn add_no_op(task: TaskBuilder<'_>) -> TaskRef<u64> {
    task.run(async |()| Ok(1))
}

/// `add` gets each task with its parents, which it already depends on.
fn build_graph(task_count: usize, parents: fn(usize) -> Vec<usize>, add: AddTask) -> FlowBuilder {
    let mut flow = Flow::builder();
    let mut added = Vec::new();
    let mut rng = fastrand::Rng::with_seed(1);
    flow.pool("db", 8).pool("gpu", 4);
    for index in 0..task_count {
        let parents: Vec<TaskRef<u64>> = parents(index).into_iter().map(|parent| added[parent]).collect();
        added.push(add(parents.iter().fold(flow.task(index), TaskBuilder::depends_on), &parents, &mut rng));
    }
    flow
}

fn build_layered(task_count: usize, add: AddTask) -> Flow {
    build_graph(task_count, get_layered_parents, add).build().unwrap()
}

fn build_independent(task_count: usize, add: AddTask) -> Flow {
    build_graph(task_count, |_| Vec::new(), add).build().unwrap()
}

fn build_baseline(task_count: usize) -> Flow {
    build_layered(task_count, |task, _, _| add_no_op(task))
}

fn build_for_each(items: usize) -> Flow {
    let mut flow = Flow::builder();
    let list = flow.task("list").run(async move |()| Ok((0..items as u64).collect::<Vec<_>>()));
    let each = flow.task("each").inputs(list.each()).run(async |item| Ok(item + 1));
    flow.task("sum").inputs(each).run(async move |each| {
        assert_eq!(each.iter().sum::<u64>(), (1..=items as u64).sum::<u64>());
        Ok(())
    });
    flow.build().unwrap()
}

fn build_nested(task_count: usize) -> Flow {
    nest_copies(&build_independent(9, |task, _, _| add_no_op(task)), task_count / 10)
}

fn nest_copies(inner: &Flow, count: usize) -> Flow {
    let mut flow = Flow::builder();
    (0..count).for_each(|index| _ = flow.task(index).flow(inner));
    flow.build().unwrap()
}

fn build_typed(task_count: usize) -> Flow {
    crate::flow_engine::build_flow((0..task_count).map(get_layered_parents), async |_| ()).0
}

/// Tasks of mixed sizes and priorities, all ready at once, of which the pools admit only a few.
fn build_pool_contention(task_count: usize) -> Flow {
    build_independent(task_count, |task, _, rng| {
        let task = task.priority(rng.u8(..4)).memory_mb(rng.u64(1..=64) * 16).cpu_cores(rng.u32(..=2));
        add_no_op(task.pool("db", rng.u32(1..=8)).pool("gpu", rng.u32(..=4)))
    })
}

async fn run_with_events(run: Run) -> RunReport {
    let run = run.start().unwrap();
    let mut events = run.events();
    let mut count = 0;
    while events.next().await.is_some() {
        count += 1;
    }
    assert!(count > 0);
    run.await.unwrap()
}

/// One row: the builder's flow at three sizes, and the macros' flow for `feature` at two.
fn time_feature(name: &str, feature: &str, flow: fn(usize) -> Flow, run: &dyn Fn(&Flow) -> RunReport) {
    let measure_cell = |flow: Flow, task_count: usize| {
        let sample = |_| {
            let start = Instant::now();
            let _report = run(&flow);
            start.elapsed()
        };
        let rounds = (500_000 / task_count).clamp(1, 41);
        format!("{:.0}", get_nanos_per_item(compute_median((0..rounds).map(sample).collect()), task_count))
    };
    let built = [1_000, 100_000, 1_000_000].map(|task_count| measure_cell(flow(task_count), task_count));
    let (_, declared) = declared::FEATURES.iter().find(|declared| declared.0 == feature).unwrap();
    print_row(
        name,
        built
            .into_iter()
            .chain([measure_cell(declared(), 200), measure_cell(nest_copies(&declared(), 500), 100_000)]),
    );
}

/// Measures the options that are declared in a flow.
fn benchmark_task_options(runtime: &Runtime) {
    let time_feature =
        |name: &str, flow| time_feature(name, name, flow, &|flow| runtime.block_on(flow.run()).unwrap());
    time_feature("none", build_baseline);
    time_feature("typed inputs", build_typed);
    time_feature("priorities", |task_count| {
        build_layered(task_count, |task, _, rng| add_no_op(task.priority(rng.u8(..))))
    });
    time_feature("retries, unused", |task_count| {
        build_layered(task_count, |task, _, _| add_no_op(task.retries(3)))
    });
    time_feature("timeout", |task_count| {
        build_layered(task_count, |task, _, _| add_no_op(task.timeout(MINUTE)))
    });
    const CHECKS: AddTask =
        |task, _, _| task.inputs(input::context()).run(async |ctx| Ok(ctx.check_cancel().map(|()| 1)?));
    time_feature("`check_cancel`", |task_count| build_layered(task_count, CHECKS));
    time_feature("`when`", |task_count| {
        build_layered(task_count, |task, _, _| add_no_op(task.when((), |()| true)))
    });
    const QUORUM: AddTask = |task, parents, _| match parents {
        [] => add_no_op(task),
        _ => add_no_op(task.rule(Rule::AtLeast(Quorum::Count(2), Grace::For(MINUTE)))),
    };
    time_feature("quorum with grace", |task_count| build_layered(task_count, QUORUM));
    time_feature("`transient`", |task_count| {
        build_layered(task_count, |task, _, _| task.transient().run(async |()| Ok(1)))
    });
    time_feature("`for_each` item", build_for_each);
    time_feature("nested flows of nine", build_nested);
    time_feature("a pool", |task_count| {
        build_layered(task_count, |task, _, _| add_no_op(task.pool("db", 1)))
    });
    time_feature("mixed sizes behind pools", build_pool_contention);
    const YIELDS: AddTask = |task, _, _| {
        task.run(async |()| {
            tokio::task::yield_now().await;
            Ok(1)
        })
    };
    time_feature("awaits once", |task_count| build_layered(task_count, YIELDS));
    time_feature("plain function", |task_count| {
        build_layered(task_count, |task, _, _| task.run_blocking(|()| Ok(1)))
    });
}

/// Measures the options that are set on a run, on the baseline flow.
fn benchmark_run_options(runtime: &Runtime) {
    let time_feature =
        |name: &str, run: &dyn Fn(&Flow) -> RunReport| time_feature(name, "none", build_baseline, run);
    let await_run = |run: Run| runtime.block_on(run).unwrap();
    time_feature("`max_concurrency`", &|flow| await_run(flow.run().max_concurrency(4)));
    let runner = Runner::builder().max_concurrency(4).build();
    time_feature("on a shared runner", &|flow| await_run(runner.run(flow)));
    time_feature("events, read", &|flow| runtime.block_on(run_with_events(flow.run())));
    time_feature("report as JSON", &|flow| {
        let report = await_run(flow.run());
        serde_json::to_writer(std::io::sink(), &report).unwrap();
        report
    });
    time_feature("tracing spans", &|flow| {
        runtime.block_on(flow.run().with_subscriber(tracing_subscriber::registry())).unwrap()
    });
    // On the disk of the build, since a journal in a memory file system would have nothing to sync.
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let store = Store::open(&directory).unwrap();
    time_feature("journal", &|flow| await_run(flow.run().journal(store.clone())));
}

pub fn run_benchmark() {
    let runtime = build_runtime(None);
    print_header(&["feature", "builder, 1,000 tasks", "100,000", "1,000,000", "macros, 200", "100,000"]);
    benchmark_task_options(&runtime);
    benchmark_run_options(&runtime);
}
