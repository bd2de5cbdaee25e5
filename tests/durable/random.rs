//! After any interruption or rerun, a random flow has the result of one uninterrupted run.
//!
//! Each value is a hash of the task's inputs, and decides conditions and the lengths of lists, so a
//! stale result shows. Each case comes from a seed, which a failure prints.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use fastrand::Rng;
use flow_runtime::input::context;
use flow_runtime::journal::{OnChange, TaskAction};
use flow_runtime::{
    BoxError, Context, Flow, Grace, Quorum, Rule, Run, RunError, RunReport, TaskRef, TaskStatus,
};
use serde_json::{Value, json};

use crate::support::*;

const CASES: u64 = 150;
const TICK: Duration = Duration::from_secs(1);

/// State that can change between runs, and that no fingerprint covers.
#[derive(Clone, Default)]
struct ExternalState {
    fixed: BTreeSet<String>,
    /// This task, or every task of this nested flow, makes another value.
    altered: Option<String>,
}

#[derive(Clone, Copy)]
struct TaskBehavior {
    ticks: u32,
    flaky: bool,
    broken: bool,
    /// The inputs of a task that can start early depend on timing, so its value ignores them.
    starts_early: bool,
}

impl TaskBehavior {
    async fn attempt(self, ctx: &Context, inputs: impl Hash) -> Result<u64, BoxError> {
        let external = ctx.state::<ExternalState>()?;
        let id = ctx.task_id();
        run_attempt(ctx, true)?;
        tokio::time::sleep(TICK * (self.ticks + ctx.item_index().unwrap_or(0) as u32)).await;
        let broken = self.broken && ctx.item_index().unwrap_or(1) == 1 && !external.fixed.contains(id);
        if broken || (self.flaky && ctx.attempt() == 1) {
            return Err("boom".into());
        }
        let altered = external.altered.as_ref().is_some_and(|altered| id.starts_with(altered));
        let mut hasher = DefaultHasher::new();
        (id, altered, (!self.starts_early).then_some(inputs)).hash(&mut hasher);
        Ok(hasher.finish())
    }
}

fn generate_rule(rng: &mut Rng, parents: u32) -> Rule {
    match rng.u8(..10) {
        _ if parents == 0 => Rule::AllSuccess,
        0 => Rule::NoneFailed,
        1 => Rule::AnyFailed,
        2 => Rule::AllDone,
        3 => Rule::AtLeast(Quorum::Count(rng.u32(1..=parents)), Grace::UntilDone),
        4 => Rule::AtLeast(Quorum::Percent(50.0), Grace::For(TICK * rng.u32(..2))),
        _ => Rule::AllSuccess,
    }
}

fn generate_flow(rng: &mut Rng, depth: usize, transients: bool) -> Flow {
    let mut flow = Flow::builder();
    let count = rng.usize(2..[10, 5, 3][depth]);
    let first_finally = count - rng.usize(..6).saturating_sub(3);
    let mut lists: Vec<Option<TaskRef<Vec<u64>>>> = Vec::new();
    for index in 0..count {
        let parents: Vec<_> = (0..index).filter(|_| rng.usize(..index + 1) < 2).collect();
        let rule = generate_rule(rng, parents.len() as u32);
        let starts_early = matches!(rule, Rule::AnyFailed | Rule::AtLeast(_, Grace::For(_)));
        let behavior = TaskBehavior {
            ticks: rng.u32(..4),
            flaky: rng.u8(..4) == 0,
            broken: rng.u8(..6) == 0,
            starts_early,
        };
        let read: Vec<_> = parents.iter().filter_map(|&parent| lists[parent]).collect();
        let optional = |skip| read[skip..].iter().map(|list| list.optional()).collect::<Vec<_>>();

        let mut task = flow.task(index).rule(rule);
        task = parents.iter().fold(task, |task, parent| task.depends_on(parent.to_string()));
        task = if rng.u8(..6) == 0 { task.allow_failure() } else { task };
        task = if index >= first_finally { task.finally() } else { task };
        if !starts_early && rng.u8(..5) == 0 {
            task = task
                .when(optional(0), |lists| lists.iter().flatten().map(|list| list.len()).sum::<usize>() != 1);
        }
        let kind = rng.u8(..8);
        let transient = transients && rng.u8(..3) == 0;
        if kind == 0 && depth < 2 {
            task.flow(&generate_flow(rng, depth + 1, transients));
            lists.push(None);
            continue;
        }
        let task = task.retries(u32::from(behavior.flaky) + rng.u32(..2)).retry_delay(TICK);
        macro_rules! add {
            ($inputs:expr, $shape:expr) => {{
                let task = task.inputs(($inputs, context()));
                macro_rules! run {
                    ($task:expr) => {
                        $task.run(async move |(inputs, ctx)| behavior.attempt(ctx, inputs).await.map($shape))
                    };
                }
                if transient { run!(task.transient()) } else { run!(task) }
            }};
        }
        lists.push(match (kind, read.first().filter(|_| !starts_early)) {
            (1 | 2, Some(list)) => Some(add!((list.each(), optional(1)), |hash| hash)),
            (3, Some(list)) => {
                add!((list.each_at_least(Quorum::Percent(50.0)), optional(1)), |hash| hash);
                None
            }
            _ => Some(add!(optional(0), |hash| (0..hash % 4).map(|item| hash ^ item).collect::<Vec<_>>())),
        });
    }
    flow.build().unwrap()
}

