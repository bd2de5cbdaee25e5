use flow_runtime::{flow, task};

#[task(transient)]
fn parse() -> std::rc::Rc<u32> { std::rc::Rc::new(1) }

flow! { nightly { tasks: [parse] } }

fn main() {}
