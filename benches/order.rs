//! How far above a lower bound limited runs end, on generated graphs and on recorded workflows.
//!
//! `cargo bench -p flow-benches --bench order -- DIRECTORY` reads the flow files that `baselines.csv`
//! in that directory lists. Its columns are the file, the slots, the bound, and other orders' makespans.
//! Cargo runs benchmarks in `benches/`, so a relative path starts there.

mod common;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use common::{compute_median, get_arguments, print_header, print_row};
use fastrand::Rng;
use flow_runtime::Flow;
use serde_json::Value;

const SLOTS: [usize; 3] = [4, 16, 64];
/// The number of runs with perturbed durations per graph.
const SAMPLES: u64 = 5;

/// Tasks in topological order. Times are whole milliseconds, because tokio's timers round up to those.
#[derive(Default)]
struct Workflow {
    millis: Vec<u64>,
    parents: Vec<Vec<usize>>,
}

impl Workflow {
    fn add_task(&mut self, seconds: f64, parents: Vec<usize>) -> usize {
        self.millis.push((seconds * 1e3).round() as u64);
        self.parents.push(parents);
        self.millis.len() - 1
    }

    fn read(path: &Path) -> Self {
        let file: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        let mut pending: Vec<&Value> = file["tasks"].as_array().unwrap().iter().collect();
        let mut workflow = Self::default();
        let mut added = BTreeMap::new();
        while !pending.is_empty() {
            let before = pending.len();
            pending.retain(|task| {
                let parents = task["depends_on"].as_array().unwrap().iter();
                let Some(parents) = parents.map(|id| added.get(&id.as_str()).copied()).collect() else {
                    return true;
                };
                added.insert(
                    task["id"].as_str(),
                    workflow.add_task(task["estimate"].as_f64().unwrap(), parents),
                );
                false
            });
            assert!(pending.len() < before, "{} has a cycle or a missing task", path.display());
        }
        workflow
    }

    /// A flow with these estimates, whose tasks sleep for `actual_millis` milliseconds.
    fn build_flow(&self, actual_millis: &[u64]) -> Flow {
        self.build_flow_with_unit(Duration::from_millis, actual_millis)
    }

    /// As `build_flow`, with estimates so small that the order search is skipped.
    fn build_rank_order_flow(&self, actual_millis: &[u64]) -> Flow {
        self.build_flow_with_unit(Duration::from_nanos, actual_millis)
    }

    fn build_flow_with_unit(&self, unit: fn(u64) -> Duration, actual_millis: &[u64]) -> Flow {
        let mut flow = Flow::builder();
        let mut tasks = Vec::new();
        for (index, parents) in self.parents.iter().enumerate() {
            let length = Duration::from_millis(actual_millis[index]);
            let task = flow.task(index).estimate(unit(self.millis[index]));
            tasks.push(task.run(async move |()| {
                tokio::time::sleep(length).await;
                Ok(())
            }));
            parents.iter().for_each(|&parent| _ = flow.edge(tasks[parent], tasks[index]));
        }
        flow.build().unwrap()
    }

    /// In seconds, the larger of the critical path and, over all `head` and `tail`, their sum plus
    /// the work per slot that cannot start before `head` and has at least `tail` after it.
    fn compute_lower_bound(&self, actual_millis: &[u64], slot_count: usize) -> f64 {
        let mut heads = vec![0; actual_millis.len()];
        let mut tails = vec![0; actual_millis.len()];
        for (index, parents) in self.parents.iter().enumerate() {
            heads[index] =
                parents.iter().map(|&parent| heads[parent] + actual_millis[parent]).max().unwrap_or(0);
        }
        for (index, parents) in self.parents.iter().enumerate().rev() {
            parents
                .iter()
                .for_each(|&parent| tails[parent] = tails[parent].max(actual_millis[index] + tails[index]));
        }
        let mut by_tail: Vec<usize> = (0..actual_millis.len()).collect();
        by_tail.sort_by_key(|&index| std::cmp::Reverse(tails[index]));
        let mut bound =
            tails.iter().zip(actual_millis).map(|(tail, own)| tail + own).max().unwrap_or(0) as f64;
        for &head in &heads {
            let mut work = 0;
            for &index in by_tail.iter().filter(|&&index| heads[index] >= head) {
                work += actual_millis[index];
                bound = bound.max((head + tails[index]) as f64 + work as f64 / slot_count as f64);
            }
        }
        bound / 1e3
    }
}

