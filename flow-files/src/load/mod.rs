//! Loads a flow file: text, then a tree, then typed records, then the builder and its validator.

mod action;
mod call_params;
mod command;
mod conditions;
mod context;
mod defaults;
mod file;
mod file_origin;
mod file_settings;
mod file_task;
mod item_list;
mod item_source;
mod links;
mod loader;
mod params;
mod params_file;
mod parse;
mod paths;
mod read;
mod record;
mod report;
mod settings;
mod spec;
mod subflow;
mod task;
mod task_reader;
mod task_type;
mod tree;
mod typecheck;

use std::path::Path;
use std::thread;

use serde_json::{Value, json};

use crate::error::{LoadError, Problem};
pub use loader::FlowFile;
use loader::{Loader, Source};
pub use params_file::FileParam;
use read::ReadNode;

/// At the nesting limits, unoptimized parsers need more than the default stack size.
const STACK_BYTES: usize = 32 << 20;

/// Loads a flow and its subflows. A file whose name ends in `.json` is JSON, and any other is YAML.
///
/// Loading needs no secret, no Docker and no tokio runtime. The [crate](crate) has an example.
///
/// # Errors
/// With every problem that can be found at once.
pub fn load(path: impl AsRef<Path>) -> Result<FlowFile, LoadError> {
    let loader = Loader::default();
    let exported_defaults = loader.exported_defaults.clone();
    run_loader(loader, path.as_ref()).inspect(|file| _ = exported_defaults.set(file.exact_params.clone()))
}

/// As [`load`], for a caller that builds the run's params from [`FlowFile::exact_params`].
#[doc(hidden)]
pub fn load_exact(path: &Path) -> Result<FlowFile, LoadError> {
    run_loader(Loader::default(), path)
}

/// Reads a map of params from a JSON or YAML file.
#[doc(hidden)]
pub fn load_params(path: &Path) -> Result<Vec<FileParam>, LoadError> {
    run_parser(path, || params_file::read_params(path))?
}

fn create_error(path: &Path, message: String) -> LoadError {
    LoadError(vec![Problem { file: path.display().to_string(), line: 1, column: 1, message }])
}

/// Runs `parse` on a thread with `STACK_BYTES` of stack.
fn run_parser<T: Send>(
    path: &Path,
    parse: impl FnOnce() -> Result<T, String> + Send,
) -> Result<T, LoadError> {
    let result = thread::scope(|scope| {
        let reader = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, parse);
        let reader = reader.map_err(|error| format!("cannot start a thread to read the file: {error}"))?;
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    result.map_err(|message| create_error(path, message))
}

fn run_loader(mut loader: Loader, path: &Path) -> Result<FlowFile, LoadError> {
    let mut directory = std::path::absolute(path)
        .map_err(|error| create_error(path, format!("cannot find the file: {error}")))?;
    directory.pop();
    let source = Source {
        path: path.to_owned(),
        outermost_directory: directory.clone(),
        directory,
        ..Source::default()
    };
    let file = run_parser(path, || file::load_file(&mut loader, &source))?;
    file.map(|loaded| loaded.file).filter(|_| loader.problems.is_empty()).ok_or(LoadError(loader.problems))
}

/// The JSON Schema of a flow file, for editors.
///
/// ```
/// assert_eq!(flow_files::schema()["required"][0], "tasks");
/// ```
pub fn schema() -> Value {
    let mut schema = spec::FileSpec::build_schema();
    for list in ["tasks", "finally"] {
        schema["properties"][list]["items"] = json!({ "$ref": "#/definitions/task" });
    }
    schema["definitions"] = json!({ "task": spec::TaskSpec::build_schema() });
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A flow file".into();
    schema
}
