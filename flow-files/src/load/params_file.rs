//! Reads a JSON or YAML file of params.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use flow_core::model::ExactJson;

use super::loader::MAX_BYTES;
use super::parse::parse_document;
use super::read::{ReadNode, Table};
use super::report::{LineCursor, Report};
use super::tree::Kind;
use crate::error::{LoadError, Problem};

/// One top-level entry of a params file.
#[derive(Clone, Debug)]
pub struct FileParam {
    /// The key.
    pub name: String,
    /// Each number keeps its digits.
    pub value: ExactJson,
    /// `file:line:column` of the key.
    pub location: String,
}

pub(super) fn read_params(path: &Path) -> Result<Result<Vec<FileParam>, LoadError>, String> {
    let mut bytes = Vec::new();
    let result = File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    if result.map_err(|error| format!("cannot read {}: {error}", path.display()))? > MAX_BYTES {
        return Err(format!("the file is over the limit of {} MiB", MAX_BYTES >> 20));
    }
    let (text, _, has_encoding_errors) = encoding_rs::UTF_8.decode(&bytes);
    let mut report = Report::new(&text);
    let tree = parse_document(path, has_encoding_errors, &mut report);
    // A YAML file that has only comments sets no param.
    let table = tree.as_ref().filter(|tree| tree.kind != Kind::Null);
    let table = table.and_then(|tree| Table::<ExactJson>::read_node(tree, &mut report));
    let problems: Vec<Problem> = report.into_problems(path);
    if !problems.is_empty() {
        return Ok(Err(LoadError(problems)));
    }
    let mut entries = table.map_or_default(|table| table.0);
    entries.sort_by_key(|(name, _)| name.offset);
    let mut cursor = LineCursor::new(&text);
    let params = entries.into_iter().map(|(name, value)| {
        let (line, column) = cursor.locate_offset(name.offset);
        FileParam {
            name: name.value.to_owned(),
            value,
            location: format!("{}:{line}:{column}", path.display()),
        }
    });
    Ok(Ok(params.collect()))
}