fn summarize_outcome(report: &RunReport) -> Vec<Value> {
    let json = serde_json::to_value(report).unwrap();
    let row = |task: &Value| {
        let items = task["items"].as_array().into_iter().flatten().map(|item| item["status"].clone());
        let fields = ["task_id", "status", "reason", "tolerated", "output"].map(|key| &task[key]);
        json!([fields, items.collect::<Value>()])
    };
    json["tasks"].as_array().unwrap().iter().map(row).chain([json["status"].clone()]).collect()
}

async fn await_with_timeout(run: Run) -> Result<RunReport, RunError> {
    tokio::time::timeout(HOUR, run).await.expect("the run hangs")
}

struct Case {
    seed: u64,
    rng: Rng,
    flow: Flow,
    fixture: Fixture,
    external: ExternalState,
}

impl Case {
    /// Flows with an odd seed have transient tasks.
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let flow = generate_flow(&mut rng, 0, seed % 2 == 1);
        Self { seed, rng, flow, fixture: Fixture::new(), external: ExternalState::default() }
    }

    /// A `finally` task with a dependency counts as a possible teardown, which these tasks never are.
    fn run(&self) -> Run {
        self.fixture.run(&self.flow).state(self.external.clone()).on_change(OnChange::Keep)
    }

    fn choose_task(&mut self) -> String {
        self.rng.choice(self.flow.tasks().collect::<Vec<_>>()).unwrap().task_id
    }

    /// Interrupts a run after some commits. Returns its report if it ended first.
    async fn interrupt(&mut self, run: Run) -> Option<RunReport> {
        match await_with_timeout(run.journal(self.fixture.create_failing_journal(self.rng.usize(1..12))))
            .await
        {
            Err(RunError::Journal(..)) => None,
            result => Some(result.or_else(RunError::into_report).unwrap()),
        }
    }

    /// Finishes the run, usually after an interruption, and compares with a run that has no journal.
    async fn check(&mut self, run: Run) {
        let report = match self.interrupt(run).await {
            Some(report) => report,
            None => await_report(await_with_timeout(self.run())).await,
        };
        self.compare(&report).await;
    }

    async fn compare(&self, report: &RunReport) {
        let expected =
            await_report(self.flow.run().state(self.external.clone()).state(Trace::default())).await;
        for (actual_row, expected_row) in
            summarize_outcome(report).into_iter().zip(summarize_outcome(&expected))
        {
            assert_eq!(actual_row, expected_row, "\n{report}\n{expected}");
        }
        let stored = self.fixture.load_record().tasks.into_iter().map(|task| (task.status, task.reason));
        assert!(stored.eq(report.tasks().map(|task| (task.status, task.reason))));
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}\n{}", self.seed, self.flow.to_mermaid());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn after_an_interruption() {
    let mut interrupted = 0;
    for seed in 0..CASES {
        let mut case = Case::new(seed);
        if seed % 5 == 0 {
            let id = case.choose_task();
            case.flow = case.flow.only([id]).unwrap();
        }
        if case.interrupt(case.run()).await.is_none() {
            interrupted += 1;
            let completed = check_recorded(&case.fixture.store, &[]);
            case.fixture.trace.take();
            case.check(case.run()).await;
            let again = case.fixture.trace.take();
            assert!(seed % 2 == 1 || !completed.iter().any(|unit| again.contains(unit)));
        }
    }
    assert!(interrupted > CASES / 4, "the cases are unbalanced: {interrupted} were interrupted");
}

