//! The files that a cached task reads and writes.

use flow_runtime::input;
use serde::{Deserialize, Serialize};

use super::*;
use crate::support::{assert_contains, await_report, build_flow};

async fn get_error(workspace: &Workspace, flow: &Flow) -> String {
    let report = await_report(workspace.create_run(flow)).await;
    format!("{:#}", report.task_by_id("t").unwrap().error.unwrap()).replace(&workspace.format_path(""), "")
}

#[tokio::test]
async fn reads_count_by_content() {
    let workspace = Workspace::new();
    let flow = build_flow(|flow| {
        _ = begin_cached(flow, "t").reads(workspace.format_path("raw/*.csv")).run(async |()| Ok(()))
    });
    assert_eq!(get_error(&workspace, &flow).await, "the glob `raw/*.csv` matches no file");
    let steps = [
        ("raw/a.csv", "1", "no entry"),
        ("raw/a.csv", "1", "hit"),
        ("raw/a.txt", "1", "hit"),
        ("raw/a.csv", "2", "file: raw/a.csv"),
        ("raw/b.csv", "2", "file: raw/b.csv"),
    ];
    for (name, content, expected) in steps {
        workspace.write_file(name, content);
        assert_eq!(workspace.run_and_describe(&flow).await, expected);
    }
}

#[tokio::test]
async fn a_hit_needs_each_output_file_as_the_task_left_it() {
    let workspace = Workspace::new();
    let names = ["declared", "returned", "recorded"];
    let paths = names.map(|name| workspace.get_path(name));
    let flow = build_flow(|flow| {
        let task = begin_cached(flow, "t").writes(workspace.format_path("declared")).inputs(input::context());
        task.run_blocking(move |ctx| {
            paths.iter().try_for_each(|path| fs::write(path, "result"))?;
            ctx.record_write(&paths[2]);
            Ok(Some(paths[1].clone()))
        });
    });
    workspace.run_flow(&flow).await;
    for name in names {
        assert_eq!(workspace.run_and_describe(&flow).await, "hit");
        workspace.write_file(name, "edited");
        assert_eq!(workspace.run_and_describe(&flow).await, format!("output file changed: {name}"));
        fs::remove_file(workspace.get_path(name)).unwrap();
        assert_eq!(workspace.run_and_describe(&flow).await, format!("output file changed: {name}"));
    }
}

#[tokio::test]
async fn a_task_that_does_not_write_its_writes_fails() {
    let workspace = Workspace::new();
    let flow = build_flow(|flow| {
        _ = begin_cached(flow, "t").writes(workspace.format_path("out")).run(async |()| Ok(()))
    });
    assert_contains(get_error(&workspace, &flow).await, "did not write `out`");
    workspace.write_file("out", "from an earlier run");
    assert_contains(get_error(&workspace, &flow).await, "did not write `out`");
    assert_eq!(workspace.count_entries(), 0);
}

#[tokio::test]
async fn what_a_parent_wrote_is_in_the_key_also_after_a_resume() {
    let workspace = Workspace::new();
    let build = |contents: [&'static str; 2], is_open: bool| {
        let paths = ["declared", "recorded"].map(|name| workspace.get_path(name));
        build_flow(|flow| {
            let parent = flow.task("p").version(1).writes(workspace.format_path("declared"));
            let parent = parent.inputs(input::context()).run_blocking(move |ctx| {
                ctx.record_write(&paths[1]);
                Ok(paths.iter().zip(contents).try_for_each(|(path, content)| fs::write(path, content))?)
            });
            let gate = flow.task("gate").version(1).depends_on(parent);
            let gate = gate.run(async move |()| if is_open { Ok(()) } else { Err("closed".into()) });
            begin_cached(flow, "t").depends_on(parent).depends_on(gate).run(async |()| Ok(()));
        })
    };
    let steps = [
        (["a", "a"], "no entry"),
        (["a", "a"], "hit"),
        (["b", "a"], "file: declared, input: p"),
        (["b", "b"], "file: recorded, input: p"),
    ];
    for (contents, expected) in steps {
        assert_eq!(workspace.run_and_describe(&build(contents, true)).await, expected);
    }
    await_report(workspace.create_run(&build(["b", "a"], false)).run_id("r")).await;
    let report = workspace.create_run(&build(["b", "a"], true)).resume("r").await.unwrap();
    assert_eq!(describe_task(&report, "t"), "hit");
}

