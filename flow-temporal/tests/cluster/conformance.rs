//! Each flow here runs on the local executor and on Temporal, and must leave the same record.

use std::collections::BTreeMap;
use std::time::Duration;

use flow_runtime::{
    Context, Flow, Grace, Params, Quorum, Rule, Run, RunStatus, Runner, State, TaskError, TaskRef, flow, task,
};
use flow_store::Store;
use serde_json::{Value, json};

use crate::support::{Mailbox, TestCluster, await_with_timeout};

#[task]
async fn one() -> u32 {
    1
}

#[task]
async fn broken() -> Result<u32, TaskError> {
    Err(TaskError::new(std::io::Error::other("no rows")))
}

#[task(depends_on = [broken])]
async fn blocked(broken: &u32) -> u32 {
    *broken
}

#[task(depends_on = [one], when = |one: &u32| *one > 1)]
async fn skipped() -> u32 {
    2
}

#[task(depends_on = [one], when = |one: &u32| if *one == 1 { Err("no answer") } else { Ok(true) })]
async fn failing_condition() {}

#[task(depends_on = [one, skipped], rule = none_failed)]
fn join(one: Option<&u32>, skipped: Option<&u32>) -> (Option<u32>, Option<u32>) {
    (one.copied(), skipped.copied())
}

#[task(depends_on = [broken], rule = any_failed)]
async fn alert(ctx: &Context) -> bool {
    ctx.failures().iter().any(|task| task.task_id == "broken")
}

#[task]
fn panics() {
    panic!("out of range")
}

#[task]
async fn cleanup(ctx: &Context) -> BTreeMap<String, String> {
    let describe_failure = |task: flow_runtime::TaskReport| {
        (format!("{}{:?}", task.task_id, task.item), format!("{:?}", task.error))
    };
    ctx.failures().into_iter().map(describe_failure).collect()
}

flow! { rules { tasks: [one, broken, blocked, skipped, failing_condition, join, alert, panics], finally: [cleanup] } }

#[task(retries = 3, retry_delay = "50ms", backoff = 2.0)]
async fn flaky(ctx: &Context) -> Result<(String, usize), &'static str> {
    if ctx.attempt() < 3 {
        Err("reset")
    } else {
        Ok((ctx.idempotency_key(), ctx.metadata().status_history.len()))
    }
}

#[task(retries = 3)]
async fn fails_fatally() -> Result<(), TaskError> {
    Err(TaskError::fatal("no header"))
}

#[task(timeout = "100ms", retries = 1, retry_delay = "10ms")]
async fn hangs() {
    std::future::pending().await
}

#[task(timeout = "100ms")]
async fn partial(ctx: &Context) -> u32 {
    ctx.cancelled().await;
    7
}

#[task(timeout = "100ms", cancel_grace = "100ms")]
async fn ignores_cancel(_ctx: &Context) {
    std::future::pending().await
}

#[task(timeout = "100ms")]
fn spins(ctx: &Context) -> Result<(), String> {
    loop {
        ctx.check_cancel()?;
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[task(timeout = "100ms")]
async fn blocks_runtime(ctx: &Context) -> Result<(), String> {
    spins(ctx)
}

#[task(deadline = "200ms", retries = 5, retry_delay = "1ms")]
async fn overdue() {
    std::future::pending().await
}

flow! { attempts { tasks: [flaky, fails_fatally, hangs, partial, ignores_cancel, spins, blocks_runtime, overdue] } }

#[task]
async fn list(len: Params<u32>) -> Vec<u32> {
    (0..*len).collect()
}

#[task(for_each = list, retries = 1, retry_delay = "1ms")]
async fn scale(list: &u32, factor: State<u32>, ctx: &Context) -> Result<u32, &'static str> {
    if *list == 2 && ctx.attempt() == 1 { Err("once") } else { Ok(list * *factor) }
}

#[task(for_each = list, min_success = 50%)]
fn most(list: &u32) -> Result<u32, &'static str> {
    if *list == 1 { Err("odd one out") } else { Ok(*list) }
}

#[task(depends_on = [scale, most])]
async fn sum(scale: &[u32], most: &[Option<u32>]) -> u32 {
    scale.iter().chain(most.iter().flatten()).sum()
}

flow! { items { tasks: [list, scale, most, sum], finally: [cleanup] } }

/// A value that does not round-trip through JSON.
type NonJsonValue = (Option<Option<u8>>, u128, BTreeMap<(u8, u8), f64>);

#[task(depends_on = [items])]
async fn after() -> NonJsonValue {
    (Some(None), u128::MAX, BTreeMap::from([((1, 2), 0.1 + 0.2)]))
}

#[task(depends_on = [after])]
async fn exact(after: &NonJsonValue) -> String {
    format!("{after:?}")
}

flow! { nested { tasks: [items, after, exact] } }

#[task]
async fn straggler(mailbox: Params<Mailbox>, ctx: &Context) -> u32 {
    mailbox.wait_for_messages(ctx.trace_id(), 1).await;
    5
}

