//! The report of a live run and the stored record of that run agree, for seeded random flows.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use flow_runtime::input::context;
use flow_runtime::{BoxError, Context, Flow, Grace, Quorum, Rule, RunError};
use flow_store::Store;
use serde_json::{Value, json};

const TICK: Duration = Duration::from_secs(1);
const SHARED_FIELDS: [&str; 11] = [
    "task_id",
    "item",
    "status",
    "reason",
    "attempts",
    "error",
    "root_cause",
    "tolerated",
    "left_out",
    "waits",
    "status_history",
];

async fn run_attempt(ctx: &Context, tick_count: u32, failure_count: u32) -> Result<Vec<u32>, BoxError> {
    tokio::time::sleep(TICK * tick_count).await;
    if ctx.attempt() <= failure_count { Err("failure".into()) } else { Ok((0..tick_count).collect()) }
}

fn generate_flow(rng: &mut Rng) -> Flow {
    let mut flow = Flow::builder();
    let mut lists = Vec::new();
    for index in 0..rng.usize(2..9) {
        let parents: Vec<_> = (0..index).filter(|_| rng.usize(..index) < 2).collect();
        let quorum = Rule::AtLeast(Quorum::Count(1), Grace::For(Duration::ZERO));
        let rules = [Rule::AllSuccess, Rule::NoneFailed, Rule::AnyFailed, Rule::AllDone, quorum];
        let rule = if parents.is_empty() { Rule::AllSuccess } else { rng.choice(rules).unwrap() };
        let tick_count = rng.u32(..4);
        let failure_count = rng.u32(..5).saturating_sub(2);
        let task = flow.task(index).rule(rule).retries(rng.u32(..2)).retry_delay(TICK);
        let task = parents.iter().fold(task, |task, parent| task.depends_on(parent.to_string()));
        let task = if rng.u8(..4) == 0 { task.allow_failure() } else { task };
        let list = lists.iter().find(|(parent, _)| rule == Rule::AllSuccess && parents.contains(parent));
        if let Some((_, list)) = list {
            let inputs = (flow_runtime::TaskRef::<Vec<u32>>::each(*list), context());
            task.inputs(inputs).run(async move |(item, ctx)| run_attempt(ctx, tick_count, *item).await);
        } else {
            let task = task.inputs(context());
            lists.push((index, task.run(async move |ctx| run_attempt(ctx, tick_count, failure_count).await)));
        }
    }
    flow.build().unwrap()
}

/// Compares the JSON of a task or an item, and adds the fields that have a value to `seen_fields`.
fn compare_units(reported: &Value, stored: &Value, seed: u64, seen_fields: &mut BTreeSet<&str>) {
    for field in SHARED_FIELDS {
        assert_eq!(reported[field], stored[field], "`{field}` of {} with seed {seed}", stored["task_id"]);
        if ![json!(null), json!(false), json!([])].contains(&stored[field]) {
            seen_fields.insert(field);
        }
    }
    let list_items = |unit: &Value| unit["items"].as_array().cloned().unwrap_or_default();
    assert_eq!(list_items(reported).len(), list_items(stored).len(), "seed {seed}");
    for (reported, stored) in list_items(reported).iter().zip(&list_items(stored)) {
        compare_units(reported, stored, seed, seen_fields);
    }
}

#[tokio::test(start_paused = true)]
async fn a_report_agrees_with_the_stored_record() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(&directory).unwrap();
    let mut seen_fields = BTreeSet::new();
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let run = generate_flow(&mut rng).run().max_concurrency(rng.usize(1..4)).fail_fast(seed % 5 == 0);
        let run = run.journal(store.clone()).run_id(seed.to_string());
        let report = json!(run.await.or_else(RunError::into_report).unwrap());
        let record = json!(store.run(&seed.to_string()).unwrap());
        for field in
            ["run_id", "flow", "status", "trace_id", "started_at", "missed_deadline", "critical_path"]
        {
            assert_eq!(report[field], record[field], "`{field}` with seed {seed}");
        }
        for (index, reported) in report["tasks"].as_array().unwrap().iter().enumerate() {
            assert_eq!(reported["output"], record["tasks"][index]["output"], "seed {seed}");
            compare_units(reported, &record["tasks"][index], seed, &mut seen_fields);
        }
    }
    assert_eq!(seen_fields, BTreeSet::from(SHARED_FIELDS), "the flows must exercise every field");
}