#[tokio::test]
async fn an_item_depends_on_its_own_file_and_not_on_those_of_other_items() {
    let workspace = Workspace::new();
    let steps =
        [(["1", "2", "m"], [false; 2]), (["1", "3", "m"], [true, false]), (["1", "3", "n"], [false; 2])];
    for (contents, expected) in steps {
        let paths = ["parts/a", "parts/b", "parts/manifest"].map(|name| workspace.get_path(name));
        let flow = build_flow(|flow| {
            let split = flow.task("split").writes(workspace.format_path("parts")).run_blocking(move |()| {
                fs::create_dir_all(paths[0].parent().unwrap())?;
                paths.iter().zip(contents).try_for_each(|(path, content)| fs::write(path, content))?;
                Ok(paths[..2].to_vec())
            });
            begin_cached(flow, "t").inputs(split.each()).run_blocking(|path| Ok(fs::read_to_string(path)?));
        });
        let report = workspace.run_flow(&flow).await;
        assert_eq!(list_item_hits(&report, "t"), expected);
        assert_eq!(report.output_by_id::<Vec<String>>("t").unwrap(), &contents[..2]);
    }
}

#[tokio::test]
async fn items_that_share_an_output_directory_hit_until_a_file_is_removed() {
    let workspace = Workspace::new();
    let directory = workspace.get_path("out");
    fs::create_dir(&directory).unwrap();
    let flow = build_flow(|flow| {
        let list = flow.task("list").run(async |()| Ok(vec![1, 2, 3]));
        let task = begin_cached(flow, "t").writes(workspace.format_path("out")).inputs(list.each());
        task.run_blocking(move |item| Ok(fs::File::create(directory.join(item.to_string())).map(drop)?));
    });
    workspace.run_flow(&flow).await;
    assert_eq!(workspace.run_and_describe(&flow).await, "hit");
    fs::remove_file(workspace.get_path("out/2")).unwrap();
    assert_eq!(workspace.run_and_describe(&flow).await, "output file changed: out/2");
    assert!(workspace.get_path("out/2").exists());
}

#[tokio::test]
async fn a_path_in_a_struct_counts_if_it_is_a_regular_file() {
    #[derive(Serialize, Deserialize)]
    struct Config {
        rules: PathBuf,
        output_directory: PathBuf,
    }
    let workspace = Workspace::new();
    let paths = ["rules", "out"].map(|name| workspace.get_path(name));
    let flow = build_flow(|flow| {
        let create = move |()| Ok(Config { rules: paths[0].clone(), output_directory: paths[1].clone() });
        let config = flow.task("config").run_blocking(create);
        begin_cached(flow, "t").inputs(config).run(async |_| Ok(()));
    });
    for (name, expected) in [("rules", "no entry"), ("out/a", "hit"), ("rules", "file: rules")] {
        workspace.write_file(name, expected);
        assert_eq!(workspace.run_and_describe(&flow).await, expected);
    }
}

#[tokio::test]
async fn a_recorded_read_is_in_the_key_and_earlier_entries_stay() {
    let workspace = Workspace::new();
    let path = workspace.get_path("in");
    let flow = build_flow(|flow| {
        begin_cached(flow, "t").inputs(input::context()).run_blocking(move |ctx| {
            ctx.record_read(&path);
            Ok(fs::read_to_string(&path).unwrap_or_default())
        });
    });
    assert_eq!(workspace.run_and_describe(&flow).await, "no entry");
    for (content, is_hit) in [("a", false), ("a", true), ("b", false), ("a", true)] {
        workspace.write_file("in", content);
        let report = workspace.run_flow(&flow).await;
        let expected =
            if is_hit { "hit".to_owned() } else { format!("file: {}", workspace.format_path("in")) };
        assert_eq!(describe_task(&report, "t"), expected);
        assert_eq!(report.output_by_id::<String>("t").unwrap(), content);
    }
}

#[tokio::test]
async fn an_input_that_is_edited_and_restored_during_the_attempt_gives_no_entry() {
    for is_declared in [true, false] {
        let workspace = Workspace::new();
        workspace.write_file("in", "a");
        let path = workspace.get_path("in");
        let flow = build_flow(|flow| {
            let task = begin_cached(flow, "t");
            let task = if is_declared { task.reads(workspace.format_path("in")) } else { task };
            task.inputs(input::context()).run_blocking(move |ctx| {
                if !is_declared {
                    ctx.record_read(&path);
                    // A file system with coarse timestamps shows only a later write.
                    std::thread::sleep(std::time::Duration::from_millis(20));
                }
                fs::write(&path, "b")?;
                Ok(fs::write(&path, "a")?)
            });
        });
        workspace.run_flow(&flow).await;
        assert_eq!(workspace.count_entries(), 0);
    }
}
