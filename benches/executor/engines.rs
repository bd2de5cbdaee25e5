//! The engines that are compared.

use crate::{Engine, flow_engine, peers};

pub const ENGINES: [(&str, Engine); 8] = [
    ("flow (macros)", flow_engine::prepare_with_macros),
    ("flow (builder)", flow_engine::prepare_with_builder),
    ("async_dag", peers::async_dag),
    ("operese-dagx", peers::operese::spawning),
    ("dagx", peers::original::dagx),
    ("dag-flow", peers::dag_flow),
    ("dagrs", peers::dagrs),
    ("one spawn per task", |case| Some(peers::spawn_each(case, async |_| ()))),
];
