//! The HTML report in headless Chromium.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{CommandOutput, Project, assert_contains};

/// Collects the page's errors, and defines helper functions for the probes.
const PRELUDE: &str = r#"<script>
const errors = [];
addEventListener("error", event => errors.push(event.message));
addEventListener("securitypolicyviolation", event => errors.push(event.blockedURI));
const queryAll = selector => [...document.querySelectorAll(selector)];
const getTexts = selector => queryAll(selector).map(element => element.textContent);
// Headless Chromium draws no frames, so the events that come with one are sent here.
const click = element => {
  element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  dispatchEvent(new Event("hashchange"));
};
</script>"#;

/// Opens the report of the run `r`, and returns what the script `probe` returns.
fn run_probe(project: &Project, probe: &str) -> Value {
    let page =
        project.run_command(0, "report r -o -").stdout.replacen("<title>", &format!("{PRELUDE}<title>"), 1);
    let epilogue = format!(
        "<script>try {{ window.result = (() => {{ {probe} }})() }} catch (error) {{ errors.push(error.stack) }}
         document.documentElement.textContent =
             [...new TextEncoder().encode(JSON.stringify({{ errors, result: window.result }}))].join()</script>"
    );
    project.write_file("page.html", &(page + &epilogue));
    let mut chromium = Command::new("chromium");
    // Its sandbox refuses to start as root, which is how containers run tests.
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--window-size=1400,1000",
    ]);
    chromium.arg(format!("--user-data-dir={}", project.get_path("profile").display()));
    let dom = CommandOutput::capture(chromium.arg("--dump-dom").arg(project.get_path("page.html")), 0).stdout;
    let numbers = dom.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty());
    let bytes: Vec<u8> = numbers.map(|number| number.parse().expect("the probe ran")).collect();
    let report: Value = serde_json::from_slice(&bytes).unwrap();
    assert_eq!(report["errors"], json!([]));
    report["result"].clone()
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_shows_the_graph_the_timeline_the_resources_and_the_logs() {
    let project = Project::with_flow(include_str!("../../examples/nightly.yaml"));
    project.run_command(1, "run flow.yaml --run-id r --cpu-cores 4");
    let result = run_probe(
        &project,
        r##"const row = name => queryAll(".row").find(row => row.firstChild.textContent === name);
        const result = {
          statusClasses: ["completed", "failed", "stopped", "idle"].map(tone => queryAll(`.node.${tone}`).length),
          critical: getTexts(".row.critical .name"),
          marks: [".bar.failed", ".delay"].map(kind => row("export").querySelectorAll(kind).length),
          waited: Math.max(...queryAll(".row .wait").map(wait => wait.offsetWidth)) > 0,
          resources: getTexts("#resources .name"),
          poolPeak: getTexts("#resources .amount").at(-1),
        };
        click(row("export"));
        result.details = getTexts("#details")[0];
        result.selected = getTexts(".node.selected text")[0];
        click(queryAll("#counts button").find(button => button.textContent === "1 skipped"));
        return { ...result, filtered: getTexts(".row .name") };"##,
    );
    assert_eq!(result["statusClasses"], json!([8, 1, 1, 1]));
    assert_eq!(result["critical"], project.run_json(0, "show r")["critical_path"]);
    assert_eq!((&result["marks"], &result["waited"]), (&json!([3, 2]), &json!(true)));
    assert_eq!(result["resources"], json!(["Running tasks", "Cores", "Memory (MB)", "Pool db"]));
    assert_eq!([&result["poolPeak"], &result["selected"]], ["peak 1", "export"]);
    for part in ["bucket refused the upload: 503", "Attempt 3, stdout", "uploading 52691 rows"] {
        assert_contains(result["details"].as_str().unwrap(), part);
    }
    assert_eq!(result["filtered"], json!(["quarantine"]));
}

