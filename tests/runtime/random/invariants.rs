//! Invariants of every run, for any task behaviour and any cancellation time.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use flow_runtime::{Event, Reason, Rule, RunReport, TaskStatus};

use super::flow_spec::{FlowSpec, TaskKind, starts_early};
use super::oracle::get_required_count;

/// The slots, cores and pool in use, counted by the task bodies independently of the scheduler.
pub struct ResourceGauges {
    limits: [usize; 3],
    in_use: [AtomicUsize; 3],
    peaks: [AtomicUsize; 3],
}

pub struct UsageGuard<'a>(&'a ResourceGauges, [usize; 3]);

impl ResourceGauges {
    pub fn new(limits: [usize; 3]) -> Self {
        Self { limits, in_use: Default::default(), peaks: Default::default() }
    }

    pub fn acquire(&self, amounts: [usize; 3]) -> UsageGuard<'_> {
        for ((in_use, peak), amount) in self.in_use.iter().zip(&self.peaks).zip(amounts) {
            peak.fetch_max(in_use.fetch_add(amount, SeqCst) + amount, SeqCst);
        }
        UsageGuard(self, amounts)
    }

    /// Must be called after every run has ended.
    pub fn assert_within_limits(&self, seed: u64) {
        let peaks = self.peaks.each_ref().map(|peak| peak.load(SeqCst));
        let within_limits = peaks.iter().zip(self.limits).all(|(&peak, limit)| peak <= limit);
        assert!(within_limits, "seed {seed}: {peaks:?} exceeds {:?}", self.limits);
        assert_eq!(self.in_use[0].load(SeqCst), 0, "seed {seed}: an attempt outlived its run");
    }
}

impl Drop for UsageGuard<'_> {
    fn drop(&mut self) {
        for (in_use, amount) in self.0.in_use.iter().zip(self.1) {
            in_use.fetch_sub(amount, SeqCst);
        }
    }
}

/// A task's or an item's latest state, and the indices of the events that started and ended it.
#[derive(Clone, Copy)]
struct Lifecycle {
    status: TaskStatus,
    reason: Option<Reason>,
    start: Option<usize>,
    end: Option<usize>,
}

type Lifecycles<'a> = BTreeMap<(&'a str, Option<usize>), Lifecycle>;

pub fn check_invariants(flow_spec: &FlowSpec, events: &[Event], report: &RunReport) {
    assert!(events.is_sorted_by_key(|event| event.at));
    let mut lifecycles = Lifecycles::new();
    for (index, event) in events.iter().enumerate() {
        let initial = Lifecycle { status: TaskStatus::Pending, reason: None, start: None, end: None };
        let lifecycle = lifecycles.entry((&event.task_id, event.item)).or_insert(initial);
        assert!(lifecycle.end.is_none(), "{event} after its end");
        assert!(lifecycle.status.can_become(event.status), "{event} after {}", lifecycle.status);
        lifecycle.status = event.status;
        lifecycle.reason = event.reason;
        lifecycle.start = lifecycle.start.or((event.status == TaskStatus::Running).then_some(index));
        lifecycle.end = (event.status.is_terminal() && !event.will_retry).then_some(index);
    }
    for (&(id, item), lifecycle) in &lifecycles {
        assert!(lifecycle.end.is_some(), "{id} {item:?} never ended");
        assert!(lifecycle.end <= lifecycles[&(id, None)].end, "{id} ended before its item {item:?}");
    }
    for task in report.tasks() {
        let lifecycle = lifecycles[&(&*task.task_id, None)];
        assert_eq!((task.status, task.reason), (lifecycle.status, lifecycle.reason), "{}", task.task_id);
    }
    let path = report.critical_path();
    assert!(path.iter().map(|id| lifecycles[&(&**id, None)].start.unwrap()).is_sorted(), "{path:?}");
    check_order(flow_spec, "", None, &lifecycles);
}

fn check_order(
    FlowSpec(specs): &FlowSpec,
    prefix: &str,
    owner: Option<Lifecycle>,
    lifecycles: &Lifecycles<'_>,
) {
    let get_lifecycle = |index: usize| lifecycles[&(&*format!("{prefix}{index}"), None)];
    for (index, spec) in specs.iter().enumerate() {
        let id = format!("{prefix}{index}");
        let current = get_lifecycle(index);
        if let TaskKind::Flow(inner) = &spec.kind {
            check_order(inner, &format!("{id}/"), Some(current), lifecycles);
        }
        if current.start.is_none() {
            continue;
        }
        let is_inside =
            |flow: Lifecycle| flow.start.is_some() && flow.start < current.start && current.end < flow.end;
        assert!(owner.is_none_or(is_inside), "{id} ran outside its flow");
        let ended_earlier = |other: usize| specs[other].finally || get_lifecycle(other).end < current.start;
        assert!(!spec.finally || (0..specs.len()).all(ended_earlier), "{id} did not run last");

        let ended: Vec<_> = spec
            .parents
            .iter()
            .map(|&parent| get_lifecycle(parent))
            .filter(|parent| parent.end < current.start)
            .collect();
        assert!(
            starts_early(spec.rule) || ended.len() == spec.parents.len(),
            "{id} started before a parent ended"
        );
        let completed_count = ended.iter().filter(|parent| parent.status == TaskStatus::Completed).count();
        let skipped_count = ended.iter().filter(|parent| parent.reason == Some(Reason::Skipped)).count();
        match spec.rule {
            Rule::AtLeast(quorum, _) => {
                assert!(completed_count >= get_required_count(quorum, spec.parents.len()), "{id}")
            }
            Rule::AnyFailed => {
                assert!(completed_count + skipped_count < ended.len(), "{id} started without a failure")
            }
            _ => {}
        }
    }
}
