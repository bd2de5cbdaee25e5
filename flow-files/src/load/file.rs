//! Parses one file and builds its flow.

use std::sync::Arc;

use flow_core::model::ExactJson;
use flow_core::resume::SourceFile;
use flow_runtime::{Flow, internal};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::context::{FileContext, KnownParams, LoadedFile};
use super::defaults::apply_defaults;
use super::file_origin::FileOrigin;
use super::file_settings::{read_file_env, read_run_defaults};
use super::item_source::LIST_SUFFIX;
use super::links::TaskTable;
use super::loader::{FlowFile, Loader, Source};
use super::parse::parse_document;
use super::read::{ReadNode, Table};
use super::report::Report;
use super::spec::FileSpec;
use super::task::OPEN_POOL;
use super::tree::Node;
use crate::expr::{ParamMap, Scope, Variable};
use crate::process::MAX_OPEN;
use crate::tasks::ScriptRoots;

/// `Err` is a problem at the location that names the file. `Ok(None)` means problems inside the file.
pub(super) fn load_file(loader: &mut Loader, source: &Source) -> Result<Option<LoadedFile>, String> {
    let path = &source.path;
    let canonical_path = path.canonicalize().unwrap_or_else(|_| path.clone());
    if loader.rejected_files.contains(&canonical_path) {
        return Ok(None);
    }
    let bytes = loader.read_file(path, &canonical_path)?;
    let (text, _, has_encoding_errors) = encoding_rs::UTF_8.decode(&bytes);
    let mut report = Report::new(&text);
    let mut tree = parse_document(path, has_encoding_errors, &mut report);
    if let Some(tree) = &mut tree {
        // Otherwise a small subflow with many aliases could be included until memory runs out.
        loader.count_bytes(tree.estimate_size().saturating_sub(bytes.len()))?;
        apply_defaults(tree, &mut report, loader)?;
    }
    let earlier_problem_count = loader.problems.len();
    loader.include_stack.push((canonical_path.clone(), path.display().to_string()));
    let file = tree.as_ref().and_then(|tree| build_flow(loader, source, tree, &mut report));
    loader.include_stack.pop();
    loader.problems.extend(report.into_problems(path));
    if loader.problems.len() > earlier_problem_count {
        loader.rejected_files.insert(canonical_path);
    }
    Ok(file)
}

