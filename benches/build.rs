//! Generates the benchmark's flows as `#[task]` functions.

#[allow(dead_code, reason = "only some shapes are written out")]
#[path = "common/shape.rs"]
mod shape;

/// A feature's row in the table, its options, and its function after the name.
const FEATURES: [(&str, &str, &str); 13] = [
    ("none", "", "async fn NAME() -> u64 { 1 }"),
    ("typed inputs", "", "async fn NAME(INPUTS) -> u64 { crate::value([PARENTS]) }"),
    ("priorities", "priority = NUMBER", "async fn NAME() -> u64 { 1 }"),
    ("retries, unused", "retries = 3", "async fn NAME() -> u64 { 1 }"),
    ("timeout", "timeout = \"1m\"", "async fn NAME() -> u64 { 1 }"),
    ("`check_cancel`", "", "async fn NAME(ctx: &Context) -> Result<(), Cancelled> { ctx.check_cancel() }"),
    ("`when`", "when = || true", "async fn NAME() -> u64 { 1 }"),
    ("quorum with grace", "QUORUM", "async fn NAME() -> u64 { 1 }"),
    ("`transient`", "transient", "async fn NAME() -> u64 { 1 }"),
    ("a pool", "pools = [db]", "async fn NAME() -> u64 { 1 }"),
    ("mixed sizes behind pools", "SIZES", "async fn NAME() -> u64 { 1 }"),
    ("awaits once", "", "async fn NAME() -> u64 { tokio::task::yield_now().await; 1 }"),
    ("plain function", "", "fn NAME() -> u64 { 1 }"),
];

fn generate_resource_options(rng: &mut fastrand::Rng) -> String {
    let priority = rng.u8(..4);
    let memory = rng.u64(1..=64) * 16;
    let cores = rng.u32(..=2);
    let db = rng.u32(1..=8);
    let gpu = rng.u32(1..=4);
    format!(
        "priority = {priority}, memory_mb = {memory}, cpu_cores = {cores}, pools = [db = {db}, gpu = {gpu}]"
    )
}

/// The features that are not an option of each task: 200 items, and 20 flows of nine tasks.
fn generate_composite_flows() -> String {
    let format_each = |count: usize, text: &str| -> String {
        (0..count).map(|number| text.replace('N', &number.to_string())).collect()
    };
    let flow = format!("flow! {{ partN {{ tasks: [{}] }} }}\n", format_each(9, "tN, "));
    let tasks = format_each(9, "#[task] async fn tN() -> u64 { 1 }\n");
    let flows = format_each(20, &flow);
    let names = format_each(20, "partN, ");
    format!(
        "mod items {{
            use flow_runtime::*;
            #[task] async fn list() -> Vec<u64> {{ (0..200).collect() }}
            #[task(for_each = list)] async fn each(list: &u64) -> u64 {{ list + 1 }}
            #[task(depends_on = [each])] async fn sum(each: &[u64]) {{ assert_eq!(each.iter().sum::<u64>(), 20_100) }}
            flow! {{ pub all {{ tasks: [list, each, sum] }} }}
        }}
        mod nested {{ use flow_runtime::*; {tasks} {flows} flow! {{ pub all {{ tasks: [{names}] }} }} }}\n"
    )
}

/// 200 tasks for each feature, in two layers or all ready at once, and a list of those flows.
fn generate_feature_flows() -> String {
    let mut source = generate_composite_flows();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut list = r#"("`for_each` item", items::all), ("nested flows of nine", nested::all), "#.to_owned();
    for (feature, (name, options, function)) in FEATURES.iter().enumerate() {
        source += &format!("mod feature{feature} {{\nuse flow_runtime::*;\n");
        for task in 0..200 {
            let parents = if *options == "SIZES" { Vec::new() } else { shape::get_layered_parents(task) };
            let format_each = |suffix: &str| {
                parents.iter().map(|parent| format!("t{parent}{suffix}, ")).collect::<String>()
            };
            let quorum = if parents.is_empty() { "" } else { "rule = at_least(2), grace = \"1m\"" };
            source += &format!("#[task(depends_on = [PARENTS], {options})]\n{function}\n")
                .replace("NAME", &format!("t{task}"))
                .replace("NUMBER", &(task * 37 % 256).to_string())
                .replace("QUORUM", quorum)
                .replace("SIZES", &generate_resource_options(&mut rng))
                .replace("PARENTS", &format_each(""))
                .replace("INPUTS", &format_each(": &u64"));
        }
        let tasks: String = (0..200).map(|task| format!("t{task}, ")).collect();
        source += &format!("flow! {{ pub all {{ tasks: [{tasks}], pools: [db = 8, gpu = 4] }} }}\n}}\n");
        list += &format!("({name:?}, feature{feature}::all), ");
    }
    source + &format!("pub const FEATURES: &[(&str, fn() -> flow_runtime::Flow)] = &[{list}];")
}

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=common/shape.rs");
    let shapes: String = shape::Shape::declared(1_000).iter().map(shape::Shape::generate_source).collect();
    std::fs::write(
        std::env::var("OUT_DIR").expect("cargo sets it") + "/declared.rs",
        shapes + &generate_feature_flows(),
    )
}
