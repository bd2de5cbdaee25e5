use crate::support::{Project, assert_contains};

const FLOW: &str = "
params: { word: none }
tasks: [{ id: say, command: 'test -e go && echo $WORD', env: { WORD: '${{ params.word }}' }, output: text }]";

#[test]
fn latest_is_the_run_that_started_last_in_every_command() {
    let project = Project::with_flow(FLOW);
    project.run_command(1, "run flow.yaml --run-id z-old");
    project.run_command(1, "run flow.yaml --run-id a-new --param word=hello");
    assert_contains(&project.run_command(0, "show latest").stdout, "resume a-new");
    assert_contains(&project.run_command(2, "cancel latest").stderr, "`a-new` is not live");
    project.write_file("go", "");
    project.run_command(0, "resume latest --dry-run");
    assert_eq!(project.run_json(0, "resume latest")["run_id"], "a-new");
    project.run_command(0, "resume z-old");
    for command in ["show", "logs", "report"] {
        assert_eq!(project.run_json(0, &format!("{command} latest"))["run_id"], "a-new");
    }
    assert_eq!(project.run_json(0, "output latest say"), "hello");
}

#[test]
fn latest_names_the_run_that_is_approved() {
    let project = Project::with_flow("tasks: [{ id: publish, command: 'true', approval: true }]");
    let run = project.spawn_command("run", "run flow.yaml --run-id r");
    crate::support::wait_until(|| {
        project.build_command("approve latest publish").output().unwrap().status.success()
    });
    run.wait_for_exit(0);
}

#[test]
fn a_run_called_latest_takes_precedence_with_a_warning() {
    let project = Project::with_flow(FLOW);
    project.write_file("go", "");
    project.run_command(0, "run flow.yaml --run-id first");
    let named = project.run_command(0, "run flow.yaml --run-id latest --json");
    assert_eq!(named.parse_json()["run_id"], "latest");
    assert_contains(&named.stderr, "names this run");
    assert_eq!(project.run_command(0, "show latest").stderr, "");
    project.run_command(0, "run flow.yaml --run-id newest");
    let shown = project.run_command(0, "show latest --json");
    assert_eq!(shown.parse_json()["run_id"], "latest");
    assert_contains(&shown.stderr, "not the newest run, `newest`");
}

#[test]
fn latest_is_an_error_without_runs() {
    let project = Project::with_flow(FLOW);
    assert_contains(&project.run_command(2, "show latest").stderr, "is not a store");
    project.run_command(0, "cache limit 1GB");
    assert_contains(&project.run_command(2, "resume latest").stderr, "has no runs");
}
