use std::sync::Arc;

use flow_runtime::task;

struct Db;
struct Settings;

#[task]
async fn extract(day: String) -> String {
    day
}

#[task(depends_on = [extract])]
async fn load(extract: &str, db: &Db) {
    let _ = (extract, db);
}

#[task]
async fn report(settings: Settings, shared: Arc<Settings>) {
    let _ = (settings, shared);
}

fn main() {}