/// From 1 to 100 seconds, with short tasks the most common.
fn generate_seconds(rng: &mut Rng) -> f64 {
    100_f64.powf(rng.f64())
}

fn generate_random_edges(rng: &mut Rng, tasks: usize) -> Workflow {
    let mut workflow = Workflow::default();
    for index in 0..tasks {
        let parents =
            (0..rng.usize(..4).min(index)).map(|_| rng.usize(index.saturating_sub(tasks / 3)..index));
        let parents = parents.collect();
        workflow.add_task(generate_seconds(rng), parents);
    }
    workflow
}

/// Branches that each fan out and join three times.
fn generate_fork_join(rng: &mut Rng, tasks: usize) -> Workflow {
    let mut workflow = Workflow::default();
    while workflow.millis.len() < tasks {
        let mut join = workflow.add_task(generate_seconds(rng), vec![]);
        for _ in 0..3 {
            let typical = generate_seconds(rng);
            let width = rng.usize(2..tasks / 6);
            let forks =
                (0..width).map(|_| workflow.add_task(typical * (0.5 + rng.f64()), vec![join])).collect();
            join = workflow.add_task(generate_seconds(rng), forks);
        }
    }
    workflow
}

fn generate_reduction(rng: &mut Rng, tasks: usize) -> Workflow {
    let mut workflow = Workflow::default();
    let mut unmerged: Vec<usize> =
        (0..tasks * 2 / 3).map(|_| workflow.add_task(generate_seconds(rng), vec![])).collect();
    while unmerged.len() > 1 {
        let parents = unmerged.drain(..rng.usize(2..6).min(unmerged.len())).collect();
        unmerged.push(workflow.add_task(generate_seconds(rng), parents));
    }
    workflow
}

/// Many copies of a chain of four steps, and one task after them all.
fn generate_pipelines(rng: &mut Rng, tasks: usize) -> Workflow {
    let mut workflow = Workflow::default();
    let steps = [(); 4].map(|()| generate_seconds(rng));
    let chain = |_| {
        steps.iter().fold(vec![], |last, typical| vec![workflow.add_task(typical * (0.5 + rng.f64()), last)])
    };
    let ends = (0..tasks / 4).flat_map(chain).collect();
    workflow.add_task(generate_seconds(rng), ends);
    workflow
}

fn measure_makespan(flow: &Flow, slot_count: usize) -> f64 {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(async {
        let start = tokio::time::Instant::now();
        flow.run().max_concurrency(slot_count).await.unwrap();
        start.elapsed().as_secs_f64()
    })
}

/// How much longer planning takes with a limit than without, which is when nothing is searched.
fn measure_search_time(flow: &Flow, slot_count: usize) -> Duration {
    let time = |run: flow_runtime::Run| {
        let start = Instant::now();
        run.plan().unwrap();
        start.elapsed()
    };
    let sample = |_| time(flow.run().max_concurrency(slot_count)).saturating_sub(time(flow.run()));
    compute_median((0..3).map(sample).collect())
}

#[derive(Default)]
struct Table {
    /// For each order, the slots and the excess over the bound of each case.
    rows: Vec<(String, Vec<(usize, f64)>)>,
    searches: Vec<Duration>,
    /// The relative difference between the executed and the planned makespan of each case.
    gaps: Vec<f64>,
}

impl Table {
    fn record(&mut self, name: &str, slot_count: usize, length: f64, bound: f64) {
        let index = self.rows.iter().position(|row| row.0 == name).unwrap_or_else(|| {
            self.rows.push((name.to_owned(), Vec::new()));
            self.rows.len() - 1
        });
        self.rows[index].1.push((slot_count, length / bound - 1.0));
    }

