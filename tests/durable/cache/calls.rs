//! The files that the tasks inside a call receive as params.

use flow_runtime::input;
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Clone, Serialize, Deserialize)]
struct Source {
    path: PathBuf,
}

#[tokio::test]
async fn a_path_in_the_params_of_a_call_counts_by_its_content() {
    let workspace = Workspace::new();
    let sources = ["a", "b"].map(|name| Source { path: workspace.get_path(name) });
    let first_source = sources[0].clone();
    let mut inner = Flow::builder();
    let read = begin_cached(&mut inner, "read").inputs(input::params::<Source>());
    let read = read.run(async |source| Ok(fs::read_to_string(&source.path)?));
    let inner = inner.build_with_output(read).unwrap();
    let mut flow = Flow::builder();
    let list = flow.task("list").run(async move |()| Ok(sources.to_vec()));
    let first = flow.task("first").run(async move |()| Ok(first_source.clone()));
    let all = flow.task("all").calls(&inner).for_each(list).add();
    let one = flow.task("one").calls(&inner).params_from(first).add();
    let flow = flow.build().unwrap();

    workspace.write_file("b", "other");
    for (content, is_cached) in [("old", [false, false]), ("new", [false, true]), ("new", [true, true])] {
        workspace.write_file("a", content);
        let report = workspace.run_flow(&flow).await;
        assert_eq!(report.output_of(all).unwrap(), &[content, "other"]);
        assert_eq!(report.output_of(one).unwrap(), content);
        assert_eq!(["all[0]/read", "all[1]/read"].map(|id| report.task_by_id(id).unwrap().cached), is_cached);
    }
}
