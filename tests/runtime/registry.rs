//! Finding tasks and flows by id and by tag.

use flow_runtime::{flow, registry, task};

use crate::support::*;

mod orders {
    #[flow_runtime::task(tag = "shop", priority = 1)]
    pub async fn import() -> u32 {
        1
    }
}

mod users {
    #[flow_runtime::task(tag = "shop", priority = 2)]
    pub async fn import() -> u32 {
        2
    }
}

#[task(depends_on = [users::import])]
async fn greet_users(import: &u32) -> u32 {
    import * 10
}

flow! { greeting { tasks: [users::import, greet_users] } }

#[test]
fn a_unique_id_finds_its_task() {
    let found = registry::task("greet_users").unwrap();
    assert_eq!((found.id(), &*found.path()), ("greet_users", "runtime::registry::greet_users"));
    assert_eq!(found.metadata().dependencies, ["import"]);
    assert!(registry::tasks().iter().any(|task| task.path() == found.path()));
}

#[test]
fn an_ambiguous_id_lists_the_candidates_and_a_path_selects_one() {
    let error = registry::task("import").unwrap_err().to_string();
    assert_contains(&error, "runtime::registry::orders::import, runtime::registry::users::import");
    assert_eq!(registry::task("users::import").unwrap().metadata().priority, 2);
}

#[test]
fn part_of_a_name_finds_nothing() {
    assert_contains(&registry::task("ers::import").unwrap_err().to_string(), "no task `ers::import`");
    assert_contains(
        &registry::flow("greet_users").unwrap_err().to_string(),
        "`greet_users` is a task, and a flow is needed",
    );
}

#[test]
fn a_tag_finds_its_tasks_in_order_of_path() {
    let found: Vec<_> = registry::tagged("shop").iter().map(|task| task.metadata().priority).collect();
    assert_eq!(found, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_flow_found_by_name_runs_and_does_not_mix_tasks_of_one_name() {
    assert!(registry::flows().iter().any(|flow| flow.name() == "greeting"));
    let report = registry::flow("greeting").unwrap().run().await.unwrap();
    assert_eq!(report.output::<greet_users>(), Some(&20));
    assert_eq!((report.output::<users::import>(), report.output::<orders::import>()), (Some(&2), None));
}
