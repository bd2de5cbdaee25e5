//! `teardown_for` in `#[task]` and in the builder.

use std::sync::Mutex;

use flow_runtime::{Flow, State, flow, task};
use flow_store::Store;

/// The tasks that have started, in order.
type Starts = Mutex<Vec<&'static str>>;

#[task]
async fn setup(starts: State<Starts>) {
    starts.lock().unwrap().push("setup");
}

#[task(depends_on = [setup])]
async fn sibling(starts: State<Starts>) {
    starts.lock().unwrap().push("sibling");
}

/// Fails unless only `setup` has started with this `State`, as after a resume.
#[task(depends_on = [sibling])]
async fn count(starts: State<Starts>) -> Result<(), &'static str> {
    (*starts.lock().unwrap() == ["setup"]).then_some(()).ok_or("not ready")
}

#[task(teardown_for = [setup])]
async fn teardown() {}

flow! { with_teardown { tasks: [setup, sibling, count], finally: [teardown] } }

fn build_with_teardown() -> Flow {
    let mut flow = Flow::builder();
    let setup = flow.include::<setup>();
    flow.include::<sibling>();
    flow.include::<count>();
    flow.task("teardown").finally().inputs(setup).teardown_for(setup).version(1).run(async |_| Ok(()));
    flow.build().unwrap()
}

#[tokio::test]
async fn a_resume_repeats_the_setup_but_not_its_completed_descendants() {
    for flow in [with_teardown(), build_with_teardown()] {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(directory.path()).unwrap();
        let prepare_run = || flow.run().journal(store.clone()).state(Starts::default());
        assert!(prepare_run().run_id("run").await.unwrap_err().to_string().contains("not ready"));
        prepare_run().resume("run").await.unwrap();
    }
}

#[test]
fn only_a_finally_task_can_be_a_teardown() {
    let mut flow = Flow::builder();
    let setup = flow.include::<setup>();
    flow.task("teardown").teardown_for(setup).run(async |()| Ok(()));
    let error = flow.build().unwrap_err().to_string();
    assert!(error.contains("`teardown` has `teardown_for` `setup`, but is not a `finally` task"), "{error}");
}