#[tokio::test(start_paused = true)]
async fn after_its_failures_are_fixed() {
    let mut fixed = 0;
    for seed in 10_000..10_000 + CASES {
        let mut case = Case::new(seed);
        let report = await_report(case.run().fail_fast(seed % 3 == 0)).await;
        let failed = report.tasks().filter(|task| task.status == TaskStatus::Failed && !task.tolerated);
        case.external.fixed = failed.map(|task| task.task_id).collect();
        fixed += u64::from(!case.external.fixed.is_empty());
        case.check(case.run()).await;
    }
    assert!(fixed > CASES / 5, "the cases are unbalanced: {fixed} were fixed");
}

#[tokio::test(start_paused = true)]
async fn after_a_rerun_from_any_task() {
    for seed in 20_000..20_000 + CASES {
        let mut case = Case::new(seed);
        case.check(case.run()).await;
        let id = case.choose_task();
        case.external.altered = Some(id.clone());
        case.check(case.run().rerun(id)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_run_of_a_part_or_a_cancel() {
    for seed in 30_000..30_000 + CASES {
        let mut case = Case::new(seed);
        if seed % 4 < 2 {
            let id = case.choose_task();
            let part = case.fixture.run(&case.flow.only([id]).unwrap()).state(ExternalState::default());
            case.interrupt(part).await;
        } else {
            let run = case.run().start().unwrap();
            tokio::time::sleep(TICK * case.rng.u32(..6)).await;
            run.cancel();
            await_report(run).await;
        }
        case.check(case.run()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_predicts_the_resume() {
    let mut action_counts = [0; 3];
    for seed in 40_000..40_000 + CASES {
        let mut case = Case::new(seed);
        match seed % 3 {
            0 => _ = case.interrupt(case.run()).await,
            _ => _ = await_report(case.run().fail_fast(seed % 5 == 0)).await,
        }
        let ids: Vec<String> = case.flow.tasks().map(|task| task.task_id).collect();
        case.external.fixed = ids.iter().cloned().collect();
        let rerun = case.rng.bool().then(|| case.choose_task());
        let on_change = [OnChange::Stop, OnChange::Rerun, OnChange::Keep][case.rng.usize(..3)];
        // A stub changes a task, unless the task has another type or is a flow.
        let stubbed = case.choose_task();
        let add_stub = |run: Run| run.stub_id(&stubbed, async |_| Ok(vec![7_u64]));
        let has_stub = add_stub(case.run()).dry_run().is_ok();
        let create_run = |on_change| {
            let run = rerun.iter().fold(case.run(), Run::rerun).on_change(on_change);
            if has_stub { add_stub(run) } else { run }
        };

        let stored = case.fixture.load_record();
        let predicted = create_run(on_change).dry_run().unwrap();
        assert_eq!(case.fixture.load_record().to_json(), stored.to_json());
        let result = match await_with_timeout(create_run(on_change)).await {
            Err(RunError::Changed(tasks)) => {
                assert_eq!(predicted.changed, Some(tasks));
                await_with_timeout(create_run(OnChange::Rerun)).await
            }
            result => {
                assert_eq!(predicted.changed, None);
                result
            }
        };
        result.or_else(RunError::into_report).unwrap();

        let resumed = case.fixture.load_record();
        for ((task, before), after) in predicted.tasks.iter().zip(&stored.tasks).zip(&resumed.tasks) {
            let changes = &after.status_history[before.status_history.len()..];
            let has_started = changes.iter().any(|change| change.status == TaskStatus::Running);
            let is_decided = changes.last().is_some_and(|change| change.status.is_terminal());
            let (index, is_predicted) = match task.action {
                TaskAction::Keep => (0, !has_started),
                // A condition or a rule may still skip the task, or the enclosing flow.
                TaskAction::Run => (1, has_started || (is_decided && after.status == TaskStatus::Cancelled)),
                _ => (2, is_decided),
            };
            assert!(is_predicted, "{task:?}\n{changes:?}\n{predicted}");
            assert!(task.action == TaskAction::Keep || !task.causes.is_empty());
            action_counts[index] += 1;
        }
    }
    assert!(action_counts.iter().all(|&count| count > CASES), "the cases are unbalanced: {action_counts:?}");
}
