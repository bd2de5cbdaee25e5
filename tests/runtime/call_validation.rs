//! What the builder rejects in a call and in the output of a flow.

use flow_runtime::{Flow, FlowBuilder, TaskRef};

/// A flow with a chain of tasks, each given as its `reads`, its `writes` and whether it holds the pool `lock`.
fn build_chain(tasks: &[(&str, &str, bool)]) -> Flow {
    let mut flow = Flow::builder();
    flow.pool("lock", 1);
    for (index, &(reads, writes, is_locked)) in tasks.iter().enumerate() {
        let mut task = flow.task(format!("step{index}"));
        task = if reads.is_empty() { task.writes(writes) } else { task.reads(reads) };
        task = if is_locked { task.pool("lock", 1) } else { task };
        task = if index > 0 { task.depends_on(format!("step{}", index - 1)) } else { task };
        task.run(async |()| Ok(()));
    }
    flow.build().unwrap()
}

/// The messages of a flow that has the task `list` and those of `add_tasks`.
fn list_problems(add_tasks: impl FnOnce(&mut FlowBuilder, TaskRef<Vec<u8>>)) -> Vec<String> {
    let mut flow = Flow::builder();
    let list = flow.task("list").run(async |()| Ok(vec![1]));
    add_tasks(&mut flow, list);
    flow.build().err().map_or_default(|error| error.to_string().lines().map(str::to_owned).collect())
}

#[track_caller]
fn assert_one_problem(problems: &[String], expected: &str) {
    assert!(matches!(problems, [problem] if problem.contains(expected)), "{problems:?}");
}

#[test]
fn the_items_of_a_call_conflict_only_on_shared_paths() {
    let check = |tasks: &[(&str, &str, bool)]| {
        list_problems(|flow, list| _ = flow.task("all").calls(&build_chain(tasks)).for_each(list).add())
    };
    assert_one_problem(
        &check(&[("", "out.csv", false), ("out.csv", "", false)]),
        "in each `all/step0` writes `out.csv`: ",
    );
    assert_one_problem(
        &check(&[("", "out.csv", true), ("out.csv", "", false)]),
        "and `all/step1` reads `out.csv`",
    );
    assert_one_problem(
        &check(&[("", "out/*.csv", false), ("out", "", false)]),
        "and `all/step1` reads `out`",
    );
    for tasks in [
        [("", "out.csv", true), ("out.csv", "", true)],
        [("", "out/*.csv", false), ("out/*.csv", "", false)],
        [("in.csv", "", false), ("in.csv", "", false)],
    ] {
        assert_eq!(check(&tasks), [""; 0], "{tasks:?}");
    }
}

#[test]
fn an_enlarged_pool_no_longer_separates_the_items_of_a_deeper_call() {
    let mut middle = Flow::builder();
    let list = middle.task("list").run(async |()| Ok(vec![1]));
    middle.task("all").calls(&build_chain(&[("", "out.csv", true)])).for_each(list).add();
    let middle = middle.build().unwrap();
    assert_eq!(list_problems(|flow, _| _ = flow.task("middle").flow(&middle)), [""; 0]);
    let problems = list_problems(|flow, _| _ = flow.pool("lock", 2).task("middle").flow(&middle));
    assert_one_problem(&problems, "the items of `middle/all` can run at the same time");
}

#[test]
fn two_calls_that_write_one_path_must_be_ordered() {
    let writer = build_chain(&[("", "out.csv", false)]);
    let problems = list_problems(|flow, _| _ = ["eu", "us"].map(|id| flow.task(id).flow(&writer)));
    assert_one_problem(&problems, "`eu/step0` writes `out.csv` and `us/step0` writes `out.csv`");
}

#[test]
fn a_task_inside_a_repeated_call_is_not_a_dependency() {
    let inner = build_chain(&[("in.csv", "", false)]);
    let problems = list_problems(|flow, list| {
        flow.task("each").calls(&inner).for_each(list).add();
        flow.task("retried").retries(1).flow(&inner);
        flow.task("from").calls(&inner).params_from(list).add();
        flow.task("fixed").calls(&inner).params(7).add();
        for id in ["each", "retried", "from", "fixed"] {
            flow.task(format!("after_{id}")).depends_on(format!("{id}/step0")).run(async |()| Ok(()));
        }
    });
    let advice: Vec<_> = problems.iter().map(|problem| problem.rsplit(": ").next().unwrap()).collect();
    assert_eq!(advice, ["depend on `each`", "depend on `retried`", "depend on `from`"]);
}

#[test]
fn a_call_rejects_options_that_it_cannot_obey() {
    let inner = build_chain(&[]);
    let problems = list_problems(|flow, list| {
        _ = flow.task("both").calls(&inner).params_from(list).for_each(list).add()
    });
    assert_one_problem(&problems, "keep one `params_from` or `for_each`");
    let problems = list_problems(|flow, _| _ = flow.task("large").cpu_cores(2).flow(&inner));
    assert_one_problem(&problems, "`large` is a flow: set cores, memory and pools on its tasks");
    let problems = list_problems(|flow, _| {
        let source = flow.task("source").allow_failure().run(async |()| Ok(1));
        flow.task("call").calls(&inner).params_from(source).add();
    });
    assert_one_problem(&problems, "`call` can run when `source` has no output");
}

#[test]
fn an_output_is_a_stored_task_of_the_same_builder() {
    let mut flow = Flow::builder();
    let transient = flow.task("open").transient().run(async |()| Ok(1));
    assert!(
        flow.build_with_output(transient).unwrap_err().to_string().contains("`open`, which is `transient`")
    );
    assert!(
        Flow::builder().build_with_output(transient).unwrap_err().to_string().contains("another builder")
    );
}
