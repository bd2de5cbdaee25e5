use flow_runtime::{flow, task};

flow! {
    direct { tasks: [again], output: again }
    again { calls: direct }
}

flow! {
    ping { tasks: [call_pong], output: call_pong }
    call_pong { calls: pong, retries: 1 }
}

flow! {
    pong { tasks: [call_ping, read], output: call_ping }
    call_ping { calls: ping }
}

#[task(depends_on = [call_ping])]
fn read(call_ping: &u64) -> u64 {
    *call_ping
}

flow! { outer { tasks: [ping] } }

fn main() {}
