//! The `flow` binary, which runs flow files.

/// With the system allocator, page faults and `malloc` take half the time of loading a large flow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    flow_cli::main()
}
