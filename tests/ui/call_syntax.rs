use flow_runtime::{flow, task};

#[task]
async fn load() {}

#[task]
async fn sources() -> Vec<u32> {
    Vec::new()
}

flow! {
    import { tasks: [load] }
    both { calls: import, for_each: sources, params_from: load }
    unknown_key { calls: import, retrys: 2 }
    task_option { calls: import, cpu_cores: 2 }
    misspelt_calls { call: import }
    no_flow { for_each: sources }
    no_list { calls: import, min_success: 1 }
    no_braces { calls: import, params: "eu" }
    repeated { calls: import, params: { region: "eu", region: "us" } }
    untyped { calls: import, depends_on: [sources], when: |sources| true }
}

fn main() {}
