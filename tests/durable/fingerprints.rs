//! Which changes to a flow stop a resume.

mod rebuilds;

use flow_runtime::journal::OnChange;
use flow_runtime::{Flow, Run, RunError};

use crate::support::*;

/// One release of a flow: `scale` as given, between two sources and a last task that may be broken.
macro_rules! release {
    ($is_fixed:literal, $($scale:tt)*) => {{
        use flow_runtime::{Context, Params, State, flow, task};

        #[task]
        async fn two() -> u32 { 2 }
        #[task]
        async fn ten(_: Params<u32>) -> u32 { 10 }
        $($scale)*
        #[task(depends_on = [scale])]
        async fn last(scale: &u32, trace: State<Trace>, ctx: &Context) -> Result<u32, &'static str> {
            trace.record_attempt(ctx);
            if $is_fixed { Ok(*scale) } else { Err("broken") }
        }
        flow! { nightly { tasks: [two, ten, scale, last] } }
        nightly()
    }};
}

macro_rules! original {
    ($is_fixed:literal) => {
        release! { $is_fixed,
            #[task(depends_on = [two, ten])]
            async fn scale(#[from(ten)] a: &u32, #[from(two)] b: &u32) -> u32 { [*a].map(|a| a / b)[0] }
        }
    };
}

fn build_edited_flow() -> Flow {
    release! { true,
        #[task(depends_on = [two, ten])]
        async fn scale(#[from(ten)] a: &u32, #[from(two)] b: &u32) -> u32 { [*a].map(|a| a * b)[0] }
    }
}

async fn create_failed_run() -> Fixture {
    let fixture = Fixture::new();
    fixture.run(&original!(false)).params(1_u32).await.unwrap_err().into_report().unwrap();
    fixture
}

async fn get_changed_ids(run: Run) -> Vec<String> {
    match run.await {
        Err(RunError::Changed(ids)) => ids.into(),
        other => panic!("no change was seen: {other:?}"),
    }
}

async fn get_last_output(run: Run) -> u32 {
    *run.await.unwrap().output_by_id("last").unwrap()
}

#[tokio::test]
async fn a_fix_to_the_failed_task_comments_formatting_and_scheduling_options_do_not_stop_it() {
    #[rustfmt::skip]
    let flow = release! { true,
        /// Now with documentation.
        #[task(depends_on = [ten, two], retries = 3, priority = 9, timeout = "1h")]
        async fn scale(
            #[from(ten)] a: &u32,
            #[from(two)] b: &u32,
        ) -> u32 {
            // And a comment.
            [*a].map(|a| {
                a / b
            })[0]
        }
    };
    let fixture = create_failed_run().await;
    assert_eq!(get_last_output(fixture.run(&flow)).await, 5);
    assert_eq!(index_units(&fixture.load_record())["scale"].attempts, 1);
}

#[tokio::test]
async fn a_change_to_a_completed_task_stops_it_and_names_the_task() {
    macro_rules! with {
        ($($option:tt)*) => {
            release! { true,
                #[task(depends_on = [two, ten], $($option)*)]
                async fn scale(#[from(ten)] a: &u32, #[from(two)] b: &u32) -> u32 { [*a].map(|a| a / b)[0] }
            }
        };
    }
    let swapped = release! { true,
        #[task(depends_on = [two, ten])]
        async fn scale(#[from(two)] a: &u32, #[from(ten)] b: &u32) -> u32 { [*a].map(|a| a / b)[0] }
    };
    let fixture = create_failed_run().await;
    let before = fixture.load_record().to_json();
    for flow in [build_edited_flow(), swapped, with!(version = "2"), with!(when = |two: &u32| *two > 5)] {
        assert_eq!(get_changed_ids(fixture.run(&flow)).await, ["scale"]);
    }
    assert_eq!(get_changed_ids(fixture.run(&original!(true)).params(2_u32)).await, ["ten"]);
    assert_contains(
        fixture.run(&build_edited_flow()).await.unwrap_err(),
        "the completed `scale` (definition",
    );
    assert_eq!(fixture.load_record().to_json(), before);
}

#[tokio::test]
async fn the_caller_chooses_to_rerun_or_to_keep_and_is_not_asked_again() {
    for (choice, expected) in [(OnChange::Rerun, 20), (OnChange::Keep, 5)] {
        let fixture = create_failed_run().await;
        assert_eq!(get_last_output(fixture.run(&build_edited_flow()).on_change(choice)).await, expected);
        assert_eq!(get_last_output(fixture.run(&build_edited_flow())).await, expected);
    }
    assert_eq!(get_last_output(create_failed_run().await.run(&build_edited_flow()).rerun("two")).await, 20);
}

#[tokio::test]
async fn in_a_completed_run_a_change_is_named_too_and_reaches_the_descendants() {
    let fixture = Fixture::new();
    assert_eq!(get_last_output(fixture.run(&original!(true)).params(1_u32)).await, 5);
    assert_eq!(get_changed_ids(fixture.run(&build_edited_flow())).await, ["scale"]);
    assert_eq!(get_last_output(fixture.run(&build_edited_flow()).on_change(OnChange::Rerun)).await, 20);
}

#[tokio::test]
async fn tasks_can_be_added_and_removed_but_a_new_parent_is_a_change() {
    let flow = |added: &str, before: Option<&str>, is_fixed| {
        build_flow(|flow| {
            flow.task(added).add_succeeding();
            flow.task("done").add_succeeding();
            flow.task("last").depends_on(added).add_traced(is_fixed);
            before.map(|later| flow.edge(added, later));
        })
    };
    let fixture = Fixture::new();
    fixture.run(&flow("old", None, false)).await.unwrap_err();
    fixture.trace.take();
    assert_eq!(get_changed_ids(fixture.run(&flow("new", Some("done"), true))).await, ["done"]);
    fixture.run(&flow("new", None, true)).await.unwrap();
    assert_eq!(fixture.trace.take(), ["last", "new"]);
    assert!(!index_units(&fixture.load_record()).contains_key("old"));
}

#[tokio::test]
async fn a_task_that_is_no_longer_transient_has_changed() {
    let fixture = Fixture::new();
    fixture.run(&build_flow(|flow| _ = flow.task("a").transient().run(async |()| Ok(1)))).await.unwrap();
    assert_eq!(
        get_changed_ids(fixture.run(&build_flow(|flow| _ = flow.task("a").run(async |()| Ok(1))))).await,
        ["a"]
    );
}

#[tokio::test]
async fn the_items_of_an_unfinished_task_are_discarded_if_its_params_change() {
    for tolerated in [false, true] {
        let flow = |is_fixed| {
            build_flow(|flow| {
                let list = flow.task("list").run(async |()| Ok(vec![1, 2]));
                let each = flow.task("each").inputs((list.each(), flow_runtime::input::params::<u32>()));
                let each = if tolerated { each.allow_failure() } else { each };
                each.run(
                    async |(item, limit)| if *item <= *limit { Ok(*limit) } else { Err("large".into()) },
                );
                flow.task("side").run(async move |()| if is_fixed { Ok(()) } else { Err("broken".into()) });
            })
        };
        let fixture = Fixture::new();
        fixture.run(&flow(false)).params(1_u32).await.unwrap_err();
        let report = fixture.run(&flow(true)).params(5_u32).await.unwrap();
        assert_eq!(report.output_by_id("each"), Some(&vec![5_u32, 5]));
    }
}

/// The first item completes as `factor`, and the second only if that is above 1.
fn build_scaled_flow(factor: u32, version: &str) -> Flow {
    build_flow(|flow| {
        let list = flow.task("list").run(async |()| Ok(vec![1, 2]));
        let each = flow.task("each").inputs(list.each()).version(version);
        each.definition(format!("{version} {factor}"))
            .run(async move |item| if *item <= factor { Ok(factor) } else { Err("large".into()) });
    })
}

#[tokio::test]
async fn completed_items_of_other_code_stop_a_resume_unless_the_version_is_new() {
    for version in ["", "1"] {
        let fixture = Fixture::new();
        fixture.run(&build_scaled_flow(1, version)).await.unwrap_err();
        assert_eq!(get_changed_ids(fixture.run(&build_scaled_flow(7, version))).await, ["each"]);
    }
    let cases = [
        ("", "", OnChange::Keep, [1_u32, 7]),
        ("1", "1", OnChange::Keep, [1, 7]),
        ("1", "1", OnChange::Rerun, [7, 7]),
        ("", "2", OnChange::Stop, [7, 7]),
        ("1", "2", OnChange::Stop, [7, 7]),
        ("1", "", OnChange::Stop, [7, 7]),
        ("1", "2", OnChange::Rerun, [7, 7]),
        ("1", "2", OnChange::Keep, [1, 7]),
    ];
    for (before, after, choice, items) in cases {
        let fixture = Fixture::new();
        fixture.run(&build_scaled_flow(1, before)).await.unwrap_err();
        let report = fixture.run(&build_scaled_flow(7, after)).on_change(choice).await.unwrap();
        assert_eq!(report.output_by_id("each"), Some(&Vec::from(items)), "{before:?} {after:?} {choice:?}");
    }
}
