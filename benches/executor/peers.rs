//! Other engines, each used as its own documentation shows.

#![allow(clippy::too_many_arguments, reason = "a task with eight parents has eight")]

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{Shared, join_all};

use crate::{Case, PreparedRun, value};

/// Three of the engines give a task at most 8 or 12 inputs.
fn has_few_parents(case: &Case) -> Option<()> {
    case.shape.parents.iter().all(|parents| parents.len() <= 8).then_some(())
}

pub fn async_dag(case: &'static Case) -> Option<PreparedRun> {
    has_few_parents(case)?;
    let mut graph = async_dag::Graph::new();
    let mut nodes = Vec::new();
    for parents in &case.shape.parents {
        macro_rules! add_with_inputs {
            ($($input:ident)*) => {
                graph.add_child_task(nodes[parents[0]], |$($input: u64),*| async move { value([$(&$input),*]) }, 0).unwrap()
            };
        }
        let node = match parents.len() {
            0 => graph.add_task(|| async { value([]) }),
            1 => add_with_inputs!(a),
            2 => add_with_inputs!(a b),
            3 => add_with_inputs!(a b c),
            _ => add_with_inputs!(a b c d e f g h),
        };
        for (index, &parent) in parents.iter().enumerate().skip(1) {
            graph.update_dependency(nodes[parent], node, index as u8).unwrap();
        }
        nodes.push(node);
    }
    // The graph is not `Send`, but stays on this thread because no task returns `Pending`.
    Some(Box::pin(send_wrapper::SendWrapper::new(async move {
        graph.run().await;
        case.verify_outputs(|sink| graph.get_value(nodes[sink]).unwrap())
    })))
}

macro_rules! define_sum_tasks {
    ($task:path) => {
        define_sum_tasks!($task: Sum0() Sum1(a) Sum2(a b) Sum3(a b c) Sum8(a b c d e f g h));
    };
    ($task:path: $($name:ident($($input:ident)*))*) => {$(
        struct $name;

        #[$task]
        impl $name {
            async fn run($($input: &u64),*) -> u64 {
                crate::value([$($input),*])
            }
        }
    )*};
}

pub mod operese {
    use operese_dagx::{DagRunner, TaskHandle};

    use super::*;

    define_sum_tasks!(operese_dagx::task);

    pub fn spawning(case: &'static Case) -> Option<PreparedRun> {
        has_few_parents(case)?;
        let mut dag = DagRunner::new();
        let mut nodes = Vec::<TaskHandle<u64>>::new();
        for parents in &case.shape.parents {
            let get_parent = |index: usize| &nodes[parents[index]];
            nodes.push(match parents.len() {
                0 => dag.add_task(Sum0),
                1 => dag.add_task(Sum1).depends_on(get_parent(0)),
                2 => dag.add_task(Sum2).depends_on((get_parent(0), get_parent(1))),
                3 => dag.add_task(Sum3).depends_on((get_parent(0), get_parent(1), get_parent(2))),
                _ => dag.add_task(Sum8).depends_on((
                    get_parent(0),
                    get_parent(1),
                    get_parent(2),
                    get_parent(3),
                    get_parent(4),
                    get_parent(5),
                    get_parent(6),
                    get_parent(7),
                )),
            });
        }
        let mut nodes: Vec<_> = nodes.into_iter().map(Some).collect();
        Some(Box::pin(async move {
            let mut outputs = dag.run(|task| tokio::spawn(task).map(Result::unwrap)).await.unwrap();
            case.verify_outputs(|sink| outputs.get(nodes[sink].take().unwrap()))
        }))
    }
}

pub mod original {
    use dagx::{DagRunner, Task, TaskHandle};

    use super::*;

    define_sum_tasks!(dagx::task);

