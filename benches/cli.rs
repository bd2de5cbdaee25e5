//! The `flow` binary: beside make and ninja, each of its commands, and each kind of node.

mod common;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use common::shape::Shape;
use common::{begin_section, build_binary, compute_median, print_header, print_row};
use flow_runtime::Flow;
use flow_store::Store;
use serde_json::{Value, json};
use tempfile::TempDir;

const ROUNDS: usize = 9;

/// Output goes to a pipe, as it does under CI or cron.
fn time_process(directory: &Path, program: &Path, arguments: &[&str]) -> Duration {
    let start = Instant::now();
    let mut command = Command::new(program);
    // Cargo's library path would slow the start of every process.
    command.args(arguments).current_dir(directory).env_remove("LD_LIBRARY_PATH");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdout = child.stdout.take().unwrap();
    let reader = thread::spawn(move || io::copy(&mut stdout, &mut io::sink()).unwrap());
    let output = child.wait_with_output().unwrap();
    reader.join().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    start.elapsed()
}

fn format_task_ids(tasks: &[usize]) -> Vec<String> {
    tasks.iter().map(|task| format!("t{task}")).collect()
}

/// One entry for each task, from its name and the names of its parents.
fn format_entries(shape: &Shape, entry: impl Fn(&str, &[String]) -> String) -> String {
    shape
        .parents
        .iter()
        .enumerate()
        .map(|(task, parents)| entry(&format!("t{task}"), &format_task_ids(parents)))
        .collect()
}

fn format_json_flow(shape: &Shape, command: &Value) -> String {
    let task = |id: &str, parents: &[String]| {
        format!(",\n{}", json!({ "id": id, "command": command, "depends_on": parents }))
    };
    format!("{{\"tasks\": [{}]}}", &format_entries(shape, task)[1..])
}

fn format_yaml_flow(shape: &Shape) -> String {
    let task = |id: &str, parents: &[String]| {
        format!("  - id: {id}\n    command: \"true\"\n    depends_on: [{}]\n", parents.join(", "))
    };
    format!("tasks:\n{}", format_entries(shape, task))
}

fn compare_with_build_tools(flow: &Path, directory: &Path) {
    let shape = Shape::layered(1_000);
    let all = format_task_ids(&Vec::from_iter(0..1_000)).join(" ");
    let rules = format_entries(&shape, |id, parents| format!("{id}: {}\n\ttrue\n", parents.join(" ")));
    let builds = format_entries(&shape, |id, parents| format!("build {id}: run {}\n", parents.join(" ")));
    for (name, text) in [
        ("Makefile", format!(".PHONY: all {all}\nall: {all}\n{rules}")),
        ("build.ninja", format!("rule run\n  command = true\n{builds}")),
        ("string.json", format_json_flow(&shape, &json!("true"))),
        ("argv.json", format_json_flow(&shape, &json!(["true"]))),
    ] {
        fs::write(directory.join(name), text).unwrap();
    }

    let mut tools: Vec<(String, &Path, Vec<&str>, Vec<Duration>)> = Vec::new();
    for peer in ["make", "ninja"] {
        match Command::new(peer).arg("--version").output() {
            Ok(_) => tools.push((format!("`{peer} -j2`"), Path::new(peer), vec!["-j2"], Vec::new())),
            Err(_) => println!("{peer} is not installed, so it is left out.\n"),
        }
    }
    let peer_count = tools.len();
    for (file, command) in [("string.json", r#""true""#), ("argv.json", r#"["true"]"#)] {
        tools.push((
            format!("`flow run`, `{command}`"),
            flow,
            vec!["run", file, "--cpu-cores=2"],
            Vec::new(),
        ));
    }
    // Interleaving the tools spreads measurement noise evenly.
    for _ in 0..ROUNDS {
        tools.iter_mut().for_each(|(_, program, arguments, times)| {
            times.push(time_process(directory, program, arguments))
        });
    }
    let medians: Vec<_> = tools.iter().map(|tool| compute_median(tool.3.clone()).as_secs_f64()).collect();
    let ratio_headers: Vec<_> =
        tools[..peer_count].iter().map(|tool| format!("against {}", tool.0)).collect();
    print_header(
        &["", "time"].into_iter().chain(ratio_headers.iter().map(String::as_str)).collect::<Vec<_>>(),
    );
    for (tool, seconds) in tools.iter().zip(&medians) {
        let ratios = medians[..peer_count].iter().map(|peer| format!("{:.2}x", seconds / peer));
        print_row(&tool.0, [format!("{seconds:.3} s")].into_iter().chain(ratios));
    }
}

/// A temporary working directory in which `flow` is timed.
struct Workspace<'a> {
    flow: &'a Path,
    directory: TempDir,
}

