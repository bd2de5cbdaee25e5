//! Properties of random flows. Each case comes from a seed, which a failure prints.

mod flow_spec;
mod invariants;
mod oracle;

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use flow_runtime::{Flow, Grace, Quorum, Rule, Run, RunHandle, RunReport, RunStatus, Runner};

use crate::support::*;
use flow_spec::{FlowSpec, TICK, TimeMode};
use invariants::ResourceGauges;
use oracle::Outcome;

/// Prints the seed, the report and the flow when dropped during a panic.
struct FailureReporter<'a>(u64, &'a FlowSpec, &'a RunReport);

impl Drop for FailureReporter<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}\n{}\n{:?}", self.0, self.2, self.1);
        }
    }
}

/// Creates a runner with random limits, and the gauges in which tasks record their usage.
fn create_random_runner(rng: &mut Rng) -> (Runner, Arc<ResourceGauges>) {
    let limits = [[1, 2, 3, 100][rng.usize(..4)], rng.usize(2..5), rng.usize(2..4)];
    let gauges = Arc::new(ResourceGauges::new(limits));
    let runner =
        Runner::builder().max_concurrency(limits[0]).cpu_cores(limits[1]).pool("db", limits[2] as u32);
    (runner.state(gauges.clone()).build(), gauges)
}

/// Cancels the run or one of its tasks. Returns `true` if the whole run was cancelled.
fn cancel_random_target(rng: &mut Rng, flow: &Flow, run: &RunHandle) -> bool {
    if rng.u8(..4) == 0 {
        return run.cancel();
    }
    let ids: Vec<_> = flow.tasks().map(|meta| meta.task_id).collect();
    run.task_by_id(&rng.choice(ids).unwrap()).unwrap().cancel();
    false
}

/// Runs the flow of `seed` on paused time with `cancel_count` cancels, and compares with the oracle.
async fn check_random_run(seed: u64, runner: &Runner, cancel_count: u32) -> RunStatus {
    let mut rng = Rng::with_seed(seed);
    let flow_spec = FlowSpec::generate(&mut rng);
    let flow = flow_spec.build(TimeMode::Paused);
    let run = runner.run(&flow).start().unwrap();
    let mut run_cancelled = false;
    for _ in 0..cancel_count {
        // Cancel between ticks: a task that times out at the same instant would end as failed.
        tokio::time::sleep(TICK * rng.u32(..6) + Duration::from_millis(1)).await;
        run_cancelled |= cancel_random_target(&mut rng, &flow, &run);
    }
    let events = run.events();
    let report = await_report(run).await;
    let events = collect_events(events).await;
    let _reporter = FailureReporter(seed, &flow_spec, &report);
    invariants::check_invariants(&flow_spec, &events, &report);
    oracle::check_outcomes(&flow_spec, &report, cancel_count > 0, run_cancelled);
    report.status()
}

#[tokio::test(start_paused = true)]
async fn task_and_run_outcomes_match_the_oracle() {
    let mut completed_count = 0;
    for seed in 0..500 {
        let (runner, gauges) = create_random_runner(&mut Rng::with_seed(!seed));
        completed_count += u32::from(check_random_run(seed, &runner, 0).await == RunStatus::Completed);
        gauges.assert_within_limits(seed);
    }
    assert!((100..400).contains(&completed_count), "the cases are unbalanced: {completed_count} completed");
}

#[tokio::test(start_paused = true)]
async fn outcomes_match_the_oracle_under_random_cancels() {
    let mut cancelled_count = 0;
    for seed in 1_000..1_700 {
        let (runner, gauges) = create_random_runner(&mut Rng::with_seed(!seed));
        cancelled_count +=
            u32::from(check_random_run(seed, &runner, 1 + seed as u32 % 3).await == RunStatus::Cancelled);
        gauges.assert_within_limits(seed);
    }
    assert!(cancelled_count > 70, "the cases are unbalanced: {cancelled_count} cancelled");
}

#[tokio::test(start_paused = true)]
async fn runs_that_share_a_runner_all_end_within_its_limits() {
    for seed in (2_000..2_450).step_by(3) {
        let (runner, gauges) = create_random_runner(&mut Rng::with_seed(!seed));
        tokio::join!(
            check_random_run(seed, &runner, 0),
            check_random_run(seed + 1, &runner, 0),
            check_random_run(seed + 2, &runner, 0)
        );
        gauges.assert_within_limits(seed);
    }
}

#[tokio::test(start_paused = true)]
async fn fail_fast_never_changes_the_run_status_and_a_deadline_only_to_failed() {
    for seed in 3_000..3_200 {
        let mut rng = Rng::with_seed(seed);
        let flow_spec = FlowSpec::generate(&mut rng);
        let (runner, gauges) = create_random_runner(&mut rng);
        let flow = flow_spec.build(TimeMode::Paused);
        let baseline_status = await_report(runner.run(&flow)).await.status();
        for run in [runner.run(&flow).fail_fast(true), runner.run(&flow).deadline(TICK * rng.u32(..12))] {
            let run = run.start().unwrap();
            let events = run.events();
            let report = await_report(run).await;
            let events = collect_events(events).await;
            let _reporter = FailureReporter(seed, &flow_spec, &report);
            invariants::check_invariants(&flow_spec, &events, &report);
            assert_eq!(
                report.status(),
                if report.missed_deadline() { RunStatus::Failed } else { baseline_status }
            );
        }
        gauges.assert_within_limits(seed);
    }
}

