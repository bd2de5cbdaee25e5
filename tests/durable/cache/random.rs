//! Random graphs under random edits: a cached run equals an uncached one, and no key is computed twice.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use flow_runtime::{TaskRef, input};
use serde::Deserialize;
use serde_json::json;

use super::*;
use crate::support::build_flow;

const FILE_COUNT: usize = 3;
/// Few distinct values make keys repeat, and make different inputs give equal outputs.
const VALUE_COUNT: u32 = 3;

#[derive(Deserialize)]
struct Day {
    day: u32,
}

#[derive(Clone)]
struct TaskSpec {
    parents: Vec<usize>,
    is_cached: bool,
    /// Whether the task runs for each element of its first parent's output.
    has_items: bool,
    version: u32,
    declared_read: Option<usize>,
    recorded_read: Option<usize>,
    reads_day: bool,
}

/// For each attempt of a cached task: the task's index, and every value that it read.
type Attempts = Arc<Mutex<Vec<(usize, Vec<u32>)>>>;

fn generate_task(rng: &mut Rng, index: usize) -> TaskSpec {
    let parents: Vec<_> = (0..index).filter(|_| rng.u8(..3) == 0).collect();
    TaskSpec {
        has_items: !parents.is_empty() && rng.u8(..3) == 0,
        parents,
        is_cached: rng.u8(..4) > 0,
        version: 0,
        declared_read: rng.bool().then(|| rng.usize(..FILE_COUNT)),
        recorded_read: rng.bool().then(|| rng.usize(..FILE_COUNT)),
        reads_day: rng.u8(..3) == 0,
    }
}

fn build_random_flow(
    workspace: &Workspace,
    specs: &[TaskSpec],
    uses_cache: bool,
    attempts: &Attempts,
) -> Flow {
    build_flow(|flow| {
        let mut handles: Vec<TaskRef<Vec<u32>>> = Vec::new();
        for (index, spec) in specs.iter().cloned().enumerate() {
            let is_cached = uses_cache && spec.is_cached;
            let mut task = flow.task(index).version(spec.version);
            if is_cached {
                task = task.cache();
            }
            if let Some(file) = spec.declared_read {
                task = task.reads(workspace.format_path(&file.to_string()));
            }
            let mut parents = Vec::from_iter(spec.parents.iter().map(|&parent| handles[parent]));
            let list = spec.has_items.then(|| parents.remove(0));
            let directory = workspace.get_path("");
            let attempts = attempts.clone();
            let compute = move |item: u32, parents: Vec<&Vec<u32>>, ctx: &flow_runtime::Context| {
                let mut values = vec![spec.version, item];
                values.extend(parents.into_iter().flatten());
                spec.recorded_read.iter().for_each(|file| ctx.record_read(directory.join(file.to_string())));
                for file in spec.declared_read.iter().chain(&spec.recorded_read) {
                    values
                        .push(fs::read_to_string(directory.join(file.to_string())).unwrap().parse().unwrap());
                }
                values.extend(spec.reads_day.then(|| ctx.params::<Day>().unwrap().day));
                let result = values.iter().fold(index as u32, |hash, value| (hash * 31 + value) % 1_009);
                attempts.lock().unwrap().extend(is_cached.then_some((index, values)));
                result
            };
            handles.push(match list {
                Some(list) => task
                    .inputs((list.each(), parents, input::context()))
                    .run_blocking(move |(item, parents, ctx)| Ok(compute(*item, parents, ctx) % VALUE_COUNT)),
                None => task.inputs((parents, input::context())).run(async move |(parents, ctx)| {
                    let result = compute(0, parents, ctx);
                    Ok(vec![result % VALUE_COUNT, result / VALUE_COUNT % VALUE_COUNT])
                }),
            });
        }
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cached_run_equals_an_uncached_one_and_computes_no_key_twice() {
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let workspace = Workspace::new();
        (0..FILE_COUNT).for_each(|file| workspace.write_file(&file.to_string(), "0"));
        let mut specs = Vec::from_iter((0..8).map(|index| generate_task(&mut rng, index)));
        let attempts = Attempts::default();
        let mut day = 0;
        for step in 0..12 {
            let value = rng.u32(..VALUE_COUNT);
            match rng.u8(..3) {
                0 => workspace.write_file(&rng.usize(..FILE_COUNT).to_string(), &value.to_string()),
                1 => day = value,
                _ => specs[rng.usize(..8)].version = value,
            }
            let create_run = |uses_cache| {
                build_random_flow(&workspace, &specs, uses_cache, &attempts)
                    .run()
                    .params(json!({ "day": day }))
            };
            let expected = create_run(false).await.unwrap();
            let actual = create_run(true).journal(workspace.store.clone()).await.unwrap();
            for id in (0..specs.len()).map(|index| index.to_string()) {
                let [actual, expected] =
                    [&actual, &expected].map(|report| report.output_by_id::<Vec<u32>>(&id).unwrap());
                assert_eq!(actual, expected, "seed {seed}, step {step}, task {id}");
            }
        }
        let attempts = attempts.lock().unwrap();
        assert_eq!(BTreeSet::from_iter(&*attempts).len(), attempts.len(), "seed {seed}: {attempts:?}");
    }
}
