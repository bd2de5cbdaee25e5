use flow_runtime::{flow, task};

#[task]
async fn load() -> u64 {
    1
}

#[task]
async fn regions() -> Vec<String> {
    Vec::new()
}

flow! {
    import { tasks: [load], output: load }
    import_eu { calls: import, params: { region: "eu" } }
    import_all { calls: import, for_each: regions, min_success: 80% }
    optional { calls: import, allow_failure: true }
    silent { tasks: [load] }
    silent_eu { calls: silent }
}

#[task(depends_on = [import_eu])]
fn wrong_type(import_eu: &String) -> usize {
    import_eu.len()
}

#[task(depends_on = [import_all])]
fn missing_option(import_all: &[u64]) -> usize {
    import_all.len()
}

#[task(depends_on = [optional])]
fn may_be_absent(optional: &u64) -> u64 {
    *optional
}

#[task(depends_on = [silent])]
fn flow_without_output(silent: &u64) -> u64 {
    *silent
}

#[task(depends_on = [silent_eu])]
fn call_without_output(silent_eu: Option<&u64>) -> bool {
    silent_eu.is_some()
}

fn main() {}
