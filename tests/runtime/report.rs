//! The contents of a report, as text and as JSON.

use std::collections::BTreeMap;

use anyhow::Context as _;
use flow_runtime::{Flow, Rule, RunReport, WaitedFor, flow, task};
use serde_json::json;

use crate::support::*;

#[task(pools = [db])]
async fn extract() -> Vec<u32> {
    sleep_secs(2).await;
    vec![1, 2]
}

#[task(pools = [db], allow_failure)]
async fn enrich() -> Result<(), &'static str> {
    Err("no licence")
}

#[task(depends_on = [extract], when = |extract: &[u32]| extract.is_empty())]
async fn warn() {}

#[task(depends_on = [extract], retries = 1, retry_delay = "5s")]
async fn load() -> anyhow::Result<()> {
    sleep_secs(1).await;
    Err(std::io::Error::other("disk full")).context("cannot write")
}

#[task(depends_on = [load])]
async fn publish() {}

flow! { nightly { tasks: [extract, enrich, warn, load, publish], pools: [db = 1] } }

fn get_waits(report: &RunReport, id: &str) -> Vec<(WaitedFor, u64)> {
    report.get_task(id).waits.into_iter().map(|wait| (wait.on, wait.duration.as_secs())).collect()
}

const HEADLINE: &str =
    "nightly (run r1) failed in 9.00s: 1 completed, 2 failed, 1 skipped, 1 upstream failed";
const TABLE: &str = "  extract  completed           2.00s
  enrich   failed                 0s  tolerated; waited 2.00s for the pool db
  warn     skipped
  load     failed              2.00s  2 attempts
  publish  upstream failed            because of load
critical path: extract -> load";
const ERRORS: &str = "\
load failed: cannot write
    caused by: disk full
enrich failed (tolerated): no licence";

#[tokio::test(start_paused = true)]
async fn a_report_prints_as_a_table_and_its_error_as_a_summary() {
    let error = nightly().run().run_id("r1").await.unwrap_err();
    assert_eq!(error.report().unwrap().to_string(), [HEADLINE, TABLE, ERRORS].join("\n"));
    assert_eq!(format!("{error:?}"), [HEADLINE, ERRORS].join("\n"));
}

#[tokio::test(start_paused = true)]
async fn a_large_report_prints_only_the_failed_tasks() {
    let mut flow = Flow::builder();
    for index in 0..200 {
        flow.task(index).run(async move |()| if index == 150 { Err("boom".into()) } else { Ok(()) });
    }
    let text = await_report(build_run(flow).run_id("r1")).await.to_string();
    let expected = "flow (run r1) failed in 0s: 199 completed, 1 failed\n  150  failed        0s\n  \
                    ... and 199 more tasks\n150 failed: boom";
    assert_eq!(text, expected);
}

#[tokio::test(start_paused = true)]
async fn a_report_serializes_with_outputs_errors_and_histories() {
    let report = await_report(nightly().run().run_id("r1")).await;
    let json = json!(report);
    assert_eq!([&json["run_id"], &json["flow"], &json["status"]], ["r1", "nightly", "failed"]);

    let fields = ["task_id", "status", "reason", "attempts", "output", "error"];
    let rows: Vec<_> =
        json["tasks"].as_array().unwrap().iter().map(|row| fields.map(|key| &row[key])).collect();
    let expected = json!([
        ["extract", "completed", null, 1, [1, 2], null],
        ["enrich", "failed", "error", 1, null, "no licence"],
        ["warn", "cancelled", "skipped", 0, null, null],
        ["load", "failed", "error", 2, null, "cannot write: disk full"],
        ["publish", "cancelled", "upstream_failed", 0, null, null],
    ]);
    assert_eq!(json!(rows), expected);

    let last = &json["tasks"][0]["status_history"][2];
    assert_eq!(last["status"], "completed");
    assert_eq!(report.get_elapsed_secs(humantime::parse_rfc3339(last["at"].as_str().unwrap()).unwrap()), 2);
}

#[tokio::test(start_paused = true)]
async fn an_unserializable_output_does_not_fail_report_serialization() {
    let mut flow = Flow::builder();
    flow.task("a").run(async |()| Ok(BTreeMap::from([((1, 2), 3)])));
    assert_contains(
        json!(build_run(flow).await.unwrap())["tasks"][0]["output"].as_str().unwrap(),
        "not shown: key must be a string",
    );
}

#[tokio::test(start_paused = true)]
async fn waits_distinguish_dependencies_retry_delays_and_pools() {
    let report = await_report(nightly().run()).await;
    assert_eq!(get_waits(&report, "extract"), []);
    assert_eq!(get_waits(&report, "enrich"), [(WaitedFor::Pool("db".to_owned()), 2)]);
    assert_eq!(get_waits(&report, "load"), [(WaitedFor::Dependencies, 2), (WaitedFor::RetryDelay, 5)]);
}

#[tokio::test(start_paused = true)]
async fn waits_name_the_exhausted_resource() {
    let mut flow = Flow::builder();
    for id in ["a", "b", "c"] {
        flow.task(id).cpu_cores(1).memory_mb(100).complete_after(3);
    }
    let flow = flow.build().unwrap();
    let create_run = || flow.run().cpu_cores(8).memory_mb(1000);
    for (run, expected_resource) in [
        (create_run().max_concurrency(1), WaitedFor::Slot),
        (create_run().cpu_cores(1), WaitedFor::CpuCores),
        (create_run().memory_mb(150), WaitedFor::Memory),
    ] {
        assert_eq!(get_waits(&await_report(run).await, "c"), [(expected_resource, 6)]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_critical_path_uses_measured_durations() {
    let mut flow = Flow::builder();
    let overestimated = flow.task("overestimated").estimate(secs(100)).complete_after(1);
    let actual = flow.task("actual").estimate(secs(1)).complete_after(9);
    flow.task("join").depends_on(overestimated).depends_on(actual).complete_after(1);
    flow.task("aside").complete_after(3);
    flow.task("cleanup").finally().complete_after(1);
    assert_eq!(build_run(flow).await.unwrap().critical_path(), ["actual", "join", "cleanup"]);
}

#[tokio::test(start_paused = true)]
async fn waits_and_the_critical_path_lead_through_a_task_cancelled_while_pending() {
    let mut flow = Flow::builder();
    let slow = flow.task("slow").complete_after(10);
    let between = flow.task("between").depends_on(slow).complete_after(1);
    flow.task("last").depends_on(between).rule(Rule::AllDone).complete_after(1);
    let run = build_run(flow).start().unwrap();
    sleep_secs(2).await;
    run.task_by_id("between").unwrap().cancel();
    let report = await_report(run).await;
    assert_eq!(get_waits(&report, "last"), [(WaitedFor::Dependencies, 10)]);
    assert_eq!(report.critical_path(), ["slow", "last"]);
}
