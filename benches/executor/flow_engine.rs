//! flow, through the builder and through the macros.

use flow_runtime::{Flow, TaskRef};

use crate::{Case, PreparedRun, declared, value};

/// Builds a graph whose tasks each call `work` with the task index.
pub fn build_flow<P: AsRef<[usize]>, F: Future<Output = ()> + Send>(
    parents: impl Iterator<Item = P>,
    work: impl Fn(usize) -> F + Copy + Send + Sync + 'static,
) -> (Flow, Vec<TaskRef<u64>>) {
    let mut flow = Flow::builder();
    let mut tasks = Vec::<TaskRef<u64>>::new();
    for (task_index, parents) in parents.enumerate() {
        let task = flow.task(task_index);
        let parents = parents.as_ref();
        macro_rules! add_with_inputs {
            ($inputs:expr) => {
                task.inputs($inputs).run(async move |parents| {
                    work(task_index).await;
                    Ok(value(parents))
                })
            };
        }
        let get_input = |index: usize| tasks[parents[index]];
        tasks.push(match parents.len() {
            0 => add_with_inputs!([] as [TaskRef<u64>; 0]),
            1 => add_with_inputs!([0].map(get_input)),
            2 => add_with_inputs!([0, 1].map(get_input)),
            3 => add_with_inputs!([0, 1, 2].map(get_input)),
            8 => add_with_inputs!([0, 1, 2, 3, 4, 5, 6, 7].map(get_input)),
            parent_count => add_with_inputs!((0..parent_count).map(get_input).collect::<Vec<_>>()),
        });
    }
    (flow.build().unwrap(), tasks)
}

pub fn prepare_run(case: &'static Case, (flow, tasks): (Flow, Vec<TaskRef<u64>>)) -> PreparedRun {
    Box::pin(async move {
        let report = flow.run().await.unwrap();
        case.verify_outputs(|sink| *report.output_of(tasks[sink]).unwrap())
    })
}

pub fn prepare_with_builder(case: &'static Case) -> Option<PreparedRun> {
    Some(prepare_run(case, build_flow(case.shape.parents.iter(), async |_| ())))
}

pub fn prepare_with_macros(case: &'static Case) -> Option<PreparedRun> {
    let flow = match case.shape.name {
        _ if case.len() > 1_000 => return None,
        "chain" => declared::chain::all(),
        "layered" => declared::layered::all(),
        "tree" => declared::tree::all(),
        "join" => declared::join::all(),
        "diamond" => declared::diamond::all(),
        _ => return None,
    };
    Some(Box::pin(async move {
        let report = flow.run().await.unwrap();
        case.verify_outputs(|sink| *report.output_by_id(&format!("t{sink}")).unwrap())
    }))
}
