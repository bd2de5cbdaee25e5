//! Hidden dependencies: tasks that access one file without an edge or a pool that serializes them.

use flow_runtime::{Flow, Grace, Quorum, Rule};

use crate::support::*;

fn has_conflict(written: &str, read: &str) -> bool {
    let mut flow = Flow::builder();
    flow.task("a").writes(written).complete_after(1);
    flow.task("b").reads(read).complete_after(1);
    flow.build().is_err()
}

#[test]
fn the_error_names_both_tasks_and_the_file() {
    let mut flow = Flow::builder();
    flow.task("load").writes("out/orders.csv").complete_after(1);
    flow.task("pack").reads("out").complete_after(1);
    assert_contains(
        &expect_build_error(flow),
        "hidden dependency: `load` writes `out/orders.csv` and `pack` reads `out`",
    );
}

#[test]
fn a_directory_covers_its_contents_and_paths_are_normalized() {
    for (a, b) in [("a", "./a"), ("a/", "a/b/c"), ("a//b", "a/./b"), ("a/../b", "b"), (".", "a"), ("/", "/a")]
    {
        assert!(has_conflict(a, b) && has_conflict(b, a), "{a} and {b}");
    }
    for (a, b) in [("a", "ab"), ("a/b", "a/c"), ("/a", "a"), ("../a", "a"), ("a/b", "b")] {
        assert!(!has_conflict(a, b) && !has_conflict(b, a), "{a} and {b}");
    }
}

#[test]
fn a_glob_conflicts_only_with_what_it_can_match() {
    for (a, b) in [
        ("raw/*.csv", "raw/a.csv"),
        ("raw/*.csv", "raw"),
        ("raw/*.csv", "./raw/*.csv"),
        ("raw/*.csv", "raw/a*.csv"),
        ("raw/*", "raw/a/b.csv"),
        ("raw/*/b.csv", "raw/a"),
        ("raw/**/*.csv", "raw/a/b/c.csv"),
        ("raw/**/*.csv", "raw/c.csv"),
        ("raw/**/*.csv", "raw/a/b"),
        ("raw/part-?.{csv,j[s]on}", "raw/part-1.json"),
        ("raw/p*", "raw/part-*"),
        ("raw/[a-c][!x]", "raw/by"),
        ("raw/a[*]", "raw/a[*]"),
    ] {
        assert!(has_conflict(a, b) && has_conflict(b, a), "{a} and {b}");
    }
    for (a, b) in [
        ("raw/*.csv", "raw/a.log"),
        ("raw/*.csv", "raw/*.log"),
        ("raw/*.csv", "raw/a/b.csv"),
        ("raw/*.csv", "rawer/a.csv"),
        ("raw/**/*.csv", "raw/a/b.log"),
        ("raw/part-*", "raw/part"),
        ("raw/part-?.{csv,json}", "raw/part-10.csv"),
        ("raw/[a-c][!x]", "raw/bx"),
        ("raw/a[*]", "raw/ab"),
        ("raw/{a,[", "raw/a"),
    ] {
        assert!(!has_conflict(a, b) && !has_conflict(b, a), "{a} and {b}");
    }
}

#[test]
fn globs_with_distinct_prefixes_are_not_compared_in_pairs() {
    let mut flow = Flow::builder();
    for index in 0..20_000 {
        flow.task(index)
            .reads(format!("data/{index}-*.csv"))
            .writes(format!("data/{index}.bin"))
            .complete_after(1);
    }
    flow.task("last").writes("data/19999-a.csv").complete_after(1);
    assert_contains(&expect_build_error(flow), "`19999` reads `data/19999-*.csv` and `last` writes");
}

#[test]
fn a_nested_flow_inherits_the_file_accesses_of_its_tasks() {
    let mut inner = Flow::builder();
    inner.task("a").writes("f").complete_after(1);
    let inner = inner.build().unwrap();
    for ordered in [true, false] {
        let mut flow = Flow::builder();
        let [left, right] = ["left", "right"].map(|id| flow.task(id).flow(&inner));
        if ordered {
            flow.edge(right, left);
        }
        assert_eq!(flow.build().is_ok(), ordered);
    }
}

const PATHS: [&str; 7] = ["a", "a/x", "a/y", "a/x/1", "b", "b/x", "c"];
const POOLS: [(&str, u32); 3] = [("lock", 1), ("other", 1), ("wide", 2)];

