use flow_runtime::task;

mod orders {
    #[flow_runtime::task(id = "orders")]
    pub async fn load() -> u32 { 1 }
}

mod users {
    #[flow_runtime::task(id = "users")]
    pub async fn load() -> u32 { 1 }
}

#[task(depends_on = [orders::load, users::load])]
async fn join(load: &u32) -> u32 { *load }

fn main() {}
