use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use flow_files::Stream::Stdout;
use flow_files::{Docker, Output};
use flow_runtime::Flow;

use crate::support::*;

/// A container that runs `script`, with the project's directory at `/work`.
fn create_script_project(id: &str, script: &str, options: &str) -> Project {
    let extras = "extras: {image: flow-test-busybox, mounts: ['.:/work']}";
    let project = Project::from_tasks(&[&format!(
        "id: {id}, type: docker, command: exec sh /work/script, {extras}, {options}"
    )]);
    project.write("script", script);
    project
}

fn count_containers(id: &str) -> usize {
    let list = Command::new("docker")
        .args(["ps", "-aq", "--filter", &format!("label=flow.task={id}")])
        .output()
        .unwrap();
    assert!(list.status.success());
    String::from_utf8_lossy(&list.stdout).lines().count()
}

#[tokio::test]
#[ignore = "needs Docker and the image that .ci/docker-image makes"]
async fn a_container_gets_its_settings_and_limits() {
    let script = r#"echo "$A ${#B} $(cat $FLOW_INPUT)"; cd /sys/fs/cgroup
        cat memory.max cpu.max memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us; hostname; exit 3"#;
    let options = r#"env: {A: "it's", B: "${{ secrets.PATH }}"}, cpu_cores: 1, memory_mb: 64, retries: 1, retry_delay: 1ms"#;
    let project = create_script_project("settings", script, options);
    assert_contains(&get_error(&project.run().await, "settings"), "exit code 3");
    let log = project.read_log("settings", 1, Stdout);
    assert_contains(
        &log,
        &format!("it's {} {{\"params\":{{}}}}\n67108864\n100000", std::env::var("PATH").unwrap().len()),
    );
    assert_ne!(log.lines().last(), project.read_log("settings", 2, Stdout).lines().last());
    assert_eq!(count_containers("settings"), 0);
}

#[tokio::test]
#[ignore = "needs Docker and the image that .ci/docker-image makes"]
async fn a_cancel_removes_the_container_at_any_moment() {
    let script = "trap 'echo got TERM' TERM; echo >/work/started; while :; do sleep 0.1; done";
    let project = create_script_project("cancelled", script, "cancel_grace: 4");
    for trigger_file in ["run/processes", "started"] {
        let run = project.prepare_run().start().unwrap();
        project.wait_for_file(trigger_file).await;
        run.cancel();
        assert_eq!(get_label(&finish_run(run).await, "cancelled"), "cancelled");
        assert_eq!(count_containers("cancelled"), 0);
    }
    assert_contains(&project.read_log("cancelled", 1, Stdout), "got TERM");
}

#[tokio::test]
#[ignore = "needs Docker and the image that .ci/docker-image makes"]
async fn a_resume_removes_an_orphan_container() {
    let script =
        "if [ -e /work/started ]; then echo 7; else trap '' TERM; echo >/work/started; sleep 100; fi";
    let project = create_script_project("orphan", script, "output: json");
    let mut runner = project.build_runner("").spawn().unwrap();
    project.wait_for_file("started").await;
    runner.kill().unwrap();
    runner.wait().unwrap();
    assert_eq!(count_containers("orphan"), 1);
    assert_eq!(get_output(&finish_run(project.prepare_durable_run().resume("run")).await, "orphan"), 7);
    assert_eq!(count_containers("orphan"), 0);
}