#[test]
#[ignore = "needs Chromium"]
fn markup_in_names_and_logs_stays_text() {
    let names = [
        "</script>",
        "a\"b",
        "<img src=x onerror=errors.push(1)>",
        "<!--<script>",
        "__proto__",
        "/* run */",
        "数据 🚀",
    ];
    let task = |name: &&str| json!({ "id": name, "command": ["sh", "-c", "echo \"$0\" >&2; exit 1", name] });
    let flow = json!({ "name": "</title><img src=x>", "tasks": names.iter().map(task).collect::<Vec<_>>() });
    let project = Project::with_flow(&flow.to_string());
    project.run_command(1, "run flow.yaml --run-id r");
    let result = run_probe(
        &project,
        r##"const details = queryAll(".node").map(node => (click(node), [getTexts("#details h2")[0], getTexts(".log")[0], queryAll("img").length]));
        return { details, title: getTexts("h1")[0] };"##,
    );
    assert_eq!(result["title"], flow["name"]);
    assert_eq!(result["details"], json!(names.map(|name| json!([name, format!("{name}\n"), 0]))));
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_shows_cache_hits_and_causes_as_text() {
    let project = Project::with_flow(
        "tasks: [{ id: hit, command: 'true', cache: true }, { id: miss, command: 'true', cache: true, reads: [in] }]",
    );
    project.write_file("in/a", "");
    project.run_command(0, "run flow.yaml");
    project.write_file("in/<img src=x>", "");
    project.run_command(0, "run flow.yaml --run-id r");
    let result = run_probe(
        &project,
        r##"const overview = getTexts("#details pre");
        click(queryAll(".row").find(row => row.firstChild.textContent === "miss"));
        return [getTexts("#counts button"), overview, getTexts("#details dd div")[0], queryAll("img").length];"##,
    );
    let cause = "file: in/<img src=x>";
    assert_eq!(result, json!([["1 cached", "1 completed"], [cause], cause, 0]));
}

#[test]
#[ignore = "needs Chromium"]
fn two_thousand_tasks_can_be_scrolled_searched_and_selected() {
    let task = |n: usize| {
        let parents =
            n.checked_sub(50).map(|above| [above, above / 50 * 50 + (n + 7) % 50].map(|n| format!("t{n}")));
        json!({ "id": format!("t{n}"), "command": ["echo", format!("log of {n}")], "depends_on": Vec::from_iter(parents.into_iter().flatten()) })
    };
    let project =
        Project::with_flow(&json!({ "tasks": (0..2_000).map(task).collect::<Vec<_>>() }).to_string());
    project.run_command(0, "run flow.yaml --run-id r -q");
    let result = run_probe(
        &project,
        r##"const [frame, search] = ["timeline", "search"].map(id => document.getElementById(id));
        const positionCount = new Set(queryAll(".node rect").map(box => `${box.getAttribute("x")} ${box.getAttribute("y")}`)).size;
        frame.scrollTop = frame.scrollHeight;
        frame.dispatchEvent(new Event("scroll"));
        const rows = queryAll(".row").length;
        const last = queryAll(".row").at(-1).offsetTop / queryAll(".row")[0].offsetHeight;
        search.value = "t1234";
        search.dispatchEvent(new Event("input"));
        click(queryAll(".row")[0]);
        return [positionCount, rows < 50, last, getTexts(".row .name"), queryAll(".node:not(.hidden)").length, getTexts(".log")];"##,
    );
    assert_eq!(result, json!([2_000, true, 1_999, ["t1234"], 1, ["log of 1234\n"]]));
}

#[test]
#[ignore = "needs Chromium"]
fn an_interrupted_run_is_drawn_as_interrupted() {
    let project = Project::with_flow(
        "tasks: [{ id: a, command: 'GATE' }, { id: b, command: 'true', depends_on: [a] }]",
    );
    drop(project.spawn_gated_run(""));
    let result = run_probe(
        &project,
        r#"return [getTexts(".pill"), queryAll(".row .bar.stopped").length, getTexts(".row em")]"#,
    );
    assert_eq!(result, json!([["interrupted"], 1, ["pending"]]));
}
