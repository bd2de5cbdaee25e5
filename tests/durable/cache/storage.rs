//! Eviction, clearing, pruning and damage.

use flow_store::Prune;

use super::*;
use crate::support::build_flow;

const MARKER: &str = "confidential-output";

/// A flow whose output has about `len` bytes.
fn build_sized_flow(name: &str, len: usize) -> Flow {
    build_flow(|flow| {
        _ = begin_cached(flow.name(name), "t").run(async move |()| Ok(MARKER.repeat(len / MARKER.len())))
    })
}

#[tokio::test]
async fn the_least_recently_used_entry_is_evicted_and_its_run_keeps_the_result() {
    let workspace = Workspace::new();
    assert_eq!(workspace.store.get_cache_limit().unwrap(), 5 << 30);
    workspace.store.set_cache_limit(250_000).unwrap();
    for name in ["a", "b", "a", "c"] {
        workspace.run_flow(&build_sized_flow(name, 100_000)).await;
    }
    workspace.create_run(&build_sized_flow("c", 100_000)).run_id("hit").await.unwrap();
    workspace.run_flow(&build_sized_flow("too large", 300_000)).await;
    let entries = workspace.store.list_cache_entries(&CacheFilter::default()).unwrap();
    assert_eq!(Vec::from_iter(entries.iter().map(|entry| &entry.flow)), ["c", "a"]);

    workspace.store.set_cache_limit(0).unwrap();
    assert_eq!(workspace.count_entries(), 0);
    let report = workspace.create_run(&build_sized_flow("c", 100_000)).resume("hit").await.unwrap();
    assert_eq!(describe_task(&report, "t"), "hit");
    assert!(report.output_by_id::<String>("t").unwrap().starts_with(MARKER));
}

#[tokio::test]
async fn an_entry_outlives_its_run_until_it_is_cleared() {
    let workspace = Workspace::new();
    let flow = build_sized_flow("a", 5 << 20);
    workspace.run_flow(&flow).await;
    workspace.run_flow(&build_sized_flow("b", 0)).await;
    assert_eq!(workspace.store.prune(&Prune::older_than(std::time::Duration::ZERO)).unwrap().len(), 2);
    assert_eq!(workspace.run_and_describe(&flow).await, "hit");

    let filter = CacheFilter { flow: Some("a".into()), task: Some("t".into()) };
    assert_eq!(workspace.store.clear_cache(&filter).unwrap(), 1);
    assert_eq!(workspace.count_entries(), 1);
    let bytes = fs::read(workspace.get_path("store/cache/cache.db")).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains(MARKER));
    assert_eq!(workspace.run_and_describe(&flow).await, "no entry");
}

#[tokio::test]
async fn a_damaged_entry_or_database_is_a_miss() {
    let workspace = Workspace::new();
    let flow = build_sized_flow("a", 100);
    let expected = workspace.run_flow(&flow).await.output_by_id::<String>("t").unwrap().clone();
    let path = workspace.get_path("store/cache/cache.db");
    let edit_output = |bytes: &mut Vec<u8>| {
        let starts =
            Vec::from_iter((0..bytes.len()).filter(|&index| bytes[index..].starts_with(MARKER.as_bytes())));
        starts.into_iter().for_each(|index| bytes[index] = b'x');
    };
    let damages: [fn(&mut Vec<u8>); 4] =
        [edit_output, |bytes| bytes.fill(7), |bytes| bytes.truncate(5_000), |bytes| bytes[12_288..].fill(0)];
    for apply_damage in damages {
        let mut bytes = fs::read(&path).unwrap();
        apply_damage(&mut bytes);
        fs::write(&path, bytes).unwrap();
        for cause in ["no entry", "hit"] {
            let report = workspace.run_flow(&flow).await;
            assert_eq!((&*describe_task(&report, "t"), report.output_by_id("t")), (cause, Some(&expected)));
        }
    }
}

#[tokio::test]
async fn a_cache_that_cannot_be_opened_only_causes_misses() {
    let workspace = Workspace::new();
    workspace.write_file("store/cache", "not a directory");
    for _ in 0..2 {
        assert_eq!(workspace.run_and_describe(&build_sized_flow("a", 100)).await, "no entry");
    }
}

#[tokio::test]
async fn a_long_chain_of_hits_has_the_right_outputs() {
    let workspace = Workspace::new();
    let flow = build_flow(|flow| {
        let first = begin_cached(flow, "first").run(async |()| Ok(0));
        (1..=100).fold(first, |parent, index| {
            begin_cached(flow, &format!("t{index}")).inputs(parent).run(async |n| Ok(n + 1))
        });
    });
    workspace.run_flow(&flow).await;
    let report = workspace.run_flow(&flow).await;
    assert!(report.tasks().all(|task| task.cached));
    assert_eq!(report.output_by_id("t100"), Some(&100));
}