/// Builds a task with `rule` whose `parents` (outcome, `allow_failure`) end at `times`.
fn build_fan_in_run(rule: Rule, parents: [(Outcome, bool); 3], times: [u64; 3]) -> Run {
    let mut flow = Flow::builder();
    for (index, ((outcome, allowed), time)) in parents.into_iter().zip(times).enumerate() {
        let gate = flow.task(format!("gate{index}")).complete_after(time);
        let parent = flow.edge(index.to_string(), "child").task(index).depends_on(gate);
        let parent = if allowed { parent.allow_failure() } else { parent };
        match outcome {
            Outcome::Completed => parent.complete_after(0),
            Outcome::Skipped => parent.skip_always(),
            _ => parent.fail_after(0),
        };
    }
    flow.task("child").rule(rule).complete_after(0);
    build_run(flow)
}

#[tokio::test(start_paused = true)]
async fn no_rule_depends_on_the_order_in_which_parents_end() {
    let outcomes = [
        (Outcome::Completed, false),
        (Outcome::Skipped, false),
        (Outcome::Failed, false),
        (Outcome::Failed, true),
    ];
    let without_grace = Rule::AtLeast(Quorum::Count(1), Grace::For(secs(0)));
    let with_grace = Rule::AtLeast(Quorum::Percent(50.0), Grace::For(secs(1)));
    for rule in [
        Rule::AllSuccess,
        Rule::NoneFailed,
        Rule::AnyFailed,
        Rule::AllDone,
        at_least(2),
        without_grace,
        with_grace,
    ] {
        for [a, b, c] in
            (0..64).map(|index| [index / 16, index / 4 % 4, index % 4]).filter(|indices| indices.is_sorted())
        {
            let parents = [outcomes[a], outcomes[b], outcomes[c]];
            let expected = oracle::evaluate_rule(rule, &parents).unwrap_or(Outcome::Completed);
            let mut statuses = Vec::new();
            for times in [[1, 3, 5], [1, 5, 3], [3, 1, 5], [3, 5, 1], [5, 1, 3], [5, 3, 1]] {
                let report = await_report(build_fan_in_run(rule, parents, times)).await;
                assert_eq!(
                    Outcome::from_report(&report.get_task("child")),
                    expected,
                    "{rule} of {parents:?} at {times:?}"
                );
                statuses.push(report.status());
            }
            assert_eq!(statuses, [statuses[0]; 6], "{rule} of {parents:?}");
        }
    }
}

/// Checks eight concurrent runs on one runner, with cancels at random events.
async fn check_concurrent_runs(round: u64) {
    let (runner, gauges) = create_random_runner(&mut Rng::with_seed(round));
    let mut runs = tokio::task::JoinSet::new();
    for seed in 8 * round..8 * (round + 1) {
        let runner = runner.clone();
        runs.spawn(async move {
            let mut rng = Rng::with_seed(seed);
            let flow_spec = FlowSpec::generate(&mut rng);
            let flow = flow_spec.build(TimeMode::Real);
            let run = runner.run(&flow).fail_fast(rng.u8(..5) == 0).start().unwrap();
            let mut cancel_triggers = run.events();
            let events = tokio::spawn(collect_events(run.events()));
            while tokio::time::timeout(HANG_TIMEOUT, cancel_triggers.next())
                .await
                .expect("the run hangs")
                .is_some()
            {
                if rng.u8(..25) == 0 {
                    cancel_random_target(&mut rng, &flow, &run);
                }
            }
            let report = await_report_within(HANG_TIMEOUT, run).await;
            let events = tokio::time::timeout(HANG_TIMEOUT, events).await.expect("a reader hangs").unwrap();
            let _reporter = FailureReporter(seed, &flow_spec, &report);
            invariants::check_invariants(&flow_spec, &events, &report);
        });
    }
    runs.join_all().await;
    gauges.assert_within_limits(round);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_runs_on_real_threads_all_end_despite_random_cancels() {
    for round in 0..30 {
        check_concurrent_runs(round).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread", worker_threads = 16)]
#[ignore = "takes ten minutes"]
async fn soak_test_neither_hangs_nor_leaks_memory() {
    let read_resident_pages = || -> u64 {
        std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap()
    };
    let mut rounds = 1_000..;
    let mut pages = Vec::new();
    for _minute in 0..10 {
        let start = std::time::Instant::now();
        while start.elapsed() < secs(60) {
            check_concurrent_runs(rounds.next().unwrap()).await;
        }
        pages.push(read_resident_pages());
    }
    println!("{} runs; resident pages by minute: {pages:?}", 8 * (rounds.start - 1_000));
    assert!(pages[9] < pages[1] + pages[1] / 4, "memory grows");
}
