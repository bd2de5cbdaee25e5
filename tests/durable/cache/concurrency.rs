//! Runs and processes that need the same key.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use flow_runtime::{RunHandle, TaskStatus, input};

use super::*;
use crate::support::{await_report, build_flow};

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_runs_and_equal_items_compute_each_key_once() {
    let workspace = Workspace::new();
    let count = Arc::new(AtomicU32::new(0));
    let build = |run_index: u32| {
        let count = count.clone();
        build_flow(|flow| {
            // Each run needs the keys in another order.
            let list = flow
                .task("list")
                .run(async move |()| Ok(Vec::from_iter((0..40).map(|n| (n + run_index * 3) % 20))));
            begin_cached(flow, "t").inputs(list.each()).run_blocking(move |item| {
                count.fetch_add(1, Ordering::SeqCst);
                Ok(*item)
            });
        })
    };
    let start_run = |index| {
        let store = Store::open(workspace.get_path("store")).unwrap();
        build(index).run().journal(store).max_concurrency(1).start().unwrap()
    };
    for handle in Vec::from_iter((0..6).map(start_run)) {
        let report = handle.await.unwrap();
        assert_eq!(
            report.output_by_id::<Vec<u32>>("t").unwrap(),
            report.output_by_id::<Vec<u32>>("list").unwrap()
        );
    }
    assert_eq!(count.load(Ordering::SeqCst), 20);
}

async fn wait_for_event(handle: &RunHandle, id: &str, status: TaskStatus) {
    let mut events = handle.events();
    while let Some(event) = events.next().await {
        if (&*event.task_id, event.status) == (id, status) {
            return;
        }
    }
    panic!("the run ended before `{id}` was {status}");
}

#[tokio::test]
async fn a_waiting_task_holds_no_slot_and_takes_over_from_a_cancelled_one() {
    let workspace = Workspace::new();
    let build = |is_holder: bool| {
        build_flow(|flow| {
            begin_cached(flow, "t").priority(1).inputs(input::context()).run(async move |ctx| {
                if is_holder {
                    ctx.cancelled().await;
                }
                Ok(is_holder)
            });
            flow.task("other").inputs(input::context()).run(async move |ctx| {
                if is_holder {
                    ctx.cancelled().await;
                }
                Ok(())
            });
        })
    };
    let holder = workspace.create_run(&build(true)).start().unwrap();
    wait_for_event(&holder, "t", TaskStatus::Running).await;
    let [waiter, cancelled] =
        [(); 2].map(|()| workspace.create_run(&build(false)).max_concurrency(1).start().unwrap());
    for handle in [&waiter, &cancelled] {
        wait_for_event(handle, "other", TaskStatus::Completed).await;
        assert_eq!(handle.task_by_id("t").unwrap().status(), TaskStatus::Pending);
    }
    cancelled.cancel();
    assert_eq!(await_report(cancelled).await.task_by_id("t").unwrap().attempts, 0);

    holder.task_by_id("t").unwrap().cancel();
    assert_eq!(waiter.await.unwrap().output_by_id("t"), Some(&false));
    holder.cancel();
    await_report(holder).await;
}

const STORE_VARIABLE: &str = "FLOW_TEST_CACHE_STORE";

/// The body of `spawn_child`: reads the relative path `in`, and waits for the end of its standard input.
#[tokio::test]
#[ignore = "it is the child process of other tests"]
async fn run_in_child_process() {
    let Some(directory) = std::env::var_os(STORE_VARIABLE) else { return };
    let flow = build_flow(|flow| {
        begin_cached(flow, "t").reads("in").run_blocking(|()| {
            println!("\n> started");
            Ok(std::io::read_to_string(std::io::stdin())?)
        });
    });
    let report = flow.run().journal(Store::open(directory).unwrap()).await.unwrap();
    println!("\n> {}", describe_task(&report, "t"));
}

/// Returns the child, and the lines that `run_in_child_process` prints.
fn spawn_child(
    workspace: &Workspace,
    directory: &str,
    stdin: Stdio,
) -> (Child, impl Iterator<Item = String> + use<>) {
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "cache::concurrency::run_in_child_process", "--ignored", "--nocapture"])
        .env(STORE_VARIABLE, workspace.get_path("store"))
        .current_dir(workspace.get_path(directory))
        .stdin(stdin)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (child, lines.filter_map(|line| Some(line.unwrap().strip_prefix("> ")?.to_owned())))
}

#[test]
fn a_claim_ends_with_its_process() {
    let workspace = Workspace::new();
    workspace.write_file("a/in", "1");
    let (mut holder, mut holder_lines) = spawn_child(&workspace, "a", Stdio::piped());
    assert_eq!(holder_lines.next().unwrap(), "started");
    let (mut waiter, waiter_lines) = spawn_child(&workspace, "a", Stdio::null());
    holder.kill().unwrap();
    holder.wait().unwrap();
    assert_eq!(Vec::from_iter(waiter_lines), ["started", "no entry"]);
    assert!(waiter.wait().unwrap().success());
}

#[test]
fn a_relative_path_in_another_working_directory_is_another_file() {
    let workspace = Workspace::new();
    for (directory, expected) in [("a", "no entry"), ("b", "working directory"), ("a", "hit")] {
        workspace.write_file(&format!("{directory}/in"), "1");
        let (mut child, lines) = spawn_child(&workspace, directory, Stdio::null());
        assert_eq!(lines.last().unwrap(), expected);
        assert!(child.wait().unwrap().success());
    }
}
