//! Random flows as plain data, and the real flows that they describe.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use flow_runtime::input::{context, state};
use flow_runtime::{BoxError, Context, Flow, Grace, Quorum, Rule, TaskBuilder, TaskError, TaskRef};

use super::invariants::ResourceGauges;

/// Every duration on paused time is a multiple of `TICK`.
pub const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
pub enum TimeMode {
    Paused,
    /// Tasks yield instead of sleeping, and some block.
    Real,
}

/// Tasks in topological order. A task's id is its index.
#[derive(Debug)]
pub struct FlowSpec(pub Vec<TaskSpec>);

#[derive(Debug)]
pub struct TaskSpec {
    pub parents: Vec<usize>,
    pub rule: Rule,
    pub allow_failure: bool,
    pub finally: bool,
    pub when: Option<Result<bool, &'static str>>,
    pub priority: u8,
    pub kind: TaskKind,
}

#[derive(Debug)]
pub enum TaskKind {
    /// A task that returns a list of the given length.
    Plain(TaskBehavior, usize),
    /// A `for_each` task over the list of its first parent.
    Each(TaskBehavior, Option<Quorum>),
    Flow(FlowSpec),
}

#[derive(Clone, Copy, Debug)]
pub struct TaskBehavior {
    pub retries: u32,
    /// The number of failing attempts, by item index.
    pub failing_attempts: [u32; 4],
    pub fault: Fault,
    ticks: u32,
    cores: u32,
    db: u32,
    blocking: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Error,
    Fatal,
    Panic,
    Hang,
}

impl FlowSpec {
    pub fn generate(rng: &mut Rng) -> Self {
        Self::generate_at_depth(rng, 0)
    }

    fn generate_at_depth(rng: &mut Rng, depth: usize) -> Self {
        let count = rng.usize(1..[10, 5, 3][depth]);
        let first_finally = count - rng.usize(..6).saturating_sub(3).min(count);
        let mut specs: Vec<TaskSpec> = Vec::new();
        for index in 0..count {
            let parents: Vec<_> = (0..index).filter(|_| rng.usize(..index + 1) < 2).collect();
            let rule = generate_rule(rng, parents.len() as u32);
            let has_list =
                parents.first().is_some_and(|&first| matches!(specs[first].kind, TaskKind::Plain(..)));
            let kind = match rng.u8(..8) {
                0 if depth < 2 => TaskKind::Flow(Self::generate_at_depth(rng, depth + 1)),
                1..=3 if has_list && !starts_early(rule) => {
                    let quorums = [None, Some(Quorum::Percent(50.0)), Some(Quorum::Count(2))];
                    TaskKind::Each(TaskBehavior::generate(rng), quorums[rng.usize(..3)])
                }
                _ => TaskKind::Plain(TaskBehavior::generate(rng), rng.usize(..=4)),
            };
            specs.push(TaskSpec {
                parents,
                rule,
                allow_failure: rng.u8(..6) == 0,
                finally: index >= first_finally,
                when: [Ok(true), Ok(true), Ok(false), Ok(false), Err("undecided")]
                    .get(rng.usize(..25))
                    .copied(),
                priority: rng.u8(..3),
                kind,
            });
        }
        Self(specs)
    }

    pub fn build(&self, time_mode: TimeMode) -> Flow {
        let mut flow = Flow::builder();
        flow.pool("db", 2);
        let mut lists: Vec<Option<TaskRef<Vec<()>>>> = Vec::new();
        for (index, spec) in self.0.iter().enumerate() {
            let task = spec.configure(flow.task(index));
            let provided = (context(), state::<Arc<ResourceGauges>>());
            // Sets the body of `task`. Every body takes the context, so `cancel_grace` always applies.
            macro_rules! set_body {
                ($behavior:ident, $list:expr, $output:expr) => {{
                    let task = $behavior.configure(task, time_mode).inputs(($list, provided));
                    if time_mode == TimeMode::Real && $behavior.blocking {
                        task.run_blocking(move |(_, (ctx, gauges))| {
                            let attempt = $behavior.run_attempt(ctx, &gauges, time_mode);
                            tokio::runtime::Handle::current().block_on(attempt).map(|()| $output)
                        })
                    } else {
                        task.run(async move |(_, (ctx, gauges))| {
                            $behavior.run_attempt(ctx, &gauges, time_mode).await.map(|()| $output)
                        })
                    }
                }};
            }
            let list = || lists[spec.parents[0]].unwrap();
            let mut output = None;
            match spec.kind {
                TaskKind::Plain(behavior, len) => output = Some(set_body!(behavior, (), vec![(); len])),
                TaskKind::Each(behavior, None) => _ = set_body!(behavior, list().each(), ()),
                TaskKind::Each(behavior, Some(quorum)) => {
                    _ = set_body!(behavior, list().each_at_least(quorum), ())
                }
                TaskKind::Flow(ref inner) => _ = task.flow(&inner.build(time_mode)),
            }
            lists.push(output);
        }
        flow.build().unwrap()
    }
}

