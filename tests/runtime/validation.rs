//! The builder rejects at run time what the compiler rejects in `flow!`.

use flow_runtime::{Flow, Grace, Quorum, Rule, TaskBuilder, Weight, task};

use crate::support::*;

#[task]
async fn upstream() {}

#[task(depends_on = [upstream])]
async fn downstream() {}

#[test]
fn a_cycle_is_reported_once_with_its_whole_path() {
    let mut flow = Flow::builder();
    let a = flow.task("a").complete_after(1);
    let b = flow.task("b").depends_on(a).complete_after(1);
    let c = flow.task("c").depends_on(b).complete_after(1);
    flow.task("outside_cycle").depends_on(c).complete_after(1);
    flow.edge(c, a);
    let error = flow.build().unwrap_err();
    assert_eq!(error.problems().len(), 1);
    assert_contains(&error.to_string(), "dependency cycle: a -> c -> b -> a");
}

#[test]
fn a_task_cannot_wait_for_itself() {
    let mut flow = Flow::builder();
    flow.task("a").depends_on("a").complete_after(1);
    assert_contains(&expect_build_error(flow), "dependency cycle: a -> a");
}

#[test]
fn a_cycle_through_a_task_of_a_nested_flow_is_found() {
    let mut inner = Flow::builder();
    inner.task("a").complete_after(1);
    let mut flow = Flow::builder();
    flow.task("in").depends_on("b").flow(&inner.build().unwrap());
    flow.task("b").depends_on("in/a").complete_after(1);
    assert_contains(&expect_build_error(flow), "dependency cycle: in -> b -> in");
}

#[test]
fn every_missing_dependency_is_reported_with_the_task_that_needs_it() {
    let foreign = Flow::builder().task("x").complete_after(1);
    let mut flow = Flow::builder();
    flow.task("a").depends_on("undeclared").complete_after(1);
    flow.include::<downstream>();
    flow.task("b").inputs(foreign).run(async |()| Ok(()));
    flow.edge("a", "nowhere");
    let error = flow.build().unwrap_err();
    let task_ids: Vec<_> = error.problems().iter().map(|problem| problem.task_id.as_deref()).collect();
    assert_eq!(task_ids, [Some("a"), Some("downstream"), Some("b"), None]);
    for expected in
        ["`a` depends on `undeclared`", "`downstream` depends on `upstream`", "another builder", "`nowhere`"]
    {
        assert_contains(&error.to_string(), expected);
    }
}

#[test]
fn ids_and_pools_must_be_unique() {
    let mut flow = Flow::builder();
    flow.pool("db", 1).pool("db", 2);
    flow.include::<upstream>();
    for id in ["upstream", ""] {
        flow.task(id).complete_after(1);
    }
    let message = expect_build_error(flow);
    for expected in ["two tasks have the id `upstream`", "an empty id", "the pool `db` is declared twice"] {
        assert_contains(&message, expected);
    }
}

