//! `--params-file`

use serde_json::json;

use crate::support::*;

const FLOW: &str = r#"
params: { day: mon, rate: 1, db: { host: a, port: 1 } }
tasks:
- { id: gate, command: test -e open }
- { id: print, depends_on: gate, command: [echo, "${{ params.day }} ${{ params.rate }} ${{ params.db }}"], output: text }
"#;

#[test]
fn an_argument_overrides_the_file_and_a_resume_does_not_need_it() {
    for (name, text) in [
        ("p.yaml", "\u{feff}day: '2027'\r\nrate: 1.10\r\ndb: {host: b, port: 2}\r\n"),
        ("p.json", "\u{feff}{\"day\": \"2027\",\r\n\"rate\": 1.10, \"db\": {\"host\": \"b\", \"port\": 2}}"),
    ] {
        let project = Project::with_flow(FLOW);
        project.write_file(name, text);
        project.run_command(1, &format!("run flow.yaml --run-id r --param db.port=3 --params-file {name}"));
        std::fs::remove_file(project.get_path(name)).unwrap();
        project.write_file("open", "");
        let run = project.run_json(0, "resume r");
        assert_eq!(run["tasks"][1]["output"], r#"2027 1.10 {"host":"b","port":3}"#);

        project.write_file("new.yaml", "db: {host: c}");
        let run = project.run_json(0, "resume r --params-file new.yaml --on-change rerun");
        assert_eq!(run["params"]["db"], json!({ "host": "c" }));
    }
}

#[test]
fn a_bad_file_is_refused_with_its_location() {
    for (text, expected) in [
        ("day: tue\nrate: high", "p.yaml:2:1: "),
        ("\nrat: 2", "did you mean `rate`?"),
        ("day: a\nday: b", "p.yaml:2:1"),
        ("[1]", "p.yaml:1:1: expected a map"),
    ] {
        let project = Project::with_flow(FLOW);
        project.write_file("p.yaml", text);
        let output = project.run_command(2, "run flow.yaml --params-file p.yaml");
        assert_contains(&output.stderr, expected);
    }
}