#[derive(Debug)]
struct TaskSpec {
    parents: Vec<usize>,
    rule: Rule,
    finally: bool,
    pool: Option<(&'static str, u32)>,
    /// Each path, and whether it is written.
    accesses: Vec<(&'static str, bool)>,
}

impl TaskSpec {
    fn generate(rng: &mut fastrand::Rng, index: usize, finally: bool) -> Self {
        let parents: Vec<_> = (0..index).filter(|_| rng.u8(..5) < 3).collect();
        let rule = match rng.u8(..10) {
            _ if parents.is_empty() => Rule::AllSuccess,
            0 => Rule::AnyFailed,
            1 => Rule::AtLeast(Quorum::Count(rng.u32(1..=parents.len() as u32)), Grace::For(secs(1))),
            2 => at_least(1),
            3 => Rule::AllDone,
            _ => Rule::AllSuccess,
        };
        let accesses = (0..rng.u8(..3)).map(|_| (PATHS[rng.usize(..PATHS.len())], rng.bool())).collect();
        Self { parents, rule, finally, pool: POOLS.get(rng.usize(..6)).copied(), accesses }
    }

    fn waits_for_all(&self) -> bool {
        match self.rule {
            Rule::AnyFailed => self.parents.len() == 1,
            Rule::AtLeast(Quorum::Count(count), Grace::For(_)) => count as usize == self.parents.len(),
            _ => true,
        }
    }
}

fn is_ancestor(tasks: &[TaskSpec], first: usize, second: usize) -> bool {
    let task = &tasks[second];
    task.waits_for_all()
        && task.parents.iter().any(|&parent| parent == first || is_ancestor(tasks, first, parent))
}

fn has_race(tasks: &[TaskSpec], first: usize, second: usize) -> bool {
    let a = &tasks[first];
    let b = &tasks[second];
    let covers = |directory: &str, path: &str| std::path::Path::new(path).starts_with(directory);
    let conflicts = a.accesses.iter().any(|&(path_a, writes_a)| {
        b.accesses.iter().any(|&(path_b, writes_b)| {
            (writes_a || writes_b) && (covers(path_a, path_b) || covers(path_b, path_a))
        })
    });
    let serialized = a.pool == b.pool && matches!(a.pool, Some((_, 1)));
    conflicts && !serialized && a.finally == b.finally && !is_ancestor(tasks, first, second)
}

#[test]
fn the_check_agrees_with_comparing_every_pair() {
    let mut case_counts = [0, 0];
    for seed in 0..3_000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let count = rng.usize(2..9);
        let first_finally = rng.usize(1..16);
        let tasks: Vec<_> =
            (0..count).map(|index| TaskSpec::generate(&mut rng, index, index >= first_finally)).collect();

        let mut flow = Flow::builder();
        POOLS.into_iter().for_each(|(name, size)| _ = flow.pool(name, size));
        let mut declared: Vec<_> = tasks.iter().enumerate().collect();
        rng.shuffle(&mut declared);
        for (index, spec) in declared {
            let mut task = flow.task(index).rule(spec.rule);
            task = spec.parents.iter().fold(task, |task, parent| task.depends_on(parent.to_string()));
            task = spec.pool.iter().fold(task, |task, pool| task.pool(pool.0, 1));
            for &(path, writes) in &spec.accesses {
                task = if writes { task.writes(path) } else { task.reads(path) };
            }
            if spec.finally { task.finally() } else { task }.complete_after(1);
        }

        let expected_conflict =
            (0..count).any(|second| (0..second).any(|first| has_race(&tasks, first, second)));
        let built = flow.build();
        assert_eq!(built.is_err(), expected_conflict, "seed {seed}: {built:?}\n{tasks:#?}");
        case_counts[usize::from(expected_conflict)] += 1;
    }
    assert!(case_counts.iter().all(|&count| count > 500), "the cases are unbalanced: {case_counts:?}");
}

#[test]
fn an_alert_is_ordered_after_a_parent_only_if_it_has_no_other() {
    for watched in [&["load"][..], &["load", "load"], &["load", "other"]] {
        let mut flow = Flow::builder();
        flow.task("load").writes("load.log").complete_after(1);
        flow.task("other").complete_after(1);
        let alert = flow.task("alert").rule(Rule::AnyFailed).reads("load.log");
        watched.iter().fold(alert, |alert, parent| alert.depends_on(parent)).complete_after(1);
        assert_eq!(flow.build().is_err(), watched.contains(&"other"));
    }
}

#[test]
fn an_outer_flow_cannot_enlarge_a_pool_that_serializes_nested_writers() {
    let mut inner = Flow::builder();
    inner.pool("lock", 1);
    for id in ["a", "b"] {
        inner.task(id).writes("f").pool("lock", 1).complete_after(1);
    }
    let inner = inner.build().unwrap();
    let nest_with_pool_size = |size| {
        let mut flow = Flow::builder();
        flow.pool("lock", size).task("in").flow(&inner);
        flow
    };
    assert!(nest_with_pool_size(1).build().is_ok());
    assert_contains(&expect_build_error(nest_with_pool_size(2)), "`in/a` writes `f` and `in/b` writes `f`");
}
