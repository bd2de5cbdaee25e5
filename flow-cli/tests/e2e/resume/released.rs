//! A run that the command line of commit 9d190a1 stored must resume without repeating a completed task.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;

use flow_runtime::journal::Journal;

use crate::support::{CommandOutput, FLOW, Project};

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/durable/released");

#[test]
fn a_stored_run_keeps_its_definition_hashes_and_repeats_only_the_failed_task() {
    let project = Project::with_program(FLOW);
    fs::create_dir(project.get_path(".flow")).unwrap();
    fs::copy(format!("{DIRECTORY}/journal.db"), project.get_path(".flow/journal.db")).unwrap();
    for name in ["cli.yaml", "sub.yaml", "inner.json"] {
        fs::copy(format!("{DIRECTORY}/{name}"), project.get_path(name)).unwrap();
    }
    project.write_file("fixed", "");
    // A resume does not compare the fingerprints of skipped tasks, such as the Docker ones.
    // Only the hash of the definition is read: a resume rehashes params with their exact digits.
    let read_fingerprints = || -> BTreeMap<String, String> {
        let store = flow_store::Store::open(project.get_path(".flow")).unwrap();
        let tasks = Journal::open(&store, "cli").unwrap().1.unwrap().tasks.into_iter();
        tasks.map(|(task_id, fingerprint)| (task_id, fingerprint.unwrap()[..16].to_owned())).collect()
    };
    let read_tasks = || flow_store::Store::open(project.get_path(".flow")).unwrap().run("cli").unwrap().tasks;
    let stored_fingerprints = read_fingerprints();
    let stored_tasks = read_tasks();
    assert_eq!(stored_fingerprints.len(), 18);

    // No request is expected. The deadline ends the run if one is sent.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = project.build_command("resume cli --deadline 2m");
    command.env("RELEASED_URL", format!("http://{}", server.local_addr().unwrap()));
    CommandOutput::capture(command.env("RELEASED_TOKEN", "example-token"), 0);

    assert_eq!(read_fingerprints(), stored_fingerprints);
    let tasks = read_tasks();
    let repeated = tasks.iter().zip(&stored_tasks).filter(|(task, stored)| task.attempts != stored.attempts);
    let repeated: Vec<_> = repeated.map(|(task, _)| (&*task.task_id, task.output.as_str())).collect();
    assert_eq!(repeated, [("last", Some("20270102 0.25 [1,2.5,\"é\"] true 3"))]);
}
