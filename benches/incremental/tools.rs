//! Writes one set of rules in the format of each tool.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::process::{Usage, measure_process};

/// One task, which makes `output` from `input`.
pub struct Rule {
    pub id: String,
    /// The id of the rule that makes `input`.
    pub parent: Option<String>,
    pub input: String,
    pub output: String,
    pub command: String,
}

pub struct Tool {
    pub name: &'static str,
    /// Above this task count, the tool runs only if `--tools` names it.
    pub default_size_limit: usize,
    program: PathBuf,
    arguments: &'static [&'static str],
    file_name: &'static str,
    format_rules: fn(&[Rule]) -> String,
}

impl Tool {
    /// The tools in `names`, or all, without those that are not installed.
    pub fn list_installed(flow: &Path, names: Option<&[String]>) -> Vec<Self> {
        let define = |name: &'static str, arguments, file_name, format_rules| Self {
            name,
            default_size_limit: if matches!(name, "snakemake" | "task") { 10_000 } else { usize::MAX },
            program: if name.starts_with("flow") { flow.to_owned() } else { name.into() },
            arguments,
            file_name,
            format_rules,
        };
        let mut tools = vec![
            define("ninja", &["-j2"], "build.ninja", format_ninja),
            define("flow", &["run", "flow.yaml", "--cpu-cores=2"], "flow.yaml", format_flow_yaml),
            define("flow-json", &["run", "flow.json", "--cpu-cores=2"], "flow.json", format_flow_json),
            define("make", &["-j2", "--no-builtin-rules"], "Makefile", format_make),
            define("doit", &[], "dodo.py", format_doit),
            define("snakemake", &["--cores=2", "--quiet=all"], "Snakefile", format_snakemake),
            define("task", &["--concurrency=2"], "Taskfile.yml", format_go_task),
        ];
        for name in names.unwrap_or_default() {
            assert!(tools.iter().any(|tool| tool.name == name), "there is no tool `{name}`");
        }
        tools.retain(|tool| names.is_none_or(|names| names.iter().any(|name| name == tool.name)));
        tools.retain(|tool| {
            let version = Command::new(&tool.program).arg("--version").output();
            let version = version.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
            let first_line = version.as_deref().map(|text| text.lines().next().unwrap_or_default());
            println!("- {}: {}", tool.name, first_line.unwrap_or("not installed, so it is left out"));
            version.is_ok()
        });
        tools
    }

    pub fn write_rules(&self, directory: &Path, rules: &[Rule]) {
        fs::write(directory.join(self.file_name), (self.format_rules)(rules)).unwrap();
    }

    pub fn run_rules(&self, directory: &Path) -> Usage {
        measure_process(directory, &self.program, self.arguments)
    }
}

/// The rules that no other rule depends on.
fn iter_targets(rules: &[Rule]) -> impl Iterator<Item = &Rule> {
    let parents: BTreeSet<&str> = rules.iter().filter_map(|rule| rule.parent.as_deref()).collect();
    rules.iter().filter(move |rule| !parents.contains(&*rule.id))
}

fn format_ninja(rules: &[Rule]) -> String {
    let format_rule = |Rule { input, output, command, .. }: &Rule| {
        format!("build {output}: run {input}\n  line = {command}\n")
    };
    format!("rule run\n  command = $line\n{}", rules.iter().map(format_rule).collect::<String>())
}

fn format_make(rules: &[Rule]) -> String {
    let targets: Vec<&str> = iter_targets(rules).map(|rule| &*rule.output).collect();
    let format_rule =
        |Rule { input, output, command, .. }: &Rule| format!("{output}: {input}\n\t{command}\n");
    format!(".PHONY: all\nall: {}\n{}", targets.join(" "), rules.iter().map(format_rule).collect::<String>())
}

fn format_flow_yaml(rules: &[Rule]) -> String {
    let format_rule = |Rule { id, parent, input, output, command }: &Rule| {
        let dependency = parent.as_ref().map_or_default(|parent| format!("    depends_on: [{parent}]\n"));
        format!(
            "  - id: {id}\n    command: {command}\n    cache: true\n    reads: [{input}]\n    writes: [{output}]\n{dependency}"
        )
    };
    format!("tasks:\n{}", rules.iter().map(format_rule).collect::<String>())
}

fn format_flow_json(rules: &[Rule]) -> String {
    let build_task = |Rule { id, parent, input, output, command }: &Rule| {
        json!({
            "id": id, "command": command, "cache": true, "reads": [input], "writes": [output],
            "depends_on": parent.as_slice(),
        })
    };
    json!({ "tasks": rules.iter().map(build_task).collect::<Value>() }).to_string()
}

/// A Python statement that maps each output to its input and its command.
fn format_python_table(rules: &[Rule]) -> String {
    let table: Value = rules.iter().map(|rule| (&rule.output, json!([rule.input, rule.command]))).collect();
    format!("import json\nRULES = json.loads('{table}')\n")
}

fn format_doit(rules: &[Rule]) -> String {
    format_python_table(rules)
        + "def task_build():
    for output, (source, command) in RULES.items():
        yield {'name': output, 'file_dep': [source], 'targets': [output], 'actions': [command]}
"
}

fn format_snakemake(rules: &[Rule]) -> String {
    let targets: Value = iter_targets(rules).map(|rule| &*rule.output).collect();
    format!(
        "{}rule all:
    input: {targets}
rule build:
    input: lambda wildcards: RULES['out/' + wildcards.name][0]
    output: 'out/{{name}}'
    params: command=lambda wildcards: RULES['out/' + wildcards.name][1]
    shell: '{{params.command}}'
",
        format_python_table(rules)
    )
}

fn format_go_task(rules: &[Rule]) -> String {
    let targets: Value = iter_targets(rules).map(|rule| &*rule.id).collect();
    let format_rule = |Rule { id, parent, input, output, command }: &Rule| {
        let task = json!({ "deps": parent.as_slice(), "sources": [input], "generates": [output], "cmds": [command] });
        format!("  {id}: {task}\n")
    };
    format!(
        "version: '3'\ntasks:\n  default: {{deps: {targets}}}\n{}",
        rules.iter().map(format_rule).collect::<String>()
    )
}
