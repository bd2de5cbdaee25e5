use flow_runtime::{flow, task};

struct Connection;

#[task]
async fn connect() -> std::io::Result<Connection> { Ok(Connection) }

#[task(depends_on = [connect])]
async fn query(_connect: &Connection) {}

#[task]
async fn greet() -> Result<Vec<&'static str>, &'static str> { Ok(vec![]) }

flow! { nightly { tasks: [connect, query] } }

fn main() {}