#[task(depends_on = [one, straggler], rule = at_least(1), grace = "100ms")]
async fn quorum(
    one: Option<&u32>,
    straggler: Option<&u32>,
    mailbox: Params<Mailbox>,
    ctx: &Context,
) -> [Option<u32>; 2] {
    mailbox.post_message(ctx.trace_id(), "");
    [one.copied(), straggler.copied()]
}

flow! { stragglers { tasks: [one, straggler, quorum] } }

#[task(depends_on = [endless], rule = any_failed)]
async fn report_failures(ctx: &Context) -> Vec<(String, bool)> {
    ctx.failures().into_iter().map(|task| (task.task_id, task.tolerated)).collect()
}

#[task(depends_on = [one, fails_fatally], rule = at_least(1), grace = "1h")]
async fn tolerant(ctx: &Context) -> Vec<(String, bool)> {
    ctx.failures().into_iter().map(|task| (task.task_id, task.error.unwrap().is_fatal())).collect()
}

#[task]
async fn list_tolerated(ctx: &Context) -> Vec<(String, bool)> {
    ctx.failures().into_iter().map(|task| (task.task_id, task.tolerated)).collect()
}

flow! { tolerated { tasks: [one, fails_fatally, tolerant], finally: [list_tolerated] } }

#[task]
async fn endless() {
    std::future::pending().await
}

#[task(depends_on = [endless])]
async fn never() {}

flow! { stuck { tasks: [endless, never, report_failures], finally: [cleanup] } }
flow! { failing_fast { tasks: [endless, broken, blocked, alert], finally: [cleanup] } }

/// Each task returns its start position. With a pool of size 1, only priorities determine the order.
fn build_pooled_flow() -> Flow {
    let mut flow = Flow::builder();
    flow.name("pooled").pool("db", 1);
    for priority in [3, 200, 0, 90, 17] {
        let inputs = (flow_runtime::input::params::<Mailbox>(), flow_runtime::input::context());
        flow.task(format!("p{priority}")).priority(priority).pool("db", 1).inputs(inputs).run(
            async |(mailbox, ctx)| {
                mailbox.post_message(ctx.trace_id(), "");
                Ok(mailbox.read_messages(ctx.trace_id()).len())
            },
        );
    }
    flow.build().unwrap()
}

/// A graph whose result does not depend on the order in which its tasks end.
fn build_random_flow(seed: u64) -> Flow {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut flow = Flow::builder();
    flow.name(format!("random{seed}"));
    let mut tasks: Vec<TaskRef<u64>> = Vec::new();
    for number in 0..16 {
        let parents = random.choose_multiple(tasks.iter().map(|task| task.optional()), 2);
        let rules = [
            Rule::AllSuccess,
            Rule::NoneFailed,
            Rule::AllDone,
            Rule::AtLeast(Quorum::Count(1), Grace::UntilDone),
        ];
        let rule = if parents.is_empty() { Rule::AllSuccess } else { rules[random.usize(..4)] };
        let fails = random.u8(..5) == 0;
        let runs = random.u8(..8) > 0;
        let allows_failure = random.u8(..6) == 0;
        let mut task = flow
            .task(format!("t{number}"))
            .rule(rule)
            .retries(random.u32(..2))
            .retry_delay(Duration::from_millis(1));
        task = if allows_failure { task.allow_failure() } else { task };
        task = if runs { task } else { task.when((), |()| false) };
        tasks.push(task.inputs(parents).run(async move |parents| match fails {
            true => Err("as planned".into()),
            false => Ok(parents.into_iter().flatten().fold(number, |sum, parent| sum * 3 + parent)),
        }));
    }
    flow.build().unwrap()
}

/// Replaces the timing-dependent fields with null.
fn strip_timestamps(value: impl serde::Serialize) -> Value {
    fn strip_fields(value: &mut Value) {
        const TIME_FIELDS: [&str; 8] = [
            "at",
            "started_at",
            "ended_at",
            "create_time",
            "duration_s",
            "waits",
            "critical_path",
            "trace_id",
        ];
        match value {
            Value::Object(map) => {
                map.iter_mut()
                    .filter(|(key, _)| TIME_FIELDS.contains(&key.as_str()))
                    .for_each(|(_, time)| *time = Value::Null);
                map.values_mut().for_each(strip_fields);
            }
            Value::Array(values) => values.iter_mut().for_each(strip_fields),
            _ => {}
        }
    }
    let mut value = serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap();
    strip_fields(&mut value);
    value
}

/// Removes the names of items, which a cluster does not record.
fn remove_item_names(mut value: Value) -> Value {
    match &mut value {
        Value::Object(map) => {
            map.remove("item_name");
            map.values_mut().for_each(|field| *field = remove_item_names(field.take()));
        }
        Value::Array(values) => values.iter_mut().for_each(|value| *value = remove_item_names(value.take())),
        Value::String(error) if error.contains("items failed, first item ") => {
            if let Some((start, end)) = error.find(" (").zip(error.find("): ")) {
                error.replace_range(start..=end, "");
            }
        }
        _ => {}
    }
    value
}

