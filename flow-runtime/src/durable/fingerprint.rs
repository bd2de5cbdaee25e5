//! The fingerprints of a flow's tasks.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use flow_core::codec::params::ParamsValue;
use flow_core::graph::validate::hash;
use flow_core::model::{Part, PartKind, TaskIndex};
use flow_core::planning::Refusal;
use flow_core::resume::{
    Fingerprint, PartSet, STUB_PREFIX, compute_definition, hash_params, hash_parent_ids,
    visit_policy_settings,
};

use super::observer::Observer;

use crate::attempt::{Program, StaticParamParts, select_entries};
use crate::define::Flow;

/// The definition string of each task, which is its whole fingerprint in format 1.
pub fn compute_definitions(flow: &Flow, params: Option<&ParamsValue>) -> Vec<String> {
    let graph = flow.get_graph();
    let params_hash = hash_params(params);
    // A cooperative task has a context, which gives access to the params.
    let mut reads_params: Vec<bool> =
        graph.iter_nodes().map(|node| graph.get_policy(node).cooperative).collect();
    flow.program
        .requirements
        .iter()
        .for_each(|(node, requirement)| reads_params[*node] |= requirement.params.is_some());
    let tasks = graph.iter_nodes().zip(&flow.program.bodies).zip(reads_params);
    tasks
        .map(|((node, body), reads)| {
            compute_definition(graph, node, body.get_code_hash(), reads.then_some(params_hash))
        })
        .collect()
}

/// The fingerprint of each task under `params`. May block, to hash the executable.
pub fn compute_fingerprints(
    flow: &Flow,
    params: Option<&ParamsValue>,
    observer: &Observer,
) -> Result<Vec<Fingerprint>, Refusal> {
    let program = &*flow.program;
    let param_parts = StaticParamParts::new(program, params);
    let mut sets = SharedSets::default();
    let compute_fingerprint = |(node, mut definition): (TaskIndex, String)| {
        let stub = observer.stubs.get(&node).copied();
        if stub.is_some() {
            definition.insert_str(0, STUB_PREFIX);
        }
        Ok(Fingerprint {
            definition,
            dependencies: hash_dependencies(program, node),
            settings: sets.list_settings(program, node, observer),
            code: sets.list_code(program, node, stub, observer)?,
            params: param_parts.get_parts(program, node).list_declared_parts(program, node, stub.is_some()),
        })
    };
    program.graph.iter_nodes().zip(compute_definitions(flow, params)).map(compute_fingerprint).collect()
}

fn hash_dependencies(program: &Program, node: TaskIndex) -> u64 {
    let graph = &program.graph;
    let parents = graph.parents.get(node);
    let ranges = select_entries(&program.annotations.input_positions, node);
    let inputs = ranges.iter().flat_map(|(_, positions)| parents.get(positions.clone())).flatten();
    inputs.fold(hash_parent_ids(graph, node), |digest, &parent| hash(digest, graph.get_id(parent).as_bytes()))
}

/// The path from `store` to `directory`. It differs between the flow files that share a store, but not
/// after a checkout has moved together with its store.
fn get_relative_path(store: &Path, directory: &Path) -> PathBuf {
    let [store, directory] =
        [store, directory].map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    let common_count = store.components().zip(directory.components()).take_while(|(a, b)| a == b).count();
    let parents = store.components().skip(common_count).map(|_| Component::ParentDir);
    parents.chain(directory.components().skip(common_count)).collect()
}

/// Lets tasks with equal parts share one set.
#[derive(Default)]
struct SharedSets {
    /// By a hash of the names and values.
    settings: BTreeMap<u64, PartSet>,
    /// By `Body::get_code_address`, whether a version covers the body, and whether a condition is opaque.
    code: BTreeMap<(usize, bool, bool), PartSet>,
    /// The result of `get_relative_path`, by the address of the `SourceFile`.
    directories: BTreeMap<usize, PathBuf>,
}

impl SharedSets {
    fn list_settings(&mut self, program: &Program, node: TaskIndex, observer: &Observer) -> PartSet {
        let source = program.annotations.get_source(node);
        let directory = source.zip(observer.files.as_ref()).map(|(source, files)| {
            let locate_file =
                || get_relative_path(files.get_store_directory(), &observer.get_directory(node));
            &*self.directories.entry(Arc::as_ptr(source.get_file()).addr()).or_insert_with(locate_file)
        });
        let visit_settings = |visit: &mut dyn FnMut(&str, &[u8])| {
            visit_policy_settings(program.graph.get_policy(node), visit);
            if let Some(output) = program.graph.get_output_task(node) {
                visit("output", program.graph.get_id(output).as_bytes());
            }
            source.into_iter().for_each(|source| source.visit_settings(visit));
            directory
                .into_iter()
                .for_each(|path| visit("working_directory", path.as_os_str().as_encoded_bytes()));
        };
        let mut key = 0;
        visit_settings(&mut |name, value| key = hash(hash(key, name.as_bytes()), value));
        let create_set = || {
            let mut parts = Vec::new();
            visit_settings(&mut |name, value| parts.push(Part::new(PartKind::Setting, name, hash(0, value))));
            parts.into_iter().collect()
        };
        self.settings.entry(key).or_insert_with(create_set).clone()
    }

    fn list_code(
        &mut self,
        program: &Program,
        node: TaskIndex,
        stub: Option<u64>,
        observer: &Observer,
    ) -> Result<PartSet, Refusal> {
        if let Some(stub) = stub {
            let parts = observer.digest_executable()?.into_iter();
            return Ok(parts.chain([Part::new(PartKind::Stub, "", stub)]).collect());
        }
        let options = program.graph.get_options(node);
        let body = &program.bodies[node];
        let has_version = !options.version.is_empty() || options.definition.is_some();
        let covers_body = has_version || options.nested_stage.is_some();
        let has_opaque_condition = !has_version
            && program.annotations.closure_conditions.binary_search(&node).is_ok()
            && program.annotations.get_source(node).is_none();
        let key = (body.get_code_address(), covers_body, has_opaque_condition);
        if let Some(set) = self.code.get(&key) {
            return Ok(set.clone());
        }
        let items = body.list_code_items();
        let is_opaque = has_opaque_condition || (items.is_none() && !covers_body);
        let executable = if is_opaque { observer.digest_executable()? } else { None };
        let parts = items.into_iter().flatten().map(|(name, digest)| Part::new(PartKind::Code, name, digest));
        Ok(self.code.entry(key).or_insert(parts.chain(executable).collect()).clone())
    }
}
