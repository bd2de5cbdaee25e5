use flow_runtime::{flow, task};

struct Socket;

#[task(writes = ["out.csv"])]
async fn save() {}

#[task]
async fn count() -> u32 {
    1
}

#[task]
async fn sources() -> Vec<u32> {
    Vec::new()
}

#[task(transient)]
async fn connect() -> Socket {
    Socket
}

#[task(allow_failure)]
async fn probe() {}

#[task(depends_on = [save])]
async fn after_save() {}

flow! {
    export { tasks: [save] }
    not_a_list { calls: export, for_each: count }
    not_params { calls: export, params_from: connect }
    not_a_flow { calls: count }
    misspelt { calls: exprot, for_each: sources }
}

flow! {
    export_all { calls: export, for_each: sources }
    export_eu { calls: export, params: { region: "eu" } }
    export_us { calls: export, params: { region: "us" } }
    export_probed { calls: export, params_from: probe }
    export_retried { calls: export, retries: 1 }

    items_conflict { tasks: [sources, export_all] }
    calls_conflict { tasks: [export_eu, export_us] }
    source_not_listed { tasks: [export_probed] }
    source_may_fail { tasks: [probe, export_probed] }
    inside_a_call { tasks: [export_retried, after_save] }
}

fn main() {}