#[test]
#[ignore = "needs Docker and the image that .ci/docker-image makes"]
fn kill_all_removes_containers() {
    let project = create_script_project("killed", "echo >/work/started; sleep 100", "");
    assert!(project.build_runner("export FLOW_TEST_KILL_ALL=1").status().unwrap().success());
    assert_eq!(count_containers("killed"), 0);
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_container_that_cannot_be_created_says_why() {
    let project = Project::from_tasks(&["id: a, type: docker, extras: {image: Not An Image}"]);
    assert_contains(&get_error(&project.run().await, "a"), "invalid reference format");
}

#[tokio::test]
async fn a_secret_cannot_set_a_docker_client_variable() {
    let project = create_script_project("a", "", r#"env: {DOCKER_CONFIG: "${{ secrets.PATH }}"}"#);
    assert_contains(&get_error(&project.run().await, "a"), "`DOCKER_CONFIG` cannot hold a secret");
}

/// A task for `Project::from_tasks` that runs in the image `flow-test-{image}`.
fn format_task(id: &str, image: &str, options: &str, extras: &str) -> String {
    format!(
        "id: {id}, type: docker, {options}, extras: {{image: flow-test-{image}, mounts: ['.:/work'], {extras}}}"
    )
}

fn create_project(tasks: &[String]) -> Project {
    Project::from_tasks(&tasks.iter().map(String::as_str).collect::<Vec<_>>())
}

#[tokio::test]
#[ignore = "needs Docker and the images that .ci/docker-image makes"]
async fn a_failed_command_fails_the_task_with_any_shell() {
    for image in ["busybox", "dash", "bash"] {
        let project = create_project(&[
            format_task("sequence", image, "command: 'cat missing; echo >/work/reached'", ""),
            format_task("pipeline", image, "command: cat missing | cat", ""),
            format_task(
                "handled",
                image,
                "command: 'cat missing || echo ${BASH_VERSION:+bash}', output: text",
                "",
            ),
            format_task("shebang", image, r##"command: "#!/bin/cat\nexit 3", output: text"##, ""),
            format_task("custom", image, "command: cat missing | cat, shell: [sh, -c]", ""),
        ]);
        let report = project.run().await;
        assert_contains(&get_error(&report, "sequence"), "exit code 1");
        assert!(!project.get_path("reached").exists());
        assert_contains(
            &get_error(&report, "pipeline"),
            if image == "dash" { "exit code" } else { "exit code 1" },
        );
        assert_eq!(get_output(&report, "handled"), if image == "bash" { "bash" } else { "" });
        assert_eq!(get_output(&report, "shebang"), "#!/bin/cat\nexit 3");
        assert_eq!(get_label(&report, "custom"), "completed");
    }
}

#[tokio::test]
#[ignore = "needs Docker and the images that .ci/docker-image makes"]
async fn a_script_bypasses_the_images_entrypoint() {
    let project = create_project(&[
        format_task("script", "entrypoint", "command: exit 7", ""),
        format_task("script_for_shell", "entrypoint", "command: exit 8", "entrypoint: [sh, -c]"),
        format_task(
            "wrapped",
            "entrypoint",
            "command: echo $A, output: text",
            "entrypoint: [busybox, env, A=b]",
        ),
        format_task("list", "entrypoint", "command: [a], output: text", ""),
        format_task("image_command", "entrypoint", "output: text", ""),
        format_task("removed", "entrypoint", "command: [busybox, echo, b], output: text", "entrypoint: []"),
        format_task("no_shell", "no-shell", "command: [busybox, echo, c], output: text", ""),
        format_task("dotted", "dash", "command: [busybox, env], env: {a.b: c}, output: text", ""),
    ]);
    let report = project.run().await;
    assert_contains(&get_error(&report, "script"), "exit code 7");
    assert_contains(&get_error(&report, "script_for_shell"), "exit code 8");
    let outputs =
        ["wrapped", "list", "image_command", "removed", "no_shell"].map(|id| get_output(&report, id));
    assert_eq!(outputs, ["b", "entrypoint a", "entrypoint default", "b", "c"]);
    assert_contains(get_output(&report, "dotted").as_str().unwrap(), "a.b=c");

    let mut flow = Flow::builder();
    let task = Docker::script("built", "flow-test-entrypoint", "text")
        .entrypoint(["busybox"])
        .shell(["echo", "shell"]);
    flow.task("built").execute(task.output(Output::Text));
    assert_eq!(get_output(&finish_run(flow.build().unwrap().run()).await, "built"), "shell text");
}

#[tokio::test]
#[ignore = "needs Docker and the images that .ci/docker-image makes"]
async fn a_container_waits_for_its_background_processes() {
    for image in ["busybox", "dash"] {
        let project = create_project(&[
            format_task(
                "script",
                image,
                "command: '(sleep 2; echo a >/work/script) &', cancel_grace: 60",
                "",
            ),
            format_task(
                "list",
                image,
                "command: [sh, -c, '(sleep 2; echo b >/work/list) &'], cancel_grace: 60",
                "",
            ),
            format_task("slow", image, "command: 'sleep 100 &', cancel_grace: 1", ""),
            format_task("terminated", image, "command: 'sleep 100 &', background: terminate", ""),
            format_task("daemon", image, "command: 'busybox setsid sleep 100 &'", ""),
        ]);
        let report = project.run().await;
        assert_eq!([project.read("script"), project.read("list")], ["a\n", "b\n"]);
        assert_contains(&get_error(&report, "slow"), "They were: `sleep` (pid ");
        assert_eq!(
            ["script", "list", "terminated", "daemon"].map(|id| get_label(&report, id)),
            ["completed"; 4]
        );
    }
}

#[tokio::test]
#[ignore = "needs Docker and the images that .ci/docker-image makes"]
async fn a_cancel_reaches_the_children_of_a_compound_script() {
    // The second command leaves the container's process group.
    for command in ["sh child; echo reached", "busybox setsid sh child"] {
        for image in ["busybox", "dash", "bash"] {
            let options = format!("command: 'cd /work; {command}', cancel_grace: 60");
            let project = create_project(&[format_task("compound", image, &options, "")]);
            let script =
                "trap 'sleep 1; echo cleaned; exit' TERM; echo >started; while :; do sleep 0.1; done";
            project.write("child", script);
            let run = project.prepare_run().start().unwrap();
            project.wait_for_file("started").await;
            run.cancel();
            assert_eq!(get_label(&finish_run(run).await, "compound"), "cancelled");
            assert_eq!(project.read_log("compound", 1, Stdout), "cleaned\n", "{image}: {command}");
        }
    }
}

#[tokio::test]
#[ignore = "needs Docker and the images that .ci/docker-image makes"]
async fn a_missing_mount_source_fails_the_task() {
    let format_mount = |id: &str, source: &str| {
        format!(
            "id: {id}, type: docker, command: 'true', extras: {{image: flow-test-busybox, mounts: ['{source}:/in']}}"
        )
    };
    let project =
        create_project(&[format_mount("path", "./misspelt"), format_mount("volume", "flow-test-misspelt")]);
    let report = project.run().await;
    assert_contains(&get_error(&report, "path"), "misspelt does not exist");
    assert_contains(&get_error(&report, "volume"), "`flow-test-misspelt` is not an existing volume");
    assert!(!project.get_path("misspelt").exists());
}

#[test]
#[ignore = "needs Docker and the images that .ci/docker-image makes"]
fn a_non_root_user_reads_its_input_and_script_under_a_strict_umask() {
    let options = r##"command: "#!/bin/sh -e\nbusybox id -u; cat $FLOW_INPUT""##;
    let project = create_project(&[format_task("nonroot", "nonroot", options, "")]);
    assert!(project.build_runner("umask 077").status().unwrap().success());
    assert_eq!(project.read_log("nonroot", 1, Stdout), "54321\n{\"params\":{}}");
}

#[tokio::test]
#[ignore = "needs Docker and the images that .ci/docker-image makes"]
async fn an_out_of_memory_kill_is_named() {
    let project = create_project(&[
        format_task(
            "allocates",
            "busybox",
            "command: [busybox, dd, if=/dev/zero, of=/dev/null, bs=100M, count=1], memory_mb: 24",
            "",
        ),
        format_task("exits", "busybox", "command: exit 137, memory_mb: 24", ""),
    ]);
    let report = project.run().await;
    assert_contains(&get_error(&report, "allocates"), "ran out of memory (`memory_mb` is 24): exit code 137");
    assert_eq!(get_error(&report, "exits"), "exit code 137");
}

#[test]
#[ignore = "needs Docker and the images that .ci/docker-image makes"]
fn a_secret_from_an_output_reaches_a_container_but_no_command_line() {
    let options = r#"depends_on: key, env: {KEY: "<${{ key.output }}>"}, command: 'echo $KEY; echo $KEY >/work/received'"#;
    let project = create_project(&[
        "id: key, command: echo $TOKEN, output: text, secrets: [TOKEN]".to_owned(),
        format_task("reader", "busybox", options, ""),
    ]);
    let wrapper =
        "#!/bin/sh\necho \"$@\" >>\"$FLOW_TEST_PROJECT/arguments\"\nPATH=${PATH#*:} exec docker \"$@\"";
    std::fs::set_permissions(project.write("bin/docker", wrapper), PermissionsExt::from_mode(0o755)).unwrap();
    let setup = "export TOKEN=sword-fish PATH=$FLOW_TEST_PROJECT/bin:$PATH";
    assert!(project.build_runner(setup).status().unwrap().success());
    assert_eq!(project.read("received"), "<sword-fish>\n");
    assert_eq!(project.read_log("reader", 1, Stdout), "<***>\n");
    assert_contains(&project.read("arguments"), "--env=KEY ");
    assert!(!project.read("arguments").contains("sword-fish"));
}
