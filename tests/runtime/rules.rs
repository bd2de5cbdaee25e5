//! When a task runs given how its parents ended, and which failures a run tolerates.

use flow_runtime::{Context, Flow, Grace, Quorum, Rule, RunStatus, flow, input, task};

use crate::support::*;

#[task]
async fn eu() -> u32 {
    sleep_secs(1).await;
    1
}

#[task]
async fn us() -> u32 {
    sleep_secs(2).await;
    2
}

#[task]
async fn asia() -> u32 {
    sleep_secs(100).await;
    4
}

#[task(depends_on = [eu, us, asia], rule = at_least(2), grace = "30s")]
async fn merge(eu: Option<&u32>, us: Option<&u32>, asia: Option<&u32>) -> u32 {
    [eu, us, asia].into_iter().flatten().sum()
}

#[task(depends_on = [eu, us, asia], rule = at_least(50%), grace = until_done)]
async fn waits_for_all() {}

#[task(rule = any_failed)]
async fn page(ctx: &Context) -> Vec<String> {
    list_task_ids(ctx.failures())
}

#[task(depends_on = [us], rule = all_done)]
async fn tally(us: Option<&u32>) -> bool {
    us.is_some()
}

flow! { regions { tasks: [eu, us, asia, merge, waits_for_all] } }
flow! { alerting { tasks: [us, asia, page, tally], edges: [us -> page, asia -> page] } }

#[task(allow_failure)]
async fn optional() -> Result<u32, &'static str> {
    Err("boom")
}

#[task(depends_on = [optional])]
async fn strict(optional: Option<&u32>) -> bool {
    optional.is_some()
}

#[task(depends_on = [optional], rule = none_failed)]
async fn lenient() {}

flow! { allowing { tasks: [optional, strict, lenient] } }

#[tokio::test(start_paused = true)]
async fn a_quorum_waits_for_its_grace_period_and_lists_the_parent_that_is_still_running() {
    let report = regions().run().await.unwrap();
    assert_eq!((report.get_start_times("merge"), report.output::<merge>()), (vec![32], Some(&3)));
    assert_eq!(report.get_task("merge").left_out, ["asia"]);
    assert_eq!((report.output::<asia>(), report.get_start_times("waits_for_all")), (Some(&4), vec![100]));
}

#[tokio::test(start_paused = true)]
async fn a_grace_period_ends_when_the_last_parent_ends() {
    let run = regions().run().stub::<asia>(async |_| {
        sleep_secs(10).await;
        Ok(4)
    });
    let report = run.await.unwrap();
    assert_eq!((report.get_start_times("merge"), report.output::<merge>()), (vec![10], Some(&7)));
}

#[tokio::test(start_paused = true)]
async fn a_task_sees_the_same_inputs_on_every_attempt() {
    let mut flow = Flow::builder();
    let parents = [flow.task("quick").complete_after(1), flow.task("late").complete_after(5)];
    let merge_task = flow
        .task("merge")
        .rule(Rule::AtLeast(Quorum::Count(1), Grace::For(secs(0))))
        .retries(1)
        .retry_delay(secs(10))
        .inputs((parents.map(|parent| parent.optional()), input::context()))
        .run(async |(parents, ctx)| match ctx.attempt() {
            1 => Err("reset".into()),
            _ => Ok(parents.map(|parent| parent.is_some())),
        });
    let report = build_run(flow).await.unwrap();
    assert_eq!(
        (report.get_start_times("merge"), report.output_of(merge_task)),
        (vec![1, 11], Some(&[true, false]))
    );
}

#[tokio::test(start_paused = true)]
async fn four_of_five_meet_eighty_percent_and_a_percentage_rounds_up() {
    for (percent, status, tolerated) in [(80.0, RunStatus::Completed, 1), (80.1, RunStatus::Failed, 0)] {
        let mut flow = Flow::builder();
        for index in 0..5 {
            let part =
                if index == 2 { flow.task(index).fail_after(1) } else { flow.task(index).complete_after(1) };
            flow.edge(part, "merge");
        }
        flow.task("merge").rule(Rule::AtLeast(Quorum::Percent(percent), Grace::UntilDone)).complete_after(1);
        let report = await_report(build_run(flow)).await;
        assert_eq!(report.status(), status);
        assert_eq!(list_task_ids(report.tolerated()), ["2"][..tolerated]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_tolerated_only_if_every_dependent_tolerates_it() {
    for strict_dependent in [false, true] {
        let mut flow = Flow::builder();
        let bad = flow.task("bad").fail_after(1);
        let between = flow.task("between").depends_on(bad).complete_after(1);
        let good = flow.task("good").complete_after(1);
        flow.task("merge").depends_on(between).depends_on(good).rule(at_least(1)).complete_after(1);
        if strict_dependent {
            flow.task("strict").depends_on(bad).complete_after(1);
        }
        let report = await_report(build_run(flow)).await;
        assert_eq!(report.status() == RunStatus::Failed, strict_dependent);
        assert_eq!(list_task_ids(report.tolerated()), ["bad", "between"][usize::from(strict_dependent)..]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_task_without_dependents_fails_the_run() {
    let mut flow = Flow::builder();
    let good = flow.task("good").complete_after(1);
    flow.task("bad").depends_on(good).rule(at_least(1)).fail_after(1);
    assert_eq!(await_report(build_run(flow)).await.status(), RunStatus::Failed);
}

#[tokio::test(start_paused = true)]
async fn an_alert_starts_at_the_first_failure_and_the_run_still_fails() {
    let report = await_report(alerting().run().stub::<us>(async |_| Err("boom".into()))).await;
    assert_eq!(
        (report.get_start_times("page"), report.output::<page>()),
        (vec![0], Some(&vec!["us".to_owned()]))
    );
    assert_eq!((report.output::<tally>(), report.status()), (Some(&false), RunStatus::Failed));
}

#[tokio::test(start_paused = true)]
async fn an_alert_is_skipped_when_nothing_fails() {
    let report = alerting().run().await.unwrap();
    assert_eq!((&*report.format_history("page"), report.output::<tally>()), ("skipped 100", Some(&true)));
}

#[tokio::test(start_paused = true)]
async fn an_allowed_failure_does_not_block_dependents() {
    let report = allowing().run().await.unwrap();
    assert_eq!(report.format_outcomes(), "optional failed, strict completed, lenient completed");
    assert_eq!(
        (report.output::<strict>(), list_task_ids(report.tolerated())),
        (Some(&false), vec!["optional".into()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_skip_and_a_failure_make_upstream_failed_in_either_order() {
    for (skip_time, failure_time) in [(1, 2), (2, 1)] {
        let mut flow = Flow::builder();
        let gate = flow.task("gate").complete_after(skip_time);
        let parents =
            [flow.task("skips").depends_on(gate).skip_always(), flow.task("fails").fail_after(failure_time)];
        let child = flow.task("child").depends_on(parents[0]).depends_on(parents[1]).complete_after(1);
        flow.task("last").depends_on(child).rule(Rule::NoneFailed).complete_after(1);
        let report = await_report(build_run(flow)).await;
        assert_eq!([report.format_history("child"), report.format_history("last")], ["upstream failed 2"; 2]);
        assert_eq!(
            (report.status(), report.get_task("last").root_cause),
            (RunStatus::Failed, Some("fails".into()))
        );
    }
}
