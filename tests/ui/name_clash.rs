use flow_runtime::flow;

mod extract {
    #[flow_runtime::task]
    pub async fn extract() {}
}

use extract::extract;

flow! { nightly { tasks: [extract] } }

fn main() {}
