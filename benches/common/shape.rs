//! The graphs that every engine runs. A task's value is one more than the sum of its parents' values.

/// The parent indices of each task, in topological order.
pub struct Shape {
    pub name: &'static str,
    pub parents: Vec<Vec<usize>>,
}

impl Shape {
    fn new(name: &'static str, task_count: usize, parents: impl FnMut(usize) -> Vec<usize>) -> Self {
        Self { name, parents: (0..task_count).map(parents).collect() }
    }

    pub fn chain(task_count: usize) -> Self {
        Self::new("chain", task_count, |task| task.checked_sub(1).into_iter().collect())
    }

    /// Layers of 100, each task with three parents in the layer before.
    pub fn layered(task_count: usize) -> Self {
        Self::new("layered", task_count, get_layered_parents)
    }

    /// Reduces `arity` values at a time, down to one.
    pub fn tree(name: &'static str, task_count: usize, arity: usize) -> Self {
        let inner_count = (task_count - 1) / arity;
        let leaf_count = inner_count * (arity - 1) + 1;
        let parents = |task: usize| {
            task.checked_sub(leaf_count).map_or(0..0, |index| index * arity..(index + 1) * arity)
        };
        Self::new(name, leaf_count + inner_count, |task| parents(task).collect())
    }

    /// Up to three parents each, from anywhere among the tasks before it.
    pub fn random(task_count: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(7);
        Self::new("random", task_count, |task| {
            let parents = (0..rng.usize(..=task.min(3))).map(|_| rng.usize(..task));
            parents.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        })
    }

    pub fn fan_out(task_count: usize) -> Self {
        Self::new("fan-out", task_count, |task| if task == 0 { vec![] } else { vec![0] })
    }

    pub fn join(name: &'static str, task_count: usize) -> Self {
        let mut shape = Self { name, ..Self::fan_out(task_count - 1) };
        shape.parents.push((1..task_count - 1).collect());
        shape
    }

    /// The shapes that are also written out as `#[task]` functions.
    pub fn declared(task_count: usize) -> [Self; 5] {
        let [chain, layered] = [Self::chain, Self::layered].map(|shape| shape(task_count));
        [
            chain,
            layered,
            Self::tree("tree", task_count, 2),
            Self::join("join", task_count),
            Self::join("diamond", 5),
        ]
    }

    /// Returns the Rust source of a module that declares this shape as a flow.
    pub fn generate_source(&self) -> String {
        let mut source = format!("pub mod {} {{\nuse flow_runtime::{{flow, task}};\n", self.name);
        let format_names = |indices: &[usize], suffix: &str| {
            indices.iter().map(|index| format!("t{index}{suffix}")).collect::<String>()
        };
        for (task, parents) in self.parents.iter().enumerate() {
            let names = format_names(parents, ", ");
            let parameters = format_names(parents, ": &u64, ");
            source += &format!(
                "#[task(depends_on = [{names}])]\nasync fn t{task}({parameters}) -> u64 {{ crate::value([{names}]) }}\n"
            );
        }
        let all: Vec<usize> = (0..self.parents.len()).collect();
        source + &format!("flow! {{ pub all {{ tasks: [{}] }} }}\n}}\n", format_names(&all, ", "))
    }
}

pub fn get_layered_parents(task: usize) -> Vec<usize> {
    let get_parent = |step: usize| (task / 100).checked_sub(1).map(|layer| layer * 100 + (task + step) % 100);
    [0, 7, 31].into_iter().filter_map(get_parent).collect()
}
