//! A request on a stored run is carried out or refused, and a stub's result is never taken for a real one.

use flow_runtime::journal::{Journal, OnChange};
use flow_runtime::{Context, Flow, RunError, flow, input, task};
use serde_json::json;

use crate::support::*;

fn build_chain(task_ids: &[&str]) -> Flow {
    build_flow(|flow| {
        task_ids.iter().for_each(|id| _ = flow.task(*id).add_succeeding());
        task_ids.windows(2).for_each(|pair| _ = flow.edge(pair[0], pair[1]));
        flow.task("cleanup").finally().add_succeeding();
    })
}

#[tokio::test]
async fn a_task_added_to_a_completed_run_runs_once_it_is_selected() {
    let fixture = Fixture::new();
    fixture.run(&build_chain(&["load"])).await.unwrap();
    fixture.trace.take();
    let extended = build_chain(&["load", "export"]);
    fixture.run(&extended.only(["load"]).unwrap()).await.unwrap();
    assert_eq!(fixture.trace.take(), [""; 0]);
    for _ in 0..2 {
        fixture.run(&extended).await.unwrap();
    }
    assert_eq!(fixture.trace.take(), ["cleanup", "export"]);
    fixture.run(&build_chain(&["load", "export", "notify"])).await.unwrap();
    assert_eq!(fixture.trace.take(), ["cleanup", "notify"]);
}

#[task(when = |ctx: &Context| *ctx.params::<bool>().unwrap())]
async fn publish() -> u8 {
    1
}

flow! { gated { tasks: [publish] } }

#[tokio::test]
async fn new_params_evaluate_the_condition_of_a_skipped_task_again() {
    let through_params = build_flow(|flow| {
        flow.task("publish").when(input::params::<bool>(), |approved| *approved).run(async |()| Ok(1_u8));
    });
    let through_context = build_flow(|flow| {
        let task = flow.task("publish").when(input::context(), |ctx| *ctx.params::<bool>().unwrap());
        task.run(async |()| Ok(1_u8));
    });
    for flow in [through_params, through_context, gated()] {
        let fixture = Fixture::new();
        assert_eq!(fixture.run(&flow).params(false).await.unwrap().output_by_id::<u8>("publish"), None);
        assert_eq!(fixture.run(&flow).params(true).await.unwrap().output_by_id("publish"), Some(&1_u8));
    }
}

#[tokio::test]
async fn a_completed_run_records_new_params_extra_data_and_kept_changes() {
    let fixture = Fixture::new();
    let flow = build_chain(&["load"]);
    fixture.run(&flow).params(1).await.unwrap();
    fixture.trace.take();
    let before = fixture.load_record().run;
    fixture.run(&flow).params(2).on_change(OnChange::Keep).await.unwrap();
    fixture.run(&flow).extra(json!("note")).await.unwrap();
    let record = fixture.load_record();
    assert_eq!((record.params, record.extra), (json!(2), json!("note")));
    assert_eq!((record.run.status, record.run.ended_at), (before.status, before.ended_at));
    assert_eq!(fixture.trace.take(), [""; 0]);
}

#[tokio::test]
async fn a_tolerated_failure_runs_again_when_its_task_changes() {
    let build_flow = |version: &str| {
        build_flow(|flow| {
            _ = flow.task("optional").version(version).allow_failure().add_traced(version == "2")
        })
    };
    let fixture = Fixture::new();
    fixture.run(&build_flow("1")).await.unwrap();
    assert_eq!(fixture.run(&build_flow("2")).await.unwrap().output_by_id("optional"), Some(&2_u32));
}

#[tokio::test]
async fn a_rerun_outside_the_selection_is_refused() {
    let fixture = Fixture::new();
    let flow = build_chain(&["load", "export"]);
    fixture.run(&flow).await.unwrap();
    let error = fixture.run(&flow.only(["load"]).unwrap()).rerun("export").await.unwrap_err();
    assert_contains(error, "`export` cannot be rerun");
}

fn build_scaling_flow() -> Flow {
    build_flow(|flow| {
        let list = flow.task("list").run(async |()| Ok(vec![1_u32, 2]));
        let scale = flow.task("scale").inputs(list.each()).run(async |item| Ok(item * 10));
        flow.task("total").inputs(scale).run(async |items| Ok(items.iter().sum::<u32>()));
    })
}

#[tokio::test]
async fn a_real_run_replaces_the_results_of_a_stub_and_of_its_descendants() {
    let flow = build_scaling_flow();
    for (choice, failing_item) in [(OnChange::Stop, None), (OnChange::Keep, None), (OnChange::Stop, Some(1))]
    {
        let fixture = Fixture::new();
        let run = fixture.run(&flow).stub_id("scale", async move |ctx: &Context| {
            match ctx.item_index() == failing_item {
                true => Err("stub failure".into()),
                false => Ok(0_u32),
            }
        });
        assert_eq!(await_report(run).await.output_by_id("total"), failing_item.is_none().then_some(&0_u32));
        fixture
            .store
            .visit_durations(flow.name(), &mut |task_id, _| panic!("`{task_id}` has a duration"))
            .unwrap();

        let report = fixture.run(&flow).on_change(choice).await.unwrap();
        assert_eq!(report.output_by_id("total"), Some(&30_u32));
        assert_eq!(report.task_by_id("list").unwrap().attempts, 1);
    }
}

#[tokio::test]
async fn a_stub_for_a_completed_task_is_a_change() {
    let fixture = Fixture::new();
    let flow = build_scaling_flow();
    fixture.run(&flow).await.unwrap();
    let result = fixture.run(&flow).stub_id("total", async |_: &Context| Ok(0_u32)).await;
    assert!(matches!(&result, Err(RunError::Changed(ids)) if ids == &["total"]), "{result:?}");
}
