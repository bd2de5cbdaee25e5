//! The directory and the expression scope of one flow file.

use std::path::Path;
use std::sync::Arc;

use flow_core::model::ExactJson;
use flow_core::resume::SourceFile;

use crate::expr::Scope;
use crate::tasks::ScriptRoots;

/// What the tasks of one file share.
pub(super) struct FileOrigin {
    pub roots: ScriptRoots,
    pub scope: Arc<Scope>,
}

impl SourceFile for FileOrigin {
    fn get_directory(&self) -> &Path {
        &self.roots.directory
    }

    fn resolve_params(&self, run_params: &ExactJson) -> ExactJson {
        match run_params {
            ExactJson::Object(_) | ExactJson::Null => {
                ExactJson::Object(self.scope.merge_params(run_params).into())
            }
            other => other.clone(),
        }
    }
}