pub fn starts_early(rule: Rule) -> bool {
    matches!(rule, Rule::AnyFailed | Rule::AtLeast(_, Grace::For(_)))
}

fn generate_rule(rng: &mut Rng, parents: u32) -> Rule {
    if parents == 0 {
        return Rule::AllSuccess;
    }
    let grace = if rng.bool() { Grace::UntilDone } else { Grace::For(TICK * rng.u32(..3)) };
    match rng.u8(..10) {
        0 => Rule::NoneFailed,
        1 => Rule::AnyFailed,
        2 => Rule::AllDone,
        3 | 4 => Rule::AtLeast(Quorum::Count(rng.u32(1..=parents)), grace),
        5 => Rule::AtLeast(Quorum::Percent(50.0), grace),
        _ => Rule::AllSuccess,
    }
}

impl TaskSpec {
    fn configure<'b>(&self, task: TaskBuilder<'b>) -> TaskBuilder<'b> {
        let mut task = task.rule(self.rule).priority(self.priority);
        task = self.parents.iter().fold(task, |task, parent| task.depends_on(parent.to_string()));
        task = self.when.into_iter().fold(task, |task, result| task.when((), move |()| result));
        task = if self.allow_failure { task.allow_failure() } else { task };
        if self.finally { task.finally() } else { task }
    }
}

impl TaskBehavior {
    fn generate(rng: &mut Rng) -> Self {
        Self {
            retries: rng.u32(..3),
            failing_attempts: [(); 4].map(|()| rng.u32(..10).saturating_sub(6)),
            fault: [Fault::Error, Fault::Fatal, Fault::Panic, Fault::Hang][rng.usize(..4)],
            ticks: rng.u32(..4),
            cores: rng.u32(..3),
            db: rng.u32(..5).saturating_sub(2),
            blocking: rng.u8(..3) == 0,
        }
    }

    fn configure(self, task: TaskBuilder<'_>, time_mode: TimeMode) -> TaskBuilder<'_> {
        let tick = if time_mode == TimeMode::Paused { TICK } else { Duration::from_micros(200) };
        let task = task.retries(self.retries).retry_delay(tick).cpu_cores(self.cores).pool("db", self.db);
        if self.fault == Fault::Hang {
            task.timeout(5 * tick).cancel_grace(Duration::ZERO)
        } else {
            task.cancel_grace(self.ticks / 2 * tick)
        }
    }

    async fn run_attempt(
        self,
        ctx: &Context,
        gauges: &ResourceGauges,
        time_mode: TimeMode,
    ) -> Result<(), BoxError> {
        let _usage = gauges.acquire([1, self.cores as usize, self.db as usize]);
        for _ in 0..self.ticks {
            match time_mode {
                TimeMode::Paused => tokio::time::sleep(TICK).await,
                TimeMode::Real => tokio::task::yield_now().await,
            }
        }
        if ctx.attempt() > self.failing_attempts[ctx.item_index().unwrap_or(0)] {
            return Ok(());
        }
        match self.fault {
            Fault::Error => Err("boom".into()),
            Fault::Fatal => Err(TaskError::fatal("unrecoverable").into()),
            // `resume_unwind` skips the panic hook, which would print every panic.
            Fault::Panic => std::panic::resume_unwind(Box::new("boom")),
            Fault::Hang => {
                ctx.cancelled().await;
                Ok(())
            }
        }
    }
}
