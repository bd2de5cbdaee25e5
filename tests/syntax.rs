//! Task and flow syntax that must compile without warnings and produce the expected outputs.

#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic)]

use flow_runtime::{Flow, RunError, TaskStatus, flow, task};

#[tokio::test]
async fn tasks_and_flows_come_from_a_crate_that_renames_the_runtime() -> Result<(), RunError> {
    use flow_test_library::{numbers, scaled};

    #[task(depends_on = [flow_test_library::numbers])]
    async fn count(numbers: &[u32]) -> usize {
        numbers.len()
    }
    flow! { counted { tasks: [count, numbers] } }
    flow! { nested { tasks: [scaled, count] } }

    assert_eq!(counted().run().await?.output::<count>(), Some(&3));
    let report = nested().run().state(10_u32).await?;
    assert_eq!((report.output_by_id("scaled/sum"), report.output::<count>()), (Some(&60_u32), Some(&3)));
    Ok(())
}

mod orders {
    /// A doc comment stays on the function.
    #[flow_runtime::task(id = "orders")]
    pub async fn load() -> u32 {
        1
    }
}

mod users {
    #[flow_runtime::task]
    pub async fn load() -> String {
        "ann".to_owned()
    }
}

#[tokio::test]
async fn tasks_of_one_name_do_not_mix_and_one_task_is_in_two_flows() -> Result<(), RunError> {
    #[task(depends_on = [orders::load, users::load])]
    async fn join(#[from(users::load)] name: &str, #[from(orders::load)] count: &u32) -> String {
        format!("{name}: {count}")
    }
    flow! {
        both { tasks: [join, users::load, orders::load] }
        one { tasks: [orders::load] }
    }

    assert_eq!(both().run().await?.output::<join>().unwrap(), "ann: 1");
    let report = one().run().await?;
    assert_eq!((report.output::<orders::load>(), report.output::<users::load>()), (Some(&1), None));
    Ok(())
}

#[tokio::test]
async fn imports_can_be_renamed() -> Result<(), RunError> {
    use flow_runtime::{Context as Ctx, State as Shared, task as step};
    use users::load as load_users;

    #[step(depends_on = [load_users])]
    async fn greet(load_users: &str, ctx: &Ctx, word: Shared<&'static str>) -> String {
        format!("{} {load_users}, from {}", *word, ctx.task_id())
    }
    flow! { greeting { tasks: [users::load, greet] } }

    assert_eq!(greeting().run().state("hi").await?.output::<greet>().unwrap(), "hi ann, from greet");
    Ok(())
}

#[tokio::test]
async fn names_can_be_keywords_macros_and_attributes() -> Result<(), RunError> {
    #[task]
    async fn r#type() -> u8 {
        1
    }
    #[task(depends_on = [r#type])]
    async fn path(r#type: &u8) -> u8 {
        r#type + 1
    }
    #[task(depends_on = [path])]
    async fn write(#[from(path)] ctx: &u8) -> u8 {
        ctx + 1
    }
    #[task(depends_on = [write])]
    async fn result(write: &u8) -> u8 {
        write + 1
    }
    #[task(depends_on = [result], when = |result: &u8| *result == 4)]
    async fn ctx(result: &u8) -> u8 {
        result + 1
    }
    flow! { r#loop { tasks: [r#type, path, write, result, ctx] } }

    let report = r#loop().run().await?;
    assert_eq!((report.flow_name(), report.output_by_id("type")), ("loop", Some(&1_u8)));
    assert_eq!(report.output::<ctx>(), Some(&5));
    Ok(())
}