    fn measure(&mut self, workflow: &Workflow, slot_count: usize) {
        let flow = workflow.build_flow(&workflow.millis);
        let bound = workflow.compute_lower_bound(&workflow.millis, slot_count);
        let planned = flow.run().max_concurrency(slot_count).plan().unwrap().makespan.as_secs_f64();
        let executed = measure_makespan(&flow, slot_count);
        self.record(
            "rank order",
            slot_count,
            measure_makespan(&workflow.build_rank_order_flow(&workflow.millis), slot_count),
            bound,
        );
        self.record("`plan`", slot_count, planned, bound);
        self.record("executor", slot_count, executed, bound);
        self.gaps.push((executed / planned - 1.0).abs());
        self.searches.push(measure_search_time(&flow, slot_count));
        for mut rng in (0..SAMPLES).map(Rng::with_seed) {
            let perturb = |&millis: &u64| (millis as f64 * (0.8 + 0.4 * rng.f64())).round() as u64;
            let actual_millis: Vec<u64> = workflow.millis.iter().map(perturb).collect();
            let bound = workflow.compute_lower_bound(&actual_millis, slot_count);
            let by_rank = workflow.build_rank_order_flow(&actual_millis);
            let searched = workflow.build_flow(&actual_millis);
            self.record(
                "rank order, durations 20% off",
                slot_count,
                measure_makespan(&by_rank, slot_count),
                bound,
            );
            self.record(
                "executor, durations 20% off",
                slot_count,
                measure_makespan(&searched, slot_count),
                bound,
            );
        }
    }

    fn print(self, heading: &str) {
        println!("\n## {heading}\n");
        print_header(&["mean above the bound", "4 slots", "16", "64", "all"]);
        for (name, cases) in &self.rows {
            let mean = |slot_count: &[usize]| {
                let cases = || cases.iter().filter(|case| slot_count.contains(&case.0)).map(|case| case.1);
                format!("{:.2}%", 100.0 * cases().sum::<f64>() / cases().count() as f64)
            };
            print_row(name, SLOTS.chunks(1).chain([&SLOTS[..]]).map(mean));
        }
        let equal = self.gaps.iter().filter(|&&gap| gap < 1e-9).count();
        let all = self.gaps.len();
        let gap = 100.0 * self.gaps.into_iter().fold(0.0, f64::max);
        println!("\nThe executor ends as planned in {equal} of {all} cases, and is at most {gap:.3}% off.");
        let longest = *self.searches.iter().max().unwrap();
        let typical = compute_median(self.searches);
        println!("The search takes {typical:.1?} in the median and {longest:.1?} at most.");
    }
}

fn benchmark_recorded_workflows(directory: &Path) {
    let baselines =
        fs::read_to_string(directory.join("baselines.csv")).expect("the directory has baselines.csv");
    let mut lines = baselines.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let names = lines.next().unwrap();
    let mut table = Table::default();
    for cells in lines {
        let slot_count = cells[1].parse().unwrap();
        let bound = cells[2].parse().unwrap();
        for (name, length) in names.iter().zip(&cells).skip(3) {
            let name = name.trim_end_matches("_s").replace('_', " ");
            table.record(&name, slot_count, length.parse().unwrap(), bound);
        }
        table.measure(&Workflow::read(&directory.join(cells[0])), slot_count);
    }
    table.print("Recorded workflows");
}

fn main() {
    // `cargo bench -- WORD` passes the word to every benchmark, so it may name another's section.
    match get_arguments().first().map(Path::new) {
        Some(directory) if directory.is_dir() => benchmark_recorded_workflows(directory),
        Some(other) if other != Path::new("order") => return eprintln!("{other:?} is not a directory"),
        _ => {}
    }
    let names = ["Random edges", "Forks and joins", "Reduction trees", "Pipelines"];
    for (name, generate) in names.into_iter().zip([
        generate_random_edges,
        generate_fork_join,
        generate_reduction,
        generate_pipelines,
    ]) {
        let mut table = Table::default();
        for seed in 1..=8 {
            let workflow = generate(&mut Rng::with_seed(seed), 80 * seed as usize);
            SLOTS.into_iter().for_each(|slot_count| table.measure(&workflow, slot_count));
        }
        table.print(name);
    }

    println!("\n## Search time\n");
    print_header(&["forks and joins, 64 slots", "1,000 tasks", "3,000", "10,000", "25,000", "100,000"]);
    let time = |tasks| {
        let mut workflow = Workflow::default();
        let mut rng = Rng::with_seed(1);
        // One fork after another leaves slots idle at each join, so the bound is never reached.
        while workflow.millis.len() < tasks {
            let join: Vec<usize> = workflow.millis.len().checked_sub(1).into_iter().collect();
            let forks =
                (0..499).map(|_| workflow.add_task(generate_seconds(&mut rng), join.clone())).collect();
            workflow.add_task(generate_seconds(&mut rng), forks);
        }
        format!("{:.1?}", measure_search_time(&workflow.build_flow(&workflow.millis), 64))
    };
    print_row("search", [1_000, 3_000, 10_000, 25_000, 100_000].map(time));
}
