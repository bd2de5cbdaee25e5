use flow_runtime::{flow, task};

#[task]
async fn generic<T: Default>() -> T { T::default() }

#[task]
async fn hidden(_value: impl Copy) {}

#[task(depends_on = [generic])]
async fn load(generic: &u32) -> u32 { *generic }

struct Loader;

impl Loader {
    #[task]
    async fn method(&self) {}
}

#[task]
struct NotAFunction;

flow! { nightly { tasks: [generic, hidden, load] } }

fn main() {}
