//! Outputs that are never stored, and are freed early.

use std::sync::Arc;

use flow_runtime::{Flow, Grace, Quorum, Rule, State, flow, task};

use crate::support::*;

/// Counts its live clones.
#[derive(Clone, Default)]
struct Token(Arc<()>);

impl Token {
    fn count_clones(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

#[task(transient)]
async fn open(token: State<Token>) -> Token {
    Token::clone(&token)
}

#[task(depends_on = [open])]
async fn quick_reader(open: &Token) -> usize {
    open.count_clones()
}

#[task(depends_on = [open], retries = 1, retry_delay = "5s")]
async fn retrying_reader(open: &Token, ctx: &flow_runtime::Context) -> Result<usize, &'static str> {
    if ctx.attempt() == 1 { Err("reset") } else { Ok(open.count_clones()) }
}

#[task(depends_on = [quick_reader, retrying_reader])]
async fn afterwards(token: State<Token>) -> usize {
    sleep_secs(1).await;
    token.count_clones()
}

flow! { borrowing { tasks: [open, quick_reader, retrying_reader, afterwards] } }
flow! { unread { tasks: [open] } }

#[tokio::test(start_paused = true)]
async fn an_output_is_freed_when_its_last_dependent_ends() {
    let report = borrowing().run().state(Token::default()).await.unwrap();
    assert_eq!([report.output::<quick_reader>(), report.output::<retrying_reader>()], [Some(&1); 2]);
    assert_eq!((report.output::<afterwards>(), report.output::<open>().is_none()), (Some(&0), true));
}

#[tokio::test(start_paused = true)]
async fn an_output_without_dependents_is_in_the_report_but_not_in_its_json() {
    let report = unread().run().state(Token::default()).await.unwrap();
    assert!(report.output::<open>().is_some());
    assert!(serde_json::json!(report)["tasks"][0]["output"].is_null());
}

#[tokio::test(start_paused = true)]
async fn an_output_is_freed_when_its_dependents_never_read_it() {
    let token = Token::default();
    let mut flow = Flow::builder();
    let [unused, slow_parent] = [("unused", 1), ("slow_parent", 5)].map(|(id, seconds)| {
        flow.task(id).transient().inputs(flow_runtime::input::state::<Token>()).run(async move |token| {
            sleep_secs(seconds).await;
            Ok(Token::clone(&token))
        })
    });
    let skipped = flow.task("skipped").depends_on(unused).skip_always();
    let quick = flow.task("quick").complete_after(1);
    let early = Rule::AtLeast(Quorum::Count(1), Grace::For(secs(0)));
    flow.task("early")
        .depends_on(quick)
        .depends_on(slow_parent)
        .depends_on(skipped)
        .rule(early)
        .complete_after(1);
    flow.task("long").complete_after(100);
    let run = build_run(flow).state(token.clone()).start().unwrap();
    sleep_secs(10).await;
    assert_eq!(token.count_clones(), 1, "only the run's state is left");
    run.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_list_lives_until_its_last_item_and_failed_items_free_the_others() {
    let token = Token::default();
    let mut flow = Flow::builder();
    let list = flow
        .task("list")
        .transient()
        .inputs(flow_runtime::input::state::<Token>())
        .run(async |token| Ok([1, 4].map(|seconds| (seconds, Token::clone(&token)))));
    flow.task("each").transient().inputs(list.each()).run(async |(seconds, token)| {
        sleep_secs(*seconds).await;
        if *seconds == 1 { Ok(token.clone()) } else { Err("boom".into()) }
    });
    let run = build_run(flow).state(token.clone()).start().unwrap();
    sleep_secs(2).await;
    assert_eq!(token.count_clones(), 4);
    let report = await_report(run).await;
    assert_eq!((token.count_clones(), &*report.format_outcomes()), (0, "list completed, each failed"));
}
