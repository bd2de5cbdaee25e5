//! Streams a response body to a file, which is replaced only by a complete body.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_runtime::TaskError;
use reqwest::Response;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::response::{create_decoder, list_content_codings};
use super::transport::convert_error;
use crate::digest::format_digest;
use crate::expr::{Inputs, Text};

/// The `save_to` of an HTTP task.
#[derive(Clone, Debug)]
pub(crate) struct Download {
    /// The base of a relative `path`.
    pub directory: Arc<Path>,
    pub path: Text,
}

impl Download {
    /// The absolute path of the file.
    pub fn resolve_path(&self, inputs: &Inputs<'_>) -> Result<PathBuf, TaskError> {
        let name = self.path.render(inputs)?;
        let path = std::path::absolute(self.directory.join(&name))?;
        if name.is_empty() || name.ends_with('/') || path.is_dir() {
            return Err(TaskError::fatal(format!("`save_to` must name a file, and `{name}` does not")));
        }
        Ok(path)
    }
}

/// `key` identifies the task across a resume, which then removes the partial file of a killed runner.
pub(super) async fn save_body(response: &mut Response, path: &Path, key: &str) -> Result<(), TaskError> {
    let add_path = |error: io::Error| TaskError::new(format!("cannot write {}: {error}", path.display()));
    // As a shell's `>` does, this writes through a symbolic link.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let directory = target.parent().unwrap_or(&target).to_owned();
    let codings = list_content_codings(response.headers());
    let mut partial = create_partial_file(&directory, &target, key).map_err(add_path)?;
    let mut encoded =
        (!codings.is_empty()).then(|| tempfile::tempfile_in(&directory)).transpose().map_err(add_path)?;
    while let Some(chunk) = response.chunk().await.map_err(convert_error)? {
        encoded.as_mut().unwrap_or(partial.as_file_mut()).write_all(&chunk).map_err(add_path)?;
    }
    let mut file = partial.as_file().try_clone().map_err(add_path)?;
    let finish_file = move || {
        encoded.map_or(Ok(()), |encoded| decode_file(encoded, &codings, &mut file))?;
        Ok::<_, TaskError>(file.sync_all())
    };
    tokio::task::spawn_blocking(finish_file).await.map_err(TaskError::new)??.map_err(add_path)?;
    // Not on the blocking pool, where the rename could follow a cancel.
    partial.persist(&target).map_err(|error| add_path(error.error))?;
    // The journal records the completion next, so the new name must survive a power loss.
    tokio::task::spawn_blocking(|| File::open(directory)?.sync_all())
        .await
        .map_err(TaskError::new)?
        .map_err(add_path)
}

/// The file has the permissions of `target` if that exists, and otherwise those that the umask allows.
fn create_partial_file(directory: &Path, target: &Path, key: &str) -> io::Result<NamedTempFile> {
    fs::create_dir_all(directory)?;
    let digest =
        format_digest(Sha256::new_with_prefix(key).chain_update(target.as_os_str().as_encoded_bytes()));
    let prefix = format!(".flow-{digest}.partial");
    _ = fs::remove_file(directory.join(&prefix));
    let mut builder = tempfile::Builder::new();
    let file = builder
        .prefix(&prefix)
        .rand_bytes(0)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(directory)?;
    if let Ok(metadata) = target.metadata() {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    Ok(file)
}

fn decode_file(mut encoded: File, codings: &[String], decoded: &mut File) -> Result<(), TaskError> {
    // A response to HEAD names the codings of a body that it does not contain.
    if encoded.stream_position()? == 0 {
        return Ok(());
    }
    encoded.rewind()?;
    let source: Box<dyn io::Read> = Box::new(encoded);
    let mut reader = codings.iter().try_rfold(source, |source, coding| create_decoder(source, coding))?;
    let result = io::copy(&mut reader, decoded);
    result
        .map(drop)
        .map_err(|error| format!("cannot decode the {} response: {error}", codings.join(", ")).into())
}
