//! Real processes: killed, out of disk space, and concurrent.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use flow_runtime::{Reason, RunError, RunStatus, TaskStatus};
use flow_store::{Prune, Query, Store};

use crate::support::*;
use crate::worker::{Job, Worker, build_crashing_flow, check_resume, sales};

const SIGKILL: Option<i32> = Some(9);

#[tokio::test]
async fn a_kill_before_or_after_any_commit_loses_nothing() {
    for after in [false, true] {
        for commit in 0.. {
            let fixture = Fixture::new();
            let mut worker = Worker::start(&fixture, Job::Halt { commit, after });
            if !worker.wait_for_line("halted") {
                assert!(worker.wait().success() && commit > 8, "it ended after {commit} commits");
                break;
            }
            assert_eq!(worker.kill().signal(), SIGKILL);
            check_resume(&fixture, &worker.get_lines("began ")).await;
        }
    }
}

#[tokio::test]
async fn kills_at_200_random_times_lose_nothing() {
    let mut rng = fastrand::Rng::with_seed(4);
    let mut interrupted = 0;
    while interrupted < 200 {
        let fixture = Fixture::new();
        let mut worker = Worker::start(&fixture, Job::Run(vec![RUN_ID.into()]));
        assert!(worker.wait_for_line("ready") && (0..rng.u32(..14)).all(|_| worker.wait_for_line("began")));
        std::thread::sleep(Duration::from_micros(rng.u64(..1_500)));
        worker.kill();
        interrupted += u32::from(fixture.store.run(RUN_ID).is_ok_and(|record| record.run.interrupted));
        check_resume(&fixture, &worker.get_lines("began ")).await;
    }
}

#[tokio::test]
async fn a_write_that_the_system_refuses_stops_the_run_with_that_cause() {
    let mut stopped = 0;
    // In blocks of 512 bytes. The smallest leaves room for SQLite's shared memory.
    for blocks in (64..400).step_by(16) {
        let fixture = Fixture::new();
        fixture.execute_sql("PRAGMA wal_checkpoint(TRUNCATE)");
        let setup = format!("trap '' XFSZ; ulimit -f {blocks}");
        let mut worker =
            Worker::start_with_setup(&setup, fixture.directory.path(), Job::Run(vec![RUN_ID.into()]));
        if !worker.wait().success() {
            let error = worker.get_lines("error ").concat();
            assert_contains(&error, "its journal failed: cannot use");
            assert_contains(&error, "journal.db: disk I/O error");
            stopped += 1;
        }
        check_resume(&fixture, &worker.get_lines("began ")).await;
    }
    assert!(stopped >= 5, "only {stopped} limits were reached");
}

#[tokio::test]
async fn a_run_is_refused_while_its_owner_lives_and_is_taken_over_once_it_has_died() {
    let fixture = Fixture::new();
    let mut owner = Worker::start(&fixture, Job::Halt { commit: 2, after: true });
    assert!(owner.wait_for_line("halted"));

    let refusal = fixture.run(&sales()).await.unwrap_err();
    assert!(matches!(refusal, RunError::Refused(_)));
    assert_contains(refusal, "the run `r` is running");
    let everything = Prune { unfinished: true, ..Prune::older_than(Duration::ZERO) };
    assert!(fixture.store.prune(&everything).unwrap().is_empty());
    assert!(!fixture.load_record().run.interrupted && fixture.trace.take().is_empty());

    owner.kill();
    assert!(fixture.load_record().run.interrupted);
    check_resume(&fixture, &owner.get_lines("began ")).await;
}

#[test]
fn many_processes_make_and_share_one_store() {
    let directory = tempfile::tempdir().unwrap();
    let job = |worker| Job::Run((0..10).map(|run| format!("{worker}-{run}")).collect());
    let workers: Vec<_> =
        (0..6).map(|worker| Worker::start_with_setup(":", directory.path(), job(worker))).collect();
    for mut worker in workers {
        assert!(worker.wait().success(), "{:?}", worker.get_lines("error "));
    }
    let store = Store::open(&directory).unwrap();
    let runs = store.runs(&Query { status: Some(RunStatus::Completed), ..Query::default() }).unwrap();
    assert_eq!(runs.len(), 60);
    runs.iter().for_each(|run| assert_eq!(index_units(&store.run(&run.run_id).unwrap())["total"].output, 55));
}

#[test]
fn processes_that_race_for_one_run_id_run_it_once() {
    let fixture = Fixture::new();
    let mut workers: Vec<_> =
        (0..4).map(|_| Worker::start(&fixture, Job::Run(vec![RUN_ID.into()]))).collect();
    for worker in &mut workers {
        if !worker.wait().success() {
            assert_contains(worker.get_lines("error ").concat(), "is running");
        }
    }
    assert_eq!(workers.iter().filter(|worker| !worker.get_lines("began ").is_empty()).count(), 1);
    assert_eq!(fixture.load_record().run.status, RunStatus::Completed);
}

#[tokio::test]
async fn a_task_that_keeps_killing_the_process_ends_as_crashed_and_a_concurrent_task_does_not() {
    let fixture = Fixture::new();
    // Three times concurrently, and once alone.
    for _ in 0..4 {
        let mut worker = Worker::start(&fixture, Job::Crash);
        assert!(worker.wait_for_line("halted"));
        worker.kill();
    }
    let report = await_report(fixture.run(&build_crashing_flow())).await;
    let [bystander, crasher] = ["bystander", "crasher"].map(|id| report.task_by_id(id).unwrap());
    assert_eq!((report.status(), bystander.status), (RunStatus::Failed, TaskStatus::Completed));
    assert_eq!((crasher.reason, crasher.attempts), (Some(Reason::Crashed), 4));
    assert_contains(crasher.error.unwrap(), "the process ended during 4 of its attempts");
}