/// Returns the run's status.
async fn assert_conformance(fixture: &TestCluster, id: &str, run: impl Fn() -> Run) -> RunStatus {
    let store = Store::open(fixture.mailbox.0.join("store")).unwrap();
    let local =
        run().run_id(id).state(10_u32).journal(store.clone()).await.or_else(|e| e.into_report()).unwrap();
    let remote = fixture.run_to_end(run().run_id(id)).await;
    let reports = (strip_timestamps(&remote), strip_timestamps(&local));
    let records =
        (strip_timestamps(fixture.fetch_record(id).await.unwrap()), strip_timestamps(store.run(id).unwrap()));
    for (remote, local) in [reports, records] {
        let local = remove_item_names(local);
        for (remote, local) in
            remote["tasks"].as_array().unwrap().iter().zip(local["tasks"].as_array().unwrap())
        {
            assert_eq!(remote.to_string(), local.to_string(), "in the run `{id}`");
        }
        assert_eq!(remote, local);
    }
    remote.status()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn flows_end_as_they_do_locally() {
    use RunStatus::{Completed, Failed};
    let fixture = TestCluster::new().await;
    let flows = [
        rules(),
        attempts(),
        items(),
        nested(),
        stragglers(),
        stuck(),
        failing_fast(),
        tolerated(),
        build_pooled_flow(),
    ];
    (0..2).for_each(|_| fixture.spawn_worker(Runner::builder().state(10_u32).build(), &flows));
    let mailbox = || fixture.mailbox.clone();

    assert_eq!(
        assert_conformance(&fixture, "rules", || rules().run().extra(json!({ "by": "me" }))).await,
        Failed
    );
    assert_eq!(
        assert_conformance(&fixture, "part", || rules().only(["join"]).unwrap().run()).await,
        Completed
    );
    assert_eq!(assert_conformance(&fixture, "attempts", || attempts().run()).await, Failed);
    assert_eq!(assert_conformance(&fixture, "items", || items().run().params(4)).await, Completed);
    assert_eq!(assert_conformance(&fixture, "no items", || items().run().params(0)).await, Completed);
    assert_eq!(assert_conformance(&fixture, "nested", || nested().run().params(3)).await, Completed);
    assert_eq!(
        assert_conformance(&fixture, "stragglers", || stragglers().run().params(mailbox())).await,
        Completed
    );
    assert_eq!(
        assert_conformance(&fixture, "deadline", || stuck().run().deadline(Duration::from_secs(5))).await,
        Failed
    );
    assert_eq!(
        assert_conformance(&fixture, "fail fast", || failing_fast().run().fail_fast(true)).await,
        Failed
    );
    assert_eq!(assert_conformance(&fixture, "tolerated", || tolerated().run()).await, Completed);
    assert_eq!(
        assert_conformance(&fixture, "pooled", || build_pooled_flow().run().params(mailbox())).await,
        Completed
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn random_graphs_end_as_they_do_locally() {
    let fixture = TestCluster::new().await;
    let flows = (0..12).map(build_random_flow).collect::<Vec<_>>();
    fixture.spawn_worker(Runner::default(), &flows);
    let runs = flows.iter().map(|flow| assert_conformance(&fixture, flow.name(), || flow.run()));
    let statuses = futures::future::join_all(runs).await;
    assert!(statuses.contains(&RunStatus::Failed) && statuses.contains(&RunStatus::Completed));
}

#[task]
async fn awaits_cancel(mailbox: Params<Mailbox>, ctx: &Context) {
    mailbox.post_message("started", "");
    ctx.cancelled().await;
    mailbox.post_message("cancelled", "");
}

flow! { cancellable { tasks: [awaits_cancel, endless, never], finally: [cleanup] } }

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_cancel_reaches_the_tasks_and_finally_runs() {
    let fixture = TestCluster::new().await;
    fixture.spawn_worker(Runner::default(), &[cancellable()]);
    let run = || cancellable().run().params(fixture.mailbox.clone()).run_id("cancelled");
    let local = run().start().unwrap();
    await_with_timeout(fixture.mailbox.wait_for_messages("started", 1)).await;
    local.cancel();
    let local = local.await.unwrap_err().into_report().unwrap();

    let submitted = fixture.cluster.submit(run()).await.unwrap();
    await_with_timeout(fixture.mailbox.wait_for_messages("started", 2)).await;
    let live = fixture.fetch_record("cancelled").await.unwrap();
    assert_eq!(
        json!([live.run.status, live.tasks[0].status, live.tasks[2].status]),
        json!(["running", "running", "pending"])
    );
    assert!(fixture.cluster.cancel("cancelled").await.unwrap());
    let remote = await_with_timeout(submitted.wait()).await.unwrap_err().into_report().unwrap();
    assert_eq!(
        (remote.status(), fixture.mailbox.read_messages("cancelled").len()),
        (RunStatus::Cancelled, 2)
    );
    assert_eq!(strip_timestamps(remote), strip_timestamps(local));
    assert!(!fixture.cluster.cancel("cancelled").await.unwrap());
    assert_eq!(
        fixture.cluster.cancel("other").await.unwrap_err().to_string(),
        "the cluster has no run `other`"
    );
}
