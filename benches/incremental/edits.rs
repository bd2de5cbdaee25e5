//! Makes one edit after a complete run, and observes whether the tool runs the task again.

use std::fs::{self, File};
use std::path::Path;
use std::thread;
use std::time::{Duration, SystemTime};

use crate::common::{print_header, print_row};
use crate::tools::{Rule, Tool};

const INPUT: &str = "input.txt";
const OUTPUT: &str = "out/output.txt";
/// The command names it, but no rule declares it.
const HELPER: &str = "helper.sh";
/// Longer than one tick of the file system's clock.
const STEP_DELAY: Duration = Duration::from_millis(100);

/// The name of an edit, whether the task must run after it, and the edit.
type Edit = (&'static str, bool, fn(&Tool, &Path));

const EDITS: [Edit; 6] = [
    ("a changed command", true, |tool, directory| write_rule(tool, directory, "-n")),
    ("an older input", true, |_, directory| {
        write_input(
            directory,
            "restored from a backup",
            get_time(directory, INPUT) - Duration::from_hours(1),
        );
    }),
    ("an input with the same size and time", true, |_, directory| {
        write_input(directory, "new", get_time(directory, INPUT))
    }),
    ("an overwritten output", true, |_, directory| fs::write(directory.join(OUTPUT), "overwritten").unwrap()),
    ("a touched input", false, |_, directory| write_input(directory, "old", SystemTime::now())),
    ("a changed helper", true, |_, directory| fs::write(directory.join(HELPER), "rev \"$@\"").unwrap()),
];

fn get_time(directory: &Path, name: &str) -> SystemTime {
    directory.join(name).metadata().unwrap().modified().unwrap()
}

fn write_input(directory: &Path, content: &str, time: SystemTime) {
    fs::write(directory.join(INPUT), content).unwrap();
    File::open(directory.join(INPUT)).unwrap().set_modified(time).unwrap();
}

fn write_rule(tool: &Tool, directory: &Path, option: &str) {
    let command = format!("sh {HELPER} {option} {INPUT} > {OUTPUT}");
    tool.write_rules(
        directory,
        &[Rule { id: "build".into(), parent: None, input: INPUT.into(), output: OUTPUT.into(), command }],
    );
}

/// Returns whether `tool` runs the task again after `edit`.
fn observe_rerun(tool: &Tool, edit: fn(&Tool, &Path), parent: &Path) -> bool {
    let workspace = tempfile::tempdir_in(parent).unwrap();
    let directory = workspace.path();
    fs::create_dir(directory.join("out")).unwrap();
    fs::write(directory.join(HELPER), "cat \"$@\"").unwrap();
    fs::write(directory.join(INPUT), "old").unwrap();
    write_rule(tool, directory, "--");
    let run_and_observe = || {
        let time = directory.join(OUTPUT).exists().then(|| get_time(directory, OUTPUT));
        thread::sleep(STEP_DELAY);
        tool.run_rules(directory);
        thread::sleep(STEP_DELAY);
        Some(get_time(directory, OUTPUT)) != time
    };
    assert!(run_and_observe() && !run_and_observe(), "{} must run the task once without an edit", tool.name);
    edit(tool, directory);
    run_and_observe()
}

pub fn compare_edits(tools: &[Tool], parent: &Path) {
    print_header(&Vec::from_iter(["edit"].into_iter().chain(tools.iter().map(|tool| tool.name))));
    for (name, must_run, edit) in EDITS {
        let describe_result = |tool| match (observe_rerun(tool, edit, parent), must_run) {
            (true, true) => "runs",
            (false, false) => "skips",
            (false, true) => "**stale**",
            (true, false) => "**runs needlessly**",
        };
        print_row(name, tools.iter().map(|tool| describe_result(tool).to_owned()));
    }
}