impl<'a> Workspace<'a> {
    fn new(flow: &'a Path, parent: &Path) -> Self {
        Self { flow, directory: tempfile::tempdir_in(parent).unwrap() }
    }

    fn write_file(&self, name: &str, text: impl ToString) {
        fs::write(self.directory.path().join(name), text.to_string()).unwrap();
    }

    fn time_command(&self, line: &str) -> Duration {
        time_process(self.directory.path(), self.flow, &line.split(' ').collect::<Vec<_>>())
    }
}

fn format_millis(time: Duration) -> String {
    let millis = time.as_secs_f64() * 1e3;
    format!("{millis:.*} ms", usize::from(millis < 100.0))
}

/// Times every command on one size of input. `None` where that size is too slow to try.
fn time_commands_at_size(workspace: &Workspace<'_>, size: usize) -> Vec<(&'static str, Option<Duration>)> {
    let shape = Shape::layered(size);
    workspace.write_file("flow.json", format_json_flow(&shape, &json!(["echo", "a line"])));
    workspace.write_file("flow.yaml", format_yaml_flow(&shape));
    let mut skipped: Value = serde_json::from_str(&format_json_flow(&shape, &json!("true"))).unwrap();
    skipped["tasks"].as_array_mut().unwrap()[..100]
        .iter_mut()
        .for_each(|root| root["when"] = "`false`".into());
    workspace.write_file("skipped.json", skipped);
    workspace.write_file(
        "verbose.json",
        json!({ "tasks": [{ "id": "a", "command": format!("head -c {size}0000 <(yes)") }] }),
    );

    // Above this size, the other commands read the run whose nodes are all skipped.
    let starts_processes = size <= 10_000;
    let (id, rounds) = if starts_processes { ("echoes", 3) } else { ("skips", 1) };
    let time_median = |line: &str| {
        Some(compute_median((0..rounds).map(|_| workspace.time_command(&line.replace("ID", id))).collect()))
    };
    let time_if_small = |line: &str| starts_processes.then(|| workspace.time_command(line));
    let mut times = vec![
        ("`check`, JSON", time_median("check flow.json")),
        ("`check`, YAML", time_median("check flow.yaml")),
        ("`plan`", time_median("plan flow.json")),
        ("`graph`", time_median("graph flow.json")),
        ("`run`, each node an `echo`", time_if_small("run flow.json --run-id echoes --cpu-cores 2")),
        ("`run`, each node skipped", Some(workspace.time_command("run skipped.json --run-id skips"))),
        ("`show`", time_median("show ID")),
        ("`show --json`", time_median("show ID --json")),
        ("`logs`", time_median("logs ID")),
        ("`report`", time_median("report ID")),
        (
            "`resume`, with one node to run again",
            Some(workspace.time_command(&format!("resume {id} --rerun t{}", size - 1))),
        ),
        ("`prune` of those runs", Some(workspace.time_command("prune --older-than 0"))),
        ("`run`, one node that logs N times 10 kB", time_if_small("run verbose.json --run-id verbose")),
        ("`logs` of that run", time_if_small("logs verbose")),
    ];
    if starts_processes {
        populate_store(&workspace.directory.path().join("full"), size);
    }
    times.extend([
        ("`runs`, with N runs in the store", time_if_small("runs --store full")),
        ("`prune` of N runs", time_if_small("prune --store full --older-than 0")),
    ]);
    times
}

/// Creates a store in `directory` with `run_count` single-task runs.
fn populate_store(directory: &Path, run_count: usize) {
    let store = Store::open(directory).unwrap();
    let mut builder = Flow::builder();
    builder.task("only").run(async |()| Ok(()));
    let flow = builder.build().unwrap();
    common::build_runtime(None).block_on(async {
        for number in 0..run_count {
            flow.run().journal(store.clone()).run_id(number.to_string()).await.unwrap();
        }
    });
}

