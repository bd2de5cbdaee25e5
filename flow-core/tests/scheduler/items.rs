//! Tasks that run once for each item of a list.

use flow_core::model::{Quorum, RunStatus};
use flow_core::scheduler::{Outcome, SLOTS};

use crate::driver::{Driver, SECOND};
use crate::graphs::define_task;

/// Starts a run with two slots, up to the job that counts the items of the task "each".
fn start_item_run(min_success: Option<Quorum>, retries: u32) -> Driver {
    let each = define_task("each", "list")
        .with_items()
        .with_retries(retries)
        .with_policy(|policy| policy.min_success = min_success);
    let mut run = Driver::start_with([define_task("list", ""), each], |settings| settings.limits[SLOTS] = 2);
    run.start_jobs();
    assert_eq!(run.complete_job("list"), "?each");
    run
}

#[test]
fn items_share_the_slots_and_a_retry_precedes_unstarted_items() {
    let mut run = start_item_run(None, 1);
    assert_eq!(run.end_job("?each", Outcome::Items(4)), "each[0] each[1]");
    assert_eq!(run.fail_job("each[0]"), "each[2]");
    assert_eq!(run.advance_to(SECOND), "");
    assert_eq!(run.complete_job("each[1]"), "each[0]");
    assert_eq!(run.complete_job("each[0]"), "each[3]");
    assert_eq!(run.complete_job("each[2]"), "");
    assert_eq!(run.complete_job("each[3]"), "+each");
    run.complete_job("+each");
    run.assert_status(RunStatus::Completed);
}

#[test]
fn an_empty_list_is_collected_immediately() {
    assert_eq!(start_item_run(None, 0).end_job("?each", Outcome::Items(0)), "+each");
}

#[test]
fn a_failed_item_fails_the_task_after_the_other_items_end() {
    let mut run = start_item_run(None, 0);
    run.end_job("?each", Outcome::Items(2));
    run.fail_job("each[1]");
    assert_eq!(run.get_label("each"), "running");
    assert_eq!(run.complete_job("each[0]"), "");
    assert_eq!(run.get_error("each"), "1 of 2 items failed, first item 1");
}

#[test]
fn min_success_tolerates_a_failed_item() {
    let mut run = start_item_run(Some(Quorum::Count(1)), 0);
    run.end_job("?each", Outcome::Items(2));
    run.fail_job("each[1]");
    assert_eq!(run.complete_job("each[0]"), "+each");
}

#[test]
fn cancelling_the_task_starts_no_more_items() {
    let mut run = start_item_run(None, 0);
    run.end_job("?each", Outcome::Items(5));
    run.scheduler.handle_cancel(run.find_node("each"));
    assert_eq!(run.end_job("each[0]", Outcome::Dropped), "");
    assert_eq!(run.end_job("each[1]", Outcome::Dropped), "");
    run.assert_status(RunStatus::Cancelled);
}