    pub fn dagx(case: &'static Case) -> Option<PreparedRun> {
        has_few_parents(case)?;
        let dag = DagRunner::new();
        let mut nodes = Vec::<TaskHandle<u64>>::new();
        for parents in &case.shape.parents {
            let get_parent = |index: usize| &nodes[parents[index]];
            nodes.push(match parents.len() {
                0 => (&dag.add_task(Sum0)).into(),
                1 => dag.add_task(Sum1).depends_on(get_parent(0)),
                2 => dag.add_task(Sum2).depends_on((get_parent(0), get_parent(1))),
                3 => dag.add_task(Sum3).depends_on((get_parent(0), get_parent(1), get_parent(2))),
                _ => dag.add_task(Sum8).depends_on((
                    get_parent(0),
                    get_parent(1),
                    get_parent(2),
                    get_parent(3),
                    get_parent(4),
                    get_parent(5),
                    get_parent(6),
                    get_parent(7),
                )),
            });
        }
        Some(Box::pin(async move {
            dag.run(|task| drop(tokio::spawn(task))).await.unwrap();
            case.verify_outputs(|sink| dag.get(nodes[sink]).unwrap())
        }))
    }
}

pub fn dag_flow(case: &'static Case) -> Option<PreparedRun> {
    struct Sum(usize, &'static [usize]);

    impl dag_flow::task::Task<usize, u64> for Sum {
        fn id(&self) -> usize {
            self.0
        }

        fn dependencies(&self) -> Vec<usize> {
            self.1.to_vec()
        }

        async fn run(&self, inputs: HashMap<usize, dag_flow::task::Input<'_, u64>>) -> Option<u64> {
            let mut sum = value([]);
            for input in inputs.into_values() {
                sum = sum.wrapping_add(input.await?);
            }
            Some(sum)
        }
    }

    let builder = dag_flow::engine::Engine::builder();
    for (task, parents) in case.shape.parents.iter().enumerate() {
        builder.add_task(Sum(task, parents));
    }
    let engine = builder.build().unwrap();
    let context = dag_flow::context::Context::new();
    Some(Box::pin(async move {
        engine.run(context.clone()).await;
        case.verify_outputs(|sink| context.get(&sink).unwrap().peek().unwrap().unwrap())
    }))
}

pub fn dagrs(case: &'static Case) -> Option<PreparedRun> {
    use dagrs::{
        Action, Content, DefaultNode, EnvVar, Graph, InChannels, Node, NodeTable, OutChannels, Output,
    };

    struct Sum;

    #[async_trait::async_trait]
    impl Action for Sum {
        async fn run(&self, inputs: &mut InChannels, outputs: &mut OutChannels, _: Arc<EnvVar>) -> Output {
            let inputs = inputs.map(|content| *content.unwrap().into_inner::<u64>().unwrap()).await;
            outputs.broadcast(Content::new(value(&inputs))).await;
            Output::new(value(&inputs))
        }
    }

    let mut table = NodeTable::default();
    let mut graph = Graph::new();
    let mut ids = Vec::new();
    for (task, parents) in case.shape.parents.iter().enumerate() {
        let node = DefaultNode::with_action(task.to_string(), Sum, &mut table);
        ids.push(node.id());
        graph.add_node(node).unwrap();
        parents.iter().for_each(|&parent| graph.add_edge(ids[parent], vec![ids[task]]).unwrap());
    }
    Some(Box::pin(async move {
        graph.async_start().await.unwrap();
        let results = std::cell::LazyCell::new(|| graph.get_results::<u64>());
        case.verify_outputs(|sink| **results[&ids[sink]].as_ref().unwrap())
    }))
}

/// No engine: a tokio task for each node, which awaits its parents and then calls `work`.
pub fn spawn_each<F: Future<Output = ()> + Send>(
    case: &'static Case,
    work: impl Fn(usize) -> F + Copy + Send + 'static,
) -> PreparedRun {
    Box::pin(async move {
        let mut nodes: Vec<Shared<_>> = Vec::new();
        for (task, parents) in case.shape.parents.iter().enumerate() {
            let parents: Vec<_> = parents.iter().map(|&parent| nodes[parent].clone()).collect();
            let spawned = tokio::spawn(async move {
                let mut sum = value([]);
                for parent in parents {
                    sum = sum.wrapping_add(parent.await);
                }
                work(task).await;
                sum
            });
            nodes.push(spawned.map(Result::<u64, _>::unwrap).boxed().shared());
        }
        join_all(case.sinks.iter().map(|&sink| nodes[sink].clone())).await;
        case.verify_outputs(|sink| *nodes[sink].peek().unwrap())
    })
}