fn benchmark_commands(flow: &Path, directory: &Path) {
    let columns =
        [100, 10_000, 100_000].map(|size| time_commands_at_size(&Workspace::new(flow, directory), size));
    print_header(&["N, the number of nodes", "100", "10,000", "100,000"]);
    for (index, (name, _)) in columns[0].iter().enumerate() {
        print_row(name, columns.iter().map(|column| column[index].1.map(format_millis).unwrap_or_default()));
    }
}

/// For each kind of node, the tasks of a flow that starts about `size` processes.
fn build_node_cases(size: usize) -> [(&'static str, Value); 13] {
    let echo = |id: &str, extra_fields: Value| {
        let mut task = json!({ "id": id, "command": ["echo", "1"] });
        task.as_object_mut().unwrap().extend(extra_fields.as_object().unwrap().clone());
        task
    };
    let ids = format_task_ids(&Vec::from_iter(0..size));
    let root = echo("root", json!({ "output": "json" }));
    let after_root = |mut extra_fields: Value| {
        extra_fields["depends_on"] = json!(["root"]);
        ids.iter().map(|id| echo(id, extra_fields.clone())).chain([root.clone()]).collect()
    };
    let list = json!({ "id": "list", "command": format!("echo [$(seq -s, {size})]"), "output": "json" });
    let all = echo("all", json!({ "depends_on": ids }));
    let link = |(index, id): (usize, &String)| {
        echo(id, json!({ "depends_on": ids[index.saturating_sub(1)..index] }))
    };
    let retrying = json!({
        "id": "retrying", "command": format!("echo 1; test $FLOW_ATTEMPT = {size}"), "retries": size, "retry_delay": "1ms",
    });
    [
        ("plain", after_root(json!({}))),
        ("with a condition", after_root(json!({ "when": "root.output == `1`" }))),
        ("with a timeout", after_root(json!({ "timeout": "1m" }))),
        ("with retries, unused", after_root(json!({ "retries": 3 }))),
        ("in a pool", after_root(json!({ "pools": { "db": 1 } }))),
        (
            "behind a quorum",
            after_root(json!({ "dependency_type": "partial", "min_success": 1, "grace": "1m" })),
        ),
        ("with a placeholder", after_root(json!({ "command": ["echo", "${{ root.output }}"] }))),
        ("with a JSON output", after_root(json!({ "output": "json" }))),
        ("in a subflow of its own", after_root(json!({ "type": "subflow", "command": "inner.json" }))),
        ("an item of a `for_each`", json!([list, echo("each", json!({ "for_each": "list" }))])),
        ("a parent of one last node", ids.iter().map(|id| echo(id, json!({}))).chain([all]).collect()),
        ("a link of a chain, so on one core", ids.iter().enumerate().map(link).collect()),
        ("an attempt of one node, 1 ms after the last", json!([retrying])),
    ]
}

fn benchmark_node_types(flow: &Path, directory: &Path) {
    let column = |size: usize| {
        build_node_cases(size).map(|(name, tasks)| {
            let workspace = Workspace::new(flow, directory);
            workspace
                .write_file("inner.json", json!({ "tasks": [{ "id": "inner", "command": ["echo", "1"] }] }));
            workspace.write_file("flow.json", json!({ "pools": { "db": 2 }, "tasks": tasks }));
            (name, workspace.time_command("run flow.json --cpu-cores 2").as_secs_f64() * 1e3 / size as f64)
        })
    };
    let [small, large] = [200, 2_000].map(column);
    print_header(&["each process is", "of 200", "of 2,000", "against plain"]);
    for ((name, small_millis), (_, large_millis)) in small.into_iter().zip(large) {
        print_row(
            name,
            [
                format!("{small_millis:.2} ms"),
                format!("{large_millis:.2} ms"),
                format!("{:.2}x", large_millis / large[0].1),
            ],
        );
    }
}

fn main() {
    let flow = build_binary();
    // On the disk of the build, since a journal in a memory file system would have nothing to sync.
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    if begin_section("run", "1,000 layered `true` commands on 2 cores, with the journal on") {
        compare_with_build_tools(&flow, directory.path());
    }
    if begin_section("commands", "Each command, on a layered flow") {
        benchmark_commands(&flow, directory.path());
    }
    if begin_section("nodes", "The time for each `echo`, by the kind of its node, on 2 cores") {
        benchmark_node_types(&flow, directory.path());
    }
}
