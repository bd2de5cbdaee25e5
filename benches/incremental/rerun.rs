//! Times a rerun in which nothing changed, and counts the tasks that one changed input runs.

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use crate::common::{compute_median, print_header, print_row};
use crate::process::Usage;
use crate::tools::{Rule, Tool};

const CHAIN_LENGTH: usize = 10;
/// A tool may distrust the timestamp of a file that is younger than this.
pub const TIMESTAMP_DELAY: Duration = Duration::from_secs(3);

fn build_rule(index: usize) -> Rule {
    let parent = (!index.is_multiple_of(CHAIN_LENGTH)).then(|| index - 1);
    let input = parent.map_or_else(|| format!("in/{index}.txt"), |parent| format!("out/{parent}.txt"));
    let output = format!("out/{index}.txt");
    let command = format!("cp {input} {output}");
    Rule {
        id: format!("t{index}"),
        parent: parent.map(|parent| format!("t{parent}")),
        input,
        output,
        command,
    }
}

fn list_output_times(directory: &Path, rules: &[Rule]) -> Vec<SystemTime> {
    rules.iter().map(|rule| directory.join(&rule.output).metadata().unwrap().modified().unwrap()).collect()
}

/// The indices of the rules whose output was written since `times` was listed.
fn list_executed_rules(directory: &Path, rules: &[Rule], times: &[SystemTime]) -> Vec<usize> {
    let current = list_output_times(directory, rules);
    (0..rules.len()).filter(|&index| current[index] != times[index]).collect()
}

pub fn compare_reruns(tools: &[&Tool], size: usize, round_count: usize, parent: &Path) {
    let rules: Vec<Rule> = (0..size).map(build_rule).collect();
    let workspaces: Vec<_> = tools.iter().map(|_| tempfile::tempdir_in(parent).unwrap()).collect();
    let directories = || tools.iter().zip(workspaces.iter().map(|workspace| workspace.path()));
    let run_all = || Vec::from_iter(directories().map(|(tool, directory)| tool.run_rules(directory)));
    for (tool, directory) in directories() {
        ["in", "out"].iter().for_each(|name| fs::create_dir(directory.join(name)).unwrap());
        for rule in rules.iter().filter(|rule| rule.parent.is_none()) {
            fs::write(directory.join(&rule.input), &rule.id).unwrap();
        }
        tool.write_rules(directory, &rules);
    }
    let first_runs = run_all();
    let times: Vec<_> = directories().map(|(_, directory)| list_output_times(directory, &rules)).collect();
    thread::sleep(TIMESTAMP_DELAY);
    let second_runs = run_all();
    // Interleaving the tools spreads measurement noise evenly.
    let rounds: Vec<Vec<Usage>> = (0..round_count).map(|_| run_all()).collect();
    let get_median = |tool: usize, get_time: fn(&Usage) -> Duration| {
        compute_median(rounds.iter().map(|round| get_time(&round[tool])).collect()).as_secs_f64()
    };
    let ninja = tools.iter().position(|tool| tool.name == "ninja");

    println!();
    print_header(&[
        &format!("{size} tasks"),
        "first run, wall",
        "first rerun, CPU",
        "later reruns, CPU",
        "against ninja",
        "wall",
        "against ninja",
        "peak memory",
        "one input changed, wall",
        "tasks run",
    ]);
    for (index, (tool, directory)) in directories().enumerate() {
        assert_eq!(
            list_executed_rules(directory, &rules, &times[index]),
            [0; 0],
            "{} repeated tasks",
            tool.name
        );
        fs::write(directory.join(&rules[0].input), "changed").unwrap();
        let changed_run = tool.run_rules(directory);
        let executed = list_executed_rules(directory, &rules, &times[index]);
        let is_chain = executed.iter().copied().eq(0..CHAIN_LENGTH.min(size));

        let mut cells = vec![
            format!("{:.1} s", first_runs[index].wall_time.as_secs_f64()),
            format!("{:.3} s", second_runs[index].cpu_time.as_secs_f64()),
        ];
        for get_time in [|usage: &Usage| usage.cpu_time, |usage: &Usage| usage.wall_time] {
            let seconds = get_median(index, get_time);
            cells.push(format!("{seconds:.3} s"));
            cells
                .push(ninja.map_or_default(|ninja| format!("{:.1}x", seconds / get_median(ninja, get_time))));
        }
        cells.extend([
            format!("{} MiB", rounds[0][index].peak_kibibytes / 1024),
            format!("{:.3} s", changed_run.wall_time.as_secs_f64()),
            format!("{}{}", executed.len(), if is_chain { ", its chain" } else { "" }),
        ]);
        print_row(tool.name, cells);
    }
}