#[tokio::test]
async fn cfg_removes_tasks_entries_and_parameters() -> Result<(), RunError> {
    #[task]
    #[cfg(not(test))]
    async fn absent() -> u8 {
        1
    }
    #[cfg(test)]
    #[task]
    async fn present() -> u8 {
        2
    }
    #[task(depends_on = [#[cfg(not(test))] absent, #[cfg(test)] present])]
    async fn last(#[cfg(not(test))] absent: &u8, present: &u8) -> u8 {
        *present
    }
    flow! {
        configured {
            tasks: [#[cfg(not(test))] absent, /** A doc comment. */ present, last],
            edges: [#[cfg(not(test))] absent -> present],
        }
        #[cfg(not(test))]
        gone { tasks: [absent] }
    }

    assert_eq!(configured().tasks().count(), 2);
    assert_eq!(configured().run().await?.output::<last>(), Some(&2));
    Ok(())
}

#[tokio::test]
async fn an_aliased_result_still_fails() {
    type Fallible = std::io::Result<u8>;
    /// Named `Result`, but unrelated to `std::result::Result`.
    #[derive(serde::Serialize, serde::Deserialize, Debug, PartialEq)]
    struct Result(u8);

    #[task]
    async fn fails() -> Fallible {
        Err(std::io::Error::other("no"))
    }
    #[task]
    fn succeeds() -> Result {
        Result(1)
    }
    flow! { aliased { tasks: [fails, succeeds] } }

    let report = aliased().run().await.unwrap_err().into_report().unwrap();
    assert_eq!(report.task::<fails>().unwrap().status, TaskStatus::Failed);
    assert_eq!(report.output::<succeeds>(), Some(&Result(1)));
}

mod extract {
    #[flow_runtime::task(marker = Extract)]
    pub async fn extract() -> u8 {
        b';'
    }
}
use extract::Extract;

#[task(marker = ToCsv, depends_on = [Extract])]
fn csv(extract: &u8) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().delimiter(*extract).from_writer(Vec::new());
    writer.write_record(["a", "b"])?;
    Ok(writer.into_inner()?)
}

#[task(depends_on = [ToCsv])]
async fn measure(to_csv: &[u8]) -> usize {
    to_csv.len()
}

mod export {
    flow_runtime::flow! { pub export { tasks: [super::Extract, super::ToCsv, super::measure], marker: Export } }
}
use export::{Export, export};

#[tokio::test]
async fn a_marker_lets_a_task_or_flow_share_the_name_of_a_crate_or_module() -> Result<(), RunError> {
    flow! { outer { tasks: [Export] } }

    assert_eq!(export().run().await?.output::<ToCsv>().unwrap(), b"a;b\n");
    assert_eq!(outer().run().await?.output::<measure>(), Some(&4));
    Ok(())
}

#[tokio::test]
async fn a_task_has_fifty_dependencies() -> Result<(), RunError> {
    macro_rules! fan_in {
        ($($source:ident)*) => {
            $(#[task] async fn $source() -> String { stringify!($source).to_owned() })*
            #[task(depends_on = [$($source),*])]
            async fn join($($source: &str),*) -> String { [$($source),*].join(" ") }
            flow! { wide { tasks: [join, $($source),*] } }
            const EXPECTED: [&str; 50] = [$(stringify!($source)),*];
        };
    }
    fan_in!(
        a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9
        d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 e0 e1 e2 e3 e4 e5 e6 e7 e8 e9
    );

    assert_eq!(wide().run().await?.output::<join>(), Some(&EXPECTED.join(" ")));
    Ok(())
}

#[tokio::test]
async fn options_take_constants_and_declared_tasks_go_into_a_builder() -> Result<(), RunError> {
    const RETRIES: u32 = 2;

    #[task(retries = RETRIES + 1, priority = u8::MAX, depends_on = [users::load],)]
    async fn uppercase(load: &str) -> String {
        load.to_uppercase()
    }

    let mut flow = Flow::builder();
    let uppercased = flow.add(uppercase {});
    flow.include::<users::load>();
    let flow = flow.build()?;
    let meta = flow.tasks().next().unwrap();
    assert_eq!((meta.max_retries, meta.priority), (3, 255));
    assert_eq!(flow.run().await?.output_of(uppercased).unwrap(), "ANN");
    Ok(())
}

#[derive(serde::Serialize, serde::Deserialize, Debug, PartialEq)]
struct Row(u8);

mod reader {
    mod source {
        #[flow_runtime::task]
        pub async fn read() -> crate::Row {
            crate::Row(1)
        }
    }
    pub use source::read;
}

#[tokio::test]
async fn a_public_task_of_a_program_returns_a_type_that_is_private_to_it() -> Result<(), RunError> {
    flow! { reading { tasks: [reader::read] } }

    assert_eq!(reading().run().await?.output::<reader::read>(), Some(&Row(1)));
    Ok(())
}
