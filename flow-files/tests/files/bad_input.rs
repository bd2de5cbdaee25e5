use crate::support::*;

#[test]
fn every_problem_has_a_location_and_a_suggestion() {
    let project = Project::new("");
    let text = r#"{"tasks": [
  {"id": "数a", "command": "x", "timout": 5, "priority": 300},
  {"id": "load", "command": "x", "depends_on": ["lod", "b"], "type": "shel"},
  {"id": "b", "command": "echo ${{ params.x }}", "depends_on": ["load"]}]}"#;
    for name in ["f.json", "f.yaml"] {
        project.write(name, text);
        let load_error = project.get_load_error(name);
        for part in [
            ":2:32: unknown key `timout`; did you mean `timeout`?",
            ":2:57: expected a whole number from 0 to 255, found `300`",
            ":3:49: there is no task `lod`; did you mean `load`?",
            ":3:70: unknown value `shel`; did you mean `shell`?",
            ":4:26: `${{ }}` is refused in a shell script",
            "dependency cycle",
        ] {
            assert_contains(&load_error, part);
        }
        project.write(name, "{\"tasks\": [],\n \"tasks\": []}");
        assert_contains(&project.get_load_error(name), ":2:2: ");
    }
}

#[test]
fn a_task_that_cannot_work_is_refused() {
    for (task, expected) in [
        ("id: a", "`command` is missing"),
        ("id: a, command: []", "empty"),
        ("id: z, command: x", "3:8: two tasks have the id `z`"),
        ("id: a, command: x, allow_failure: yes", "`true` or `false`"),
        ("id: a, command: x, retries: 1, retry_count: 1", "the same option"),
        ("id: a, command: x, retry_count: 1, retry_interval: 0", "zero delay"),
        ("id: a, command: x, pools: {db: 1}", "has no `db`"),
        ("id: a, command: x, dependency_type: conditional", "needs a `condition`"),
        ("id: a, command: x, depends_on: z, dependency_type: partial, min_success: 1", "needs a `grace`"),
        ("id: a, command: [bash, -ec, 'echo ${{ params.x }}']", "refused in a shell script"),
        ("id: a, command: [timeout, 5, sh, -c, '${{ params.x }}']", "refused in a shell script"),
        (
            "id: a, command: [bash, +o, posix, -O, extglob, -c, '${{ params.x }}']",
            "refused in a shell script",
        ),
        ("id: a, command: x, timeout: 5M", "a time such as \"5m\", found `5M`"),
        ("id: a, command: x, timeout: 18446744073709551615s 1000000000ns", "a time such as"),
        ("id: a, type: subflow, command: x, extras: {parms: {}}", "did you mean `params`?"),
        ("id: a, command: [echo, '${{ params.x']", "has no `}}`"),
        ("id: a, type: docker, extras: {imge: x}", "did you mean `image`?"),
        ("id: a, type: http, command: example", "not a URL"),
        ("id: a, type: subflow, command: gone.yaml", "cannot read gone.yaml"),
    ] {
        assert_contains(
            &Project::from_tasks(&["id: z, command: x", task]).get_load_error("flow.yaml"),
            expected,
        );
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let project = Project::new("");
    let aliases: String =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    for (name, text, expected) in [
        ("deep.json", "[".repeat(100_000), "limit of 64 levels"),
        ("deep.yaml", "- ".repeat(100_000), "limit of 64 levels"),
        ("aliases.yaml", format!("a0: &a0 x\n{aliases}"), "limit of 100000 values"),
        ("large.json", " ".repeat((64 << 20) + 1), "limit of 64 MiB"),
    ] {
        project.write(name, text);
        assert_contains(&project.get_load_error(name), expected);
    }
    for level in 0..20 {
        project.write(
            &format!("{level}.yaml"),
            format!("tasks: [{{id: a, type: subflow, command: {}.yaml}}]", level + 1),
        );
    }
    assert_contains(&project.get_load_error("0.yaml"), "nested 16 deep");
    project.write(
        "echo.yaml",
        format!("{{tasks: [], extras: [&a {}{}]}}", "x".repeat(100_000), ", *a".repeat(100)),
    );
    let includes: String =
        (0..100).map(|id| format!("- {{id: {id}, type: subflow, command: echo.yaml}}\n")).collect();
    project.write("echoes.yaml", format!("tasks:\n{includes}"));
    assert_contains(&project.get_load_error("echoes.yaml"), "limit of 64 MiB");
    project.write("latin.yaml", b"name: caf\xe9");
    assert_contains(&project.get_load_error("latin.yaml"), "1:10: this is not UTF-8");
}

#[test]
fn invisible_characters_are_named() {
    for (text, expected) in [
        (" \n", "1:1: the file is empty"),
        ("name:\u{a0}a\ntasks: []", "write a plain space for the U+00A0 near here"),
        ("tasks\u{200b}: []", "unknown key `tasks\\u{200b}`"),
    ] {
        assert_contains(&Project::new(text).get_load_error("flow.yaml"), expected);
    }
}

#[test]
fn a_misspelt_list_is_one_problem() {
    let project =
        Project::from_tasks(&["id: list, command: x", "id: a, for_each: lst, command: ['${{ item }}']"]);
    assert_eq!(
        project.get_load_error("flow.yaml"),
        "flow.yaml:3:21: there is no task `lst`; did you mean `list`?"
    );
}

#[test]
fn a_setting_that_extras_would_ignore_is_rejected() {
    for (task, expected) in [
        (
            "type: http, command: 'http://localhost/', extras: {json: {a: 1}}",
            "are: `method`, `headers`, `body`",
        ),
        ("type: docker, extras: {image: i, volumes: ['.:/data']}", "unknown setting `volumes`"),
        ("command: x, extras: {cwd: /}", "unknown setting `cwd`"),
        ("command: x, extras: {timeout: 1}", "write this option on the task"),
    ] {
        let project = Project::from_tasks(&[&format!("id: a, {task}")]);
        assert_contains(&project.get_load_error("flow.yaml"), expected);
    }
    let project = Project::from_tasks(&["id: a, command: x, extras: {name: n, own: {timeout: 1, cwd: /}}"]);
    assert_eq!(project.load().flow.tasks().next().unwrap().extra["own"]["timeout"], 1);
}

#[test]
fn a_placeholder_that_would_not_be_expanded_is_rejected() {
    for (params, task, expected) in [
        ("out: [P]", "command: x", "the default of a param cannot have placeholders"),
        (
            "",
            "type: http, command: 'http://localhost/', extras: {body: {P: 1}}",
            "a key of `body` or of an item cannot",
        ),
        ("", "command: x, params: [P]", "`params` cannot"),
        ("", "command: x, env: {P: 1}", "cannot be a name in `env`"),
    ] {
        let yaml = format!("{{params: {{{params}}}, tasks: [{{id: a, {task}}}]}}");
        let project = Project::new(&yaml.replace('P', "'${{ params.day }}'"));
        assert_contains(&project.get_load_error("flow.yaml"), expected);
    }
}
