//! Makes every Rust snippet in the README and the manual a doctest.

macro_rules! pages {
    ($($page:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $page {}
    )*};
}

pages! {
    readme: "../README.md",
    durability: "durability.md",
    caching: "caching.md",
    waiting: "waiting.md",
    guide: "guide.md",
    flow_files: "flow-files.md",
    task_types: "task-types.md",
    rules: "rules.md",
    sub_flows: "sub-flows.md",
    scheduling: "scheduling.md",
    command_line: "command-line.md",
}
