use flow_files::Stream::{Stderr, Stdout};
use flow_files::{Output, Shell};
use flow_runtime::{Context, Flow, Task, TaskError, task};
use flow_store::Store;
use serde_json::Value;

use crate::support::*;

#[test]
fn a_secret_is_in_no_log_store_or_report() {
    let project = Project::from_tasks(&[
        r#"id: split, command: 'printf %s "$T" | head -c 4; sleep 0.2; printf %s "$T" | tail -c +5', env: {T: "${{ secrets.TOKEN }}"}, output: text"#,
        r#"id: inherits, command: 'echo "$TOKEN" >&2; exit 1'"#,
        r#"id: escaped, command: [cat, escaped], output: json"#,
        r#"id: slash, command: 'printf %s "$TOKEN" | sed "s,/,\\\\/,"'"#,
        r#"id: program, command: ["${{ secrets.TOKEN }}"]"#,
        r#"id: url, type: http, command: "http://127.0.0.1:0/?key=${{ secrets.TOKEN }}""#,
        r#"id: unset, command: 'true', secrets: [FLOW_TEST_UNSET]"#,
    ]);
    project.write("escaped", r#"{"key": "\u0073w/ord-fish"}"#.replace("ord-fish", "ord\\u002dfish"));
    assert!(project.build_runner("export TOKEN=sw/ord-fish").status().unwrap().success());
    assert_eq!(["split", "slash"].map(|id| project.read_log(id, 1, Stdout)), ["***"; 2]);
    for part in
        ["exit code 1: ***", r#"{"key":"***"}"#, "cannot start `***`", "`FLOW_TEST_UNSET` is not in the"]
    {
        assert_contains(&project.read("report.json"), part);
    }
    let found = std::process::Command::new("grep")
        .args(["-rl", "ord-fish"])
        .arg(project.get_path("."))
        .output()
        .unwrap();
    assert_eq!((found.status.code(), String::from_utf8_lossy(&found.stdout)), (Some(1), "".into()));
}

/// The secret is `PATH`, since a test cannot set a variable of its own process.
#[task]
async fn print_secret(ctx: &Context) -> Result<Value, TaskError> {
    Shell::script("print", r#"echo "<$PATH>""#).secret("PATH").output(Output::Text).execute(ctx).await
}

/// Until `is_fixed`, `read` returns its input as an error. NaN makes `copy` store RON.
fn build_rust_flow(is_fixed: bool) -> Flow {
    let mut flow = Flow::builder();
    let printed = flow.include::<print_secret>();
    let copy = flow.task("copy").inputs(printed).run(async |text| Ok((text.clone(), f64::NAN)));
    flow.task("read").inputs(copy).run(async move |(text, _)| {
        if is_fixed { Ok(text.clone()) } else { Err(format!("bad input {text}").into()) }
    });
    flow.task("fail").inputs(copy).run(async |(text, _)| Err::<(), _>(format!("got {text}").into()));
    flow.build().unwrap()
}

#[tokio::test]
async fn rust_tasks_receive_the_secret_of_a_standalone_shell_and_do_not_leak_it() {
    let secret = std::env::var("PATH").unwrap();
    let directory = tempfile::tempdir().unwrap();
    let store = || Store::open(directory.path()).unwrap();
    let in_memory = finish_run(build_rust_flow(true).run()).await;
    let first = finish_run(build_rust_flow(false).run().journal(store()).run_id("r")).await;
    let resumed = finish_run(build_rust_flow(true).run().journal(store()).resume("r")).await;

    assert_eq!(get_error(&first, "read"), r#"bad input "<***>""#);
    assert_eq!(resumed.task_by_id("copy").unwrap().attempts, 1);
    for report in [in_memory, resumed] {
        assert_eq!(get_output(&report, "read"), format!("<{secret}>"));
        assert_eq!(get_error(&report, "fail"), r#"got "<***>""#);
        let json = serde_json::to_value(&report).unwrap();
        assert_eq!(json["tasks"][1]["output"][0], "<***>");
        assert!(!format!("{json}{report}").contains(&secret));
    }
    assert_contains(&store().run("r").unwrap().to_json(), "<***>");
    let grep = std::process::Command::new("grep").args(["-rqF", &secret]).arg(directory.path()).status();
    assert_eq!(grep.unwrap().code(), Some(1));
}

#[tokio::test]
async fn text_in_the_format_of_a_reference_is_unchanged_by_a_resume() {
    let secret = std::env::var("PATH").unwrap();
    let imitation = "secrets:{\"PATH\":\"0-0\"}\n[[[\"\",\"0\",0]],\"***\"]";
    for text in [imitation.to_owned(), format!("{imitation}{secret}")] {
        let project = Project::from_tasks(&["id: a, command: [cat, input], output: text, secrets: [PATH]"]);
        project.write("input", &text);
        finish_run(project.prepare_durable_run().run_id("r")).await;
        project.write("input", "not read");
        assert_eq!(get_output(&finish_run(project.prepare_durable_run().resume("r")).await, "a"), text);
    }
}

#[test]
fn a_secret_is_masked_in_shell_quoting_nested_json_and_base64() {
    let project = Project::new("{secrets: [PW, DB], tasks: [{id: a, command: [bash, script]}]}");
    let script = r#"export -p | grep ' PW='; printf '%q\n' "$PW"; cat quoted; echo p@ssw0rd
        for user in '' u: us: use:; do printf %s "$user$PW" | base64; done
        set -x; true "$PW""#;
    project.write("script", script);
    let secret = r#"Zq9x$Se\c'r "et77"#;
    project.write("secret", secret);
    project.write("quoted", format!("{}\n", Value::from(Value::from(secret).to_string())));
    let setup = r#"export PW="$(cat "$FLOW_TEST_PROJECT/secret")" DB=postgres://app:p%40ssw0rd@db/x"#;
    assert!(project.build_runner(setup).status().unwrap().success());
    let log = [Stdout, Stderr].map(|stream| project.read_log("a", 1, stream)).concat();
    assert_eq!(log.lines().filter(|line| line.contains("***")).count(), 9, "{log}");
    assert!(!log.contains("Zq9x") && !log.contains("et77"), "{log}");
}
