//! Random graphs under random events.

use std::time::Duration;

use fastrand::Rng;
use flow_core::model::journal::OnChange;
use flow_core::model::time::NEVER;
use flow_core::model::{Rule, RunStatus, TaskIndex, TaskStatus, Verdict};
use flow_core::scheduler::{ApprovalState, JobKind, Outcome, POOLS, SLOTS};

use crate::driver::{Driver, SECOND};
use crate::graphs::{Task, define_task};

fn generate_tasks(random: &mut Rng, depth: u32) -> Vec<Task> {
    let task_count = random.usize(1..8);
    let generate_task = |index: usize| {
        let parents: Vec<_> =
            (0..index).filter(|_| random.u8(..3) == 0).map(|parent| format!("t{parent}")).collect();
        let task = define_task(&format!("t{index}"), &parents.join(" ")).with_priority(random.u8(..3));
        let task = if index + 1 == task_count && random.bool() { task.in_finally() } else { task };
        let task = match random.u8(..10) {
            0 if depth > 0 => return task.with_tasks(generate_tasks(random, depth - 1)),
            1 => task.with_policy(|policy| policy.conditional = true),
            2 => task.with_policy(|policy| policy.allow_failure = true),
            _ if parents.is_empty() => task,
            3 | 4 => task.with_items(),
            5 => task.with_quorum(1, random.u64(..3)),
            6 => task.with_rule(random.choice([Rule::AllDone, Rule::AnyFailed, Rule::NoneFailed]).unwrap()),
            _ => task,
        };
        task.with_retries(random.u32(..3)).with_pool_demand(random.u32(1..4)).with_policy(|policy| {
            policy.timeout = random.bool().then_some(Duration::from_secs(2));
            policy.cooperative = random.bool();
            policy.poll_interval = (random.u8(..3) == 0).then_some(Duration::from_secs(1));
            policy.approval = random.u8(..4) == 0;
            policy.deadline = (random.u8(..4) == 0).then_some(Duration::from_secs(3));
        })
    };
    (0..task_count).map(generate_task).collect()
}

fn apply_random_event(run: &mut Driver, random: &mut Rng) {
    let is_idle = run.running_jobs.is_empty() && run.scheduler.get_next_timer() == NEVER;
    if let Some(name) = random.choice(run.list_requests())
        && (is_idle || random.u8(..4) == 0)
    {
        let verdict = if random.u8(..4) == 0 { Verdict::Rejected } else { Verdict::Approved };
        assert!(run.submit_decision(&name, verdict).is_some());
        return;
    }
    let Some((name, &job)) = random.choice(&run.running_jobs) else {
        assert_ne!(run.scheduler.get_next_timer(), NEVER, "the run has no job and no timer");
        run.advance_to(run.scheduler.get_next_timer());
        return;
    };
    let name = name.clone();
    match random.u8(..60) {
        0 => _ = run.scheduler.handle_stop(),
        1..3 => _ = run.scheduler.handle_cancel(TaskIndex(random.u32(..run.graph.node_count()))),
        3..12 => _ = run.advance_to(run.scheduler.get_time() + SECOND),
        12..22 => _ = run.fail_job(&name),
        _ if job.kind == JobKind::Evaluate && run.graph.get_policy(job.node).for_each => {
            _ = run.end_job(&name, Outcome::Items(job.node.0 % 4))
        }
        32..48 if run.graph.get_policy(job.node).poll_interval.is_some() => _ = run.report_not_ready(&name),
        22..32 if job.kind == JobKind::Evaluate => _ = run.end_job(&name, Outcome::Skip),
        _ => _ = run.complete_job(&name),
    }
    run.start_jobs();
}

/// Applies up to `event_count` events, and checks the limits and dependencies after each.
fn drive_run(run: &mut Driver, random: &mut Rng, event_count: u32, slot_limit: u64) {
    run.start_jobs();
    for _ in 0..event_count {
        if run.scheduler.get_status() != RunStatus::Running {
            return;
        }
        let attempts: Vec<_> = run.running_jobs.values().filter(|job| job.kind == JobKind::Attempt).collect();
        let pool_usage: u32 = attempts.iter().map(|job| run.graph.get_options(job.node).pools[0].1).sum();
        assert!(attempts.len() as u64 <= slot_limit && pool_usage <= 3);
        assert_eq!(run.scheduler.get_usage(SLOTS), attempts.len() as u64);
        assert_eq!(run.scheduler.get_usage(POOLS), u64::from(pool_usage));
        for job in attempts.iter().filter(|job| run.graph.get_policy(job.node).rule == Rule::AllSuccess) {
            for &parent in run.graph.parents.get(job.node) {
                let is_completed = run.scheduler.get_unit(parent).status == TaskStatus::Completed;
                let is_optional = run.graph.get_policy(parent).allow_failure;
                assert!(is_completed || (is_optional && run.scheduler.get_unit(parent).counts_as_failed()));
            }
        }
        for job in attempts.iter().filter(|job| run.graph.get_policy(job.node).approval) {
            let state = run.scheduler.get_approval(&run.scheduler.format_name(job.unit));
            assert!(
                matches!(state, Some(ApprovalState::Decided(decision)) if decision.verdict == Verdict::Approved)
            );
        }
        apply_random_event(run, random);
    }
}

#[test]
fn random_runs_respect_limits_and_dependencies_and_end_after_a_resume() {
    for seed in 0..1000 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let slot_limit = random.u64(1..4);
        let mut run = Driver::start_with(generate_tasks(&mut random, 2), |settings| {
            settings.limits[SLOTS] = slot_limit;
            settings.fail_fast = seed % 3 == 0;
            settings.deadline = if seed % 5 == 0 { 3 * SECOND } else { NEVER };
        });
        let event_count = random.u32(..40);
        drive_run(&mut run, &mut random, event_count, slot_limit);
        let mut run = run.resume_run(|options| options.on_change = OnChange::Keep).unwrap();
        drive_run(&mut run, &mut random, 1000, u64::MAX);
        assert_ne!(run.scheduler.get_status(), RunStatus::Running);
        assert!(run.list_requests().is_empty());
        assert!(run.graph.iter_nodes().all(|node| run.scheduler.get_unit(node).status.is_terminal()));
    }
}