#[test]
fn invalid_options_are_rejected() {
    type Configure = fn(TaskBuilder<'_>) -> TaskBuilder<'_>;
    let cases: [(Configure, &str); 12] = [
        (|task| task.retries(1).retry_delay(secs(0)), "retries with a zero delay"),
        (|task| task.retries(1).max_retry_delay(secs(0)), "retries with a zero delay"),
        (|task| task.backoff(0.5), "a `backoff` below 1"),
        (|task| task.jitter(f64::NAN), "a `jitter`"),
        (|task| task.timeout(secs(0)), "of zero"),
        (|task| task.depends_on("parent").rule(at_least(2)), "a quorum above"),
        (|task| task.depends_on("parent").depends_on("parent").rule(at_least(2)), "a quorum above"),
        (|task| task.depends_on("parent").rule(at_least(0)), "a quorum of zero"),
        (|task| task.rule(Rule::AtLeast(Quorum::Percent(101.0), Grace::UntilDone)), "outside 0% to 100%"),
        (|task| task.rule(Rule::AnyFailed), "would never run"),
        (|task| task.pool("gpu", 1), "the pool `gpu`, which this flow does not declare"),
        (|task| task.pool("db", 3), "asks for 3 of the pool `db`, whose size is 2"),
    ];
    for (configure, expected) in cases {
        let mut flow = Flow::builder();
        flow.pool("db", 2).task("parent").complete_after(1);
        configure(flow.task("a")).complete_after(1);
        let error = flow.build().unwrap_err();
        assert_contains(&error.to_string(), expected);
        assert_eq!(
            (error.problems().len(), error.problems()[0].task_id.as_deref()),
            (1, Some("a")),
            "{error}"
        );
    }
}

#[test]
fn a_value_that_may_be_absent_must_be_taken_as_optional() {
    for rule in [at_least(1), Rule::NoneFailed, Rule::AnyFailed, Rule::AllDone] {
        let mut flow = Flow::builder();
        let parent = flow.task("parent").complete_after(1);
        flow.task("child").rule(rule).inputs(parent).run(async |()| Ok(()));
        assert_contains(&expect_build_error(flow), "`child` can run when `parent` has no output");
    }
    let mut flow = Flow::builder();
    let parent = flow.task("parent").allow_failure().complete_after(1);
    flow.task("child").when(parent, |()| true).inputs(parent.optional()).run(async |_| Ok(()));
    assert_contains(&expect_build_error(flow), "take it with `.optional()`");
}

#[test]
fn a_task_cannot_wait_for_finally() {
    let mut flow = Flow::builder();
    let cleanup = flow.task("cleanup").finally().complete_after(1);
    flow.task("a").depends_on(cleanup).complete_after(1);
    assert_contains(&expect_build_error(flow), "`a` depends on `cleanup`, a `finally` task");
}

#[test]
fn a_weight_must_be_finite_and_not_negative() {
    for data_size_mb in [-1.0, f64::NAN, f64::INFINITY] {
        let mut flow = Flow::builder();
        let [a, b] = ["a", "b"].map(|id| flow.task(id).complete_after(1));
        flow.weighted_edge(a, b, Weight { data_size_mb, ..Weight::default() });
        assert_contains(&expect_build_error(flow), "the edge from `a` to `b` has a weight");
    }
}

#[test]
fn a_nested_flow_is_whole_and_has_no_attempts_or_edges_into_it() {
    let mut inner = Flow::builder();
    inner.task("a").complete_after(1);
    let inner = inner.build().unwrap();
    let mut flow = Flow::builder();
    flow.task("large").memory_mb(1).flow(&inner);
    flow.task("part").flow(&inner.only(["a"]).unwrap());
    flow.edge("large", "part/a");
    let message = expect_build_error(flow);
    for expected in
        ["`large` is a flow", "only a whole flow can be nested", "`part/a` is inside a nested flow"]
    {
        assert_contains(&message, expected);
    }
}

#[test]
fn a_for_each_task_cannot_start_before_its_list_exists() {
    for (grace, valid) in [(Grace::For(secs(5)), false), (Grace::UntilDone, true)] {
        let mut flow = Flow::builder();
        let list = flow.task("list").run(async |()| Ok([1]));
        let other = flow.task("other").complete_after(1);
        let each = flow.task("each").depends_on(other).rule(Rule::AtLeast(Quorum::Count(1), grace));
        each.inputs(list.each()).run(async |item| Ok(*item));
        assert_eq!(flow.build().is_ok(), valid);
    }
}

#[test]
fn a_closure_with_the_same_id_does_not_satisfy_a_dependency_on_a_function() {
    #[flow_runtime::task]
    async fn fetch_rows() {}
    #[flow_runtime::task(depends_on = [fetch_rows])]
    async fn parse_rows() {}

    let mut flow = Flow::builder();
    flow.task("fetch_rows").run(async |()| Ok(()));
    flow.include::<parse_rows>();
    let error = flow.build().unwrap_err().to_string();
    assert_contains(&error, "the `#[task]` function `fetch_rows`, and the task with that id here is another");
}

#[test]
fn the_number_of_pools_has_a_limit() {
    let build = |pool_count: usize| {
        let mut flow = Flow::builder();
        (0..pool_count).for_each(|pool| _ = flow.pool(pool.to_string(), 1));
        flow.build().map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(build(2_048), Ok(()));
    assert_eq!(build(2_049), Err("the flow has 2049 pools, and the limit is 2048".to_owned()));
}
