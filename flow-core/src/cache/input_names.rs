//! Pairs each input of a key with its cause, in which secrets are masked.

use super::access::RunAccess;
use super::explanation::NamedInputs;
use super::inputs::{Inputs, Label};
use crate::graph::Graph;
use crate::model::{Digest, DigestBuilder, TaskIndex};

impl NamedInputs {
    pub fn new(inputs: &Inputs, graph: &Graph, salt: &Digest, run: &dyn RunAccess) -> Self {
        let mut named = Self::default();
        let mut add_input = |cause: String, digest: &Digest| {
            let salted = DigestBuilder::new().add_digest(salt).add_digest(digest).finish();
            let prefix = salted.as_bytes().first_chunk().expect("a digest has 32 bytes");
            named.0.push((run.mask_secrets(&cause), u64::from_le_bytes(*prefix)));
        };
        let describe_parent = |parent: TaskIndex| format!("input: {}", graph.get_id(parent));
        for (label, digest) in &inputs.values {
            match label {
                Label::Parent(parent) => add_input(describe_parent(*parent), digest),
                Label::Text(text) => add_input(text.clone(), digest),
            }
        }
        for input in &inputs.files {
            input.writer.iter().for_each(|&parent| add_input(describe_parent(parent), &input.set.digest));
            let kind = if input.is_script { "script" } else { "file" };
            for entry in &input.set.files {
                add_input(format!("{kind}: {}", entry.path.display()), &entry.digest);
            }
        }
        named
    }
}
