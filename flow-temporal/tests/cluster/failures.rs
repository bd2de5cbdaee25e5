//! Processes that die, freeze and restart.

use std::process::Command;
use std::time::Duration;

use flow_runtime::{Context, Params, Reason, RunStatus, TaskStatus, flow, task};

use crate::child;
use crate::server::Process;
use crate::support::{Mailbox, TestCluster, await_with_timeout, wait_until};

#[task]
async fn parts(mailbox: Params<Mailbox>) -> Vec<u32> {
    mailbox.post_message("parts", "ran");
    (0..9).collect()
}

/// The first three items return immediately. The attempt number in the output identifies the recorded attempt.
#[task(for_each = parts)]
async fn square(parts: &u32, mailbox: Params<Mailbox>, ctx: &Context) -> (u32, u32) {
    mailbox.post_message(&format!("attempts of {parts}"), ctx.attempt());
    mailbox.post_message(&format!("keys of {parts}"), ctx.idempotency_key());
    if *parts >= 3 {
        mailbox.post_message("waiting", std::process::id());
        tokio::select! {
            () = mailbox.wait_for_messages("release", 1) => {}
            () = ctx.cancelled() => {
                mailbox.post_message("cancelled", std::process::id());
                return (1_000, ctx.attempt());
            }
        }
    }
    (parts * parts, ctx.attempt())
}

#[task(depends_on = [square])]
async fn total(square: &[(u32, u32)]) -> u32 {
    square.iter().map(|(square, _)| square).sum()
}

flow! { pub survey { tasks: [parts, square, total] } }

fn send_signal(name: &str, process: &Process) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", process.0.id())])
            .status()
            .unwrap()
            .success()
    );
}

fn spawn_role(fixture: &TestCluster, role: &str) -> Process {
    child::spawn_child(
        role,
        &fixture.server.get_address(),
        fixture.mailbox.0.join("objects").to_str().unwrap(),
        &fixture.mailbox,
        &[],
    )
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_run_outlives_a_killed_worker_a_frozen_one_a_restart_and_its_submitter() {
    let mut fixture = TestCluster::with_settings(true, |builder| builder).await;
    let mailbox = fixture.mailbox.clone();
    let [killed, frozen, _healthy, submitter] =
        ["worker", "worker", "worker", "survey"].map(|role| spawn_role(&fixture, role));
    let has_posted =
        |topic: &str, worker: &Process| mailbox.read_messages(topic).contains(&worker.0.id().to_string());
    wait_until(async || {
        mailbox.read_messages("waiting").len() >= 3
            && has_posted("waiting", &killed)
            && has_posted("waiting", &frozen)
    })
    .await;
    let recorded: Vec<_> = fixture.fetch_record("survey").await.unwrap().tasks[1].items.clone();

    drop((submitter, killed));
    send_signal("STOP", &frozen);
    wait_until(async || {
        let Ok(record) = fixture.fetch_record("survey").await else { return false };
        let attempts = record.tasks[1].items.iter().flat_map(|item| &item.attempt_history);
        attempts.filter(|attempt| attempt.reason == Some(Reason::Crashed)).count() >= 2
    })
    .await;
    send_signal("CONT", &frozen);
    wait_until(async || has_posted("cancelled", &frozen)).await;
    let resubmitted = fixture.cluster.submit(survey().run().run_id("survey")).await.unwrap();
    let waiting = tokio::spawn(async move { resubmitted.wait().await });
    assert!((0..5).any(|_| fixture.server.restart()));
    mailbox.post_message("release", "");

    let report = await_with_timeout(waiting).await.unwrap().unwrap();
    assert_eq!(report.output::<total>(), Some(&204));
    assert_eq!(mailbox.read_messages("parts").len(), 1);
    for (part, (_, recorded_attempt)) in report.output::<square>().unwrap().iter().enumerate() {
        let mut attempts: Vec<u32> =
            mailbox.read_messages(&format!("attempts of {part}")).iter().flat_map(|n| n.parse()).collect();
        attempts.sort_unstable();
        assert!(attempts.is_sorted_by(|a, b| a < b), "an attempt of {part} ran twice: {attempts:?}");
        assert_eq!(attempts.last(), Some(recorded_attempt), "{part} ran after it was recorded");
        let key = format!("survey/survey/square[{part}]");
        assert!(mailbox.read_messages(&format!("keys of {part}")).iter().all(|posted| *posted == key));
    }
    for item in recorded.iter().filter(|item| item.status == TaskStatus::Completed) {
        assert_eq!(report.items("square").nth(item.item.unwrap() as usize).unwrap().attempts, item.attempts);
    }
}

#[task]
async fn fatal() {
    std::process::exit(1)
}

#[task]
async fn list_reasons(ctx: &Context) -> Vec<Option<Reason>> {
    ctx.failures().iter().map(|task| task.reason).collect()
}

flow! { pub poison { tasks: [fatal], finally: [list_reasons] } }

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_task_that_kills_every_worker_ends_as_crashed() {
    let fixture =
        TestCluster::with_settings(false, |builder| builder.heartbeat_timeout(Duration::from_secs(4))).await;
    let _workers = [(); 4].map(|()| spawn_role(&fixture, "worker"));
    let report = fixture.run_to_end(poison().run()).await;
    let fatal = report.task::<fatal>().unwrap();
    assert_eq!(
        (report.status(), fatal.reason, fatal.attempts),
        (RunStatus::Failed, Some(Reason::Crashed), 3)
    );
    assert_eq!(report.output::<list_reasons>(), Some(&vec![Some(Reason::Crashed)]));
}
