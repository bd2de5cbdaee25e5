//! Builds the flow that a `flow!` describes.

use crate::define::descriptor::Descriptor;
use crate::define::flow::Flow;
use crate::define::pending_task::PendingTask;

pub fn assemble_flow(flow: &Descriptor) -> Flow {
    let listing = flow.listing.as_ref().expect("the descriptor is a flow");
    let mut builder = Flow::builder();
    builder.name(flow.key.id);
    for &(name, size) in listing.pools {
        builder.pool(name, size);
    }
    let mut output = None;
    for member in listing.members {
        let mut task = PendingTask::new(&mut builder, member.item.key.id);
        task.finally = member.finally;
        let node = task.add_declared(member.item);
        if listing.output.is_some_and(|key| key.hash == member.item.key.hash) {
            output = Some(node);
        }
    }
    for edge in listing.edges {
        builder.draft.add_edge(edge.from.into(), edge.to.into(), edge.weight);
    }
    builder.build_program(output).expect("the same validator accepted the flow at compile time")
}