/// Returns `None` only after reporting a problem.
fn build_flow<'t>(
    loader: &mut Loader,
    source: &Source,
    tree: &'t Node<'t>,
    report: &mut Report<'t>,
) -> Option<LoadedFile> {
    let spec = FileSpec::read_node(tree, report)?;
    let tasks = spec.tasks.unwrap_or_default();
    let finally = spec.finally.unwrap_or_default();
    report.check_result(tree.offset, loader.count_tasks(tasks.len() + finally.len()))?;
    for (name, default) in spec.params.iter().flat_map(|params| &params.0) {
        report.forbid_placeholders(name.offset, &default.to_string(), "the default of a param");
    }
    let defaults = spec.params.map(Table::into_map).unwrap_or_default();
    let params = convert_params(&defaults);
    let is_subflow = source.version.is_some();
    if !is_subflow {
        loader.run_defaults = defaults.clone();
    }
    let mut scope = Scope {
        defaults: defaults.clone(),
        fixed: source.fixed_params.clone(),
        exported_defaults: loader.exported_defaults.clone(),
        ..Scope::default()
    };
    // Stored fingerprints hash this text, so it must not change.
    let inherited_definition = source.version.as_ref().map_or_default(|version| {
        let fixed_params = Value::from(convert_params(&source.fixed_params));
        format!("{version:?} {} {fixed_params}", Value::from(params.clone()))
    });

    let mut flow = Flow::builder();
    let file_stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
    flow.name(spec.name.unwrap_or(&file_stem));
    let pools = spec.pools.map(|pools| pools.0).unwrap_or_default();
    pools.iter().for_each(|(name, size)| _ = flow.pool(name.value, *size));
    let mut index = TaskTable::new(tasks.iter().chain(&finally).map(|task| task.0), report);
    spec.dependencies.into_iter().flatten().for_each(|record| _ = index.add_record(record, report));
    spec.edges.into_iter().flatten().for_each(|edge| index.add_edge(edge, &mut flow, report));

    let env = read_file_env(spec.env, &source.env, &index, report);
    for (name, variable) in &env {
        // Each task has a copy.
        let byte_count = (name.len() + variable.source.len()).saturating_mul(tasks.len() + finally.len());
        report.check_result(variable.offset, loader.count_bytes(byte_count))?;
        loader.secrets.extend(variable.text.iter_secrets().map(str::to_owned));
        scope.variables.insert(name.clone(), variable.text.clone() as Arc<dyn Variable>);
    }
    let run_defaults = read_run_defaults(spec.deadline, spec.max_concurrency, report);
    // A subflow shares the slots of the run, so a pool enforces its own limit.
    let concurrency_pool = run_defaults.max_concurrency.filter(|_| is_subflow).map(|limit| {
        let name = format!("{}max_concurrency", source.id_prefix);
        flow.pool(&name, limit);
        name
    });

    let roots = ScriptRoots::new(source.directory.clone(), source.outermost_directory.clone());
    let origin = Arc::new(FileOrigin { roots, scope: Arc::new(scope) });
    let mut file = FileContext {
        default_params: origin.resolve_params(&ExactJson::Object(loader.run_defaults.clone().into())),
        loader,
        source,
        report,
        index,
        load_subflow: load_file,
        signatures: Default::default(),
        reads: Vec::new(),
        scope: origin.scope.clone(),
        origin,
        directory: source.directory.as_path().into(),
        pools: pools.iter().map(|(name, _)| name.value).collect(),
        secrets: source.secrets.clone(),
        inherited_definition: Sha256::new_with_prefix(inherited_definition),
        uses_open_pool: false,
        known_params: KnownParams { names: defaults.keys().cloned().collect(), is_open: false },
        env: Arc::new(env),
        concurrency_pool,
    };
    file.signatures.reserve(tasks.len() + finally.len());
    file.secrets = file.extend_secrets(spec.secrets);
    file.add_type_check(&mut flow);
    if let Some(declarations) = tree.get_field("params") {
        file.check_inherited_params(declarations);
    }
    let mut output_node = None;
    for (list, is_finally) in [(tasks, false), (finally, true)] {
        for task in list {
            if let Some(task) = task.read_value(file.report) {
                let is_output = spec.output.zip(task.id).is_some_and(|(output, id)| output.value == id.value);
                let node = file.add_task(&mut flow, task, is_finally);
                output_node = output_node.or(node.filter(|_| is_output));
            }
        }
    }
    std::mem::take(&mut file.reads).iter().for_each(|reads| file.check_reads(reads));
    let output_type = file.check_file_output(spec.output);
    internal::add_secrets(&mut flow, file.loader.secrets.iter().cloned());
    if file.uses_open_pool {
        flow.pool(OPEN_POOL, *MAX_OPEN);
    }

    let report_problems = |error: flow_runtime::FlowError| {
        for problem in error.problems() {
            let tasks = &file.index.tasks;
            let find_task = |id: &str| tasks.get(id).or_else(|| tasks.get(id.strip_suffix(LIST_SUFFIX)?));
            let task = problem.task_id.as_deref().and_then(find_task);
            let offset = task.and_then(|task| task.get_id()).unwrap_or(tree).offset;
            file.report.add_problem(offset, &problem.message);
        }
    };
    let mut flow = internal::build_file_flow(flow, output_node).map_err(report_problems).ok()?;
    let deadline = run_defaults.deadline;
    internal::set_run_defaults(&mut flow, run_defaults);
    let signatures = file.signatures.into_iter().filter(|_| is_subflow);
    Some(LoadedFile {
        deadline,
        known_params: file.known_params,
        output_type,
        file: FlowFile { flow, params, exact_params: defaults },
        signatures: signatures.map(|(id, signature)| (id.into_owned(), signature)).collect(),
    })
}

/// A number that `Value` would round becomes a string of its digits, so a digest covers every digit.
fn convert_params(params: &ParamMap) -> Map<String, Value> {
    params.iter().map(|(name, value)| (name.clone(), value.to_value())).collect()
}
