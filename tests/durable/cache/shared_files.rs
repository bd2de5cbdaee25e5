//! Files that are both read and written, or that several tasks, items or runs write.

use flow_runtime::input;

use super::*;
use crate::support::build_flow;

#[tokio::test]
async fn own_writes_are_not_among_the_reads() {
    for (reads, writes) in
        [("data", "data/out/sum.csv"), ("data/**/*.csv", "data/out"), ("data", "data/*/s*.csv")]
    {
        let workspace = Workspace::new();
        let directory = workspace.get_path("data");
        let flow = build_flow(|flow| {
            let task = begin_cached(flow, "t").reads(workspace.format_path(reads));
            task.writes(workspace.format_path(writes)).run_blocking(move |()| {
                fs::create_dir_all(directory.join("out"))?;
                Ok(fs::copy(directory.join("a.csv"), directory.join("out/sum.csv"))?)
            });
        });
        let output_changed = format!("output file changed: {writes}");
        for (name, content, expected) in [
            ("data/a.csv", "1", "no entry"),
            ("data/a.csv", "1", "hit"),
            ("data/a.csv", "2", "file: data/a.csv"),
            ("data/out/sum.csv", "3", &output_changed),
            ("data/b.csv", "4", "file: data/b.csv"),
        ] {
            workspace.write_file(name, content);
            assert_eq!(workspace.run_and_describe(&flow).await, expected, "{reads}, {writes}");
        }
    }
}

#[tokio::test]
async fn an_edit_in_place_is_not_cached_and_says_so() {
    for (reads, writes) in [("data/a", "data/a"), ("data/*", "data"), ("data/*", "data/*")] {
        let workspace = Workspace::new();
        workspace.write_file("data/a", "1");
        let path = workspace.get_path("data/a");
        let flow = build_flow(|flow| {
            let task = begin_cached(flow, "t").reads(workspace.format_path(reads));
            task.writes(workspace.format_path(writes))
                .run_blocking(move |()| Ok(fs::write(&path, fs::read_to_string(&path)? + "1")?));
        });
        let expected = "no entry, not cached: its input `data/a` changed during the attempt";
        assert_eq!(workspace.run_and_describe(&flow).await, expected);
        assert_eq!(workspace.count_entries(), 0);
    }
}

#[tokio::test]
async fn items_say_that_a_large_shared_input_changed() {
    let workspace = Workspace::new();
    (0..300).for_each(|index| workspace.write_file(&format!("data/{index}"), ""));
    let path = workspace.get_path("data/0");
    let flow = build_flow(|flow| {
        let list = flow.task("list").run(async |()| Ok(vec![1, 2]));
        let task = begin_cached(flow, "t").reads(workspace.format_path("data")).inputs(list.each());
        task.run_blocking(move |_| Ok(fs::write(&path, "edited")?));
    });
    let expected = "no entry, not cached: its input `data/0` changed during the attempt";
    assert_eq!(workspace.run_and_describe(&flow).await, expected);
    assert_eq!(workspace.count_entries(), 0);
}

#[tokio::test]
async fn items_own_their_files_in_a_directory_that_is_scanned_for_a_batch() {
    let workspace = Workspace::new();
    (0..1500).for_each(|index| workspace.write_file(&format!("out/old-{index}"), ""));
    std::thread::sleep(std::time::Duration::from_millis(30)); // The old files must predate every attempt.
    let directory = workspace.get_path("out");
    let flow = build_flow(|flow| {
        let list = flow.task("list").run(async |()| Ok(Vec::from_iter(0..20)));
        let task = begin_cached(flow, "t").writes(workspace.format_path("out")).inputs(list.each());
        task.run_blocking(move |item| Ok(fs::write(directory.join(item.to_string()), "result")?));
    });
    workspace.run_flow(&flow).await;
    assert_eq!(workspace.run_and_describe(&flow).await, "hit");
    (0..20).for_each(|item| fs::remove_file(workspace.get_path(&format!("out/{item}"))).unwrap());
    assert_eq!(list_item_hits(&workspace.run_flow(&flow).await, "t"), [false; 20]);
}

#[tokio::test]
async fn runs_with_different_keys_do_not_write_one_file_at_once() {
    let workspace = Workspace::new();
    let build = |version: u32| {
        let path = workspace.get_path("out");
        build_flow(|flow| {
            let task = flow.task("t").cache().version(version).writes(workspace.format_path("out"));
            task.inputs(input::context()).run_blocking(move |_| {
                fs::write(&path, version.to_string())?;
                std::thread::sleep(std::time::Duration::from_millis(150));
                Ok(fs::read_to_string(&path)?)
            });
        })
    };
    let flows = [build(1), build(2)];
    let reports = tokio::join!(workspace.run_flow(&flows[0]), workspace.run_flow(&flows[1]));
    assert_eq!(reports.0.output_by_id::<String>("t").unwrap(), "1");
    assert_eq!(reports.1.output_by_id::<String>("t").unwrap(), "2");
}
