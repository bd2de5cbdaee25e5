//! Redacts secrets from stored outputs, JSON views and errors. Values in
//! memory are never altered. This module tracks the names; a [`Redactor`] handles the values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use flow_core::codec::{Codec, Value};
use flow_core::model::journal::{Output, Verifiers, View};
use flow_core::model::{TaskError, TaskErrorExt};

use super::plain_redactor::mask_plain_text;

/// Begins an [`Output::text`] with references. [`Verifiers`] follow as one line of JSON, then the
/// redactor's body. No text from a codec begins with this prefix.
const PREFIX: &str = "secrets:";

/// Finds the values of named secrets in text. `flow-files` registers the one implementation through
/// `inventory`, because a stored reference can be read before any task has named its secret.
pub trait Redactor: Sync {
    /// Replaces each secret with `***`.
    fn mask_text(&self, names: &BTreeSet<String>, text: &str) -> String;

    /// As `mask_text`, and the result is valid JSON.
    fn mask_json(&self, names: &BTreeSet<String>, json: &str) -> String;

    /// Replaces each secret with a reference. Returns `None` if `text` contains no secret.
    fn insert_references(&self, names: &BTreeSet<String>, text: &str) -> Option<(Verifiers, String)>;

    /// The inverse of `insert_references`. Fails if a secret has changed or is unset.
    fn resolve_references(&self, verifiers: &Verifiers, body: &str) -> Result<String, TaskError>;

    /// Whether each secret has the value that its verifier was made from.
    fn verify_secrets(&self, verifiers: &Verifiers) -> bool;
}

inventory::collect!(&'static dyn Redactor);

fn get_redactor() -> Option<&'static dyn Redactor> {
    inventory::iter::<&dyn Redactor>.into_iter().next().copied()
}

/// A secret of `Run::secret`. It is kept with the `State` values, which reach runners and cluster workers too.
pub struct SecretName(pub String);

/// The secrets of one run.
pub struct Secrets {
    /// The names that the flow declares, and those added by a task or a stored output.
    names: Mutex<BTreeSet<String>>,
}

impl Secrets {
    pub fn new(names: BTreeSet<String>) -> Self {
        Self { names: Mutex::new(names) }
    }

    /// Adds `names`, and returns all secret names of the run.
    pub fn add_names(&self, names: impl IntoIterator<Item = String>) -> BTreeSet<String> {
        let mut all_names = self.names.lock().expect("no holder panics");
        all_names.extend(names);
        all_names.clone()
    }

    /// `None` in a run without secrets.
    fn get_redactor_and_names(&self) -> Option<(&'static dyn Redactor, BTreeSet<String>)> {
        get_redactor().zip(Some(self.add_names([])).filter(|names| !names.is_empty()))
    }

    #[cold]
    pub fn mask_error(&self, error: &mut TaskError) {
        error.map_messages(|message| self.mask_text(message));
    }

    pub fn mask_text(&self, text: &str) -> String {
        let names = self.add_names([]);
        match get_redactor() {
            _ if names.is_empty() => text.to_owned(),
            Some(redactor) => redactor.mask_text(&names, text),
            None => mask_plain_text(&names, text),
        }
    }

    /// Whether `text` contains a secret that only a [`Redactor`] could replace, and the program has none.
    fn needs_redactor(&self, text: &str) -> bool {
        let names = get_redactor().is_none().then(|| self.add_names([]));
        names.is_some_and(|names| !names.is_empty() && mask_plain_text(&names, text) != text)
    }

    /// Fails if `redact_output` would leave a secret in `output`.
    pub(super) fn check_storable(&self, output: Output) -> Result<Output, TaskError> {
        match self.needs_redactor(&output.text) {
            true => Err("it contains a secret, which needs `flow-files` in the program".into()),
            false => Ok(output),
        }
    }

    pub fn mask_json(&self, json: String) -> String {
        match self.get_redactor_and_names() {
            Some((redactor, names)) => redactor.mask_json(&names, &json),
            None if self.needs_redactor(&json) => r#""***""#.to_owned(),
            None => json,
        }
    }

    /// Replaces each secret with a reference in the text, and with `***` in the view.
    pub fn redact_output(&self, output: Output) -> Output {
        let Some((redactor, names)) = self.get_redactor_and_names() else { return output };
        let redacted = redactor.insert_references(&names, &output.text);
        let view = match output.view {
            View::Text if redacted.is_some() => {
                View::Separate(redactor.mask_json(&names, Output::strip_json_prefix(&output.text)))
            }
            View::Separate(json) => View::Separate(redactor.mask_json(&names, &json)),
            view => view,
        };
        let text = redacted.map_or(output.text, |(verifiers, body)| {
            format!("{PREFIX}{}\n{body}", serde_json::json!(verifiers))
        });
        Output { text, view }
    }
}

/// The verifiers and the body of an [`Output::text`] that contains references.
fn split_text(text: &str) -> Option<(Verifiers, &str)> {
    let (header, body) = text.strip_prefix(PREFIX)?.split_once('\n')?;
    Some((serde_json::from_str(header).ok()?, body))
}

/// The secrets that an [`Output::text`] refers to.
pub fn parse_verifiers(text: &str) -> Verifiers {
    split_text(text).map_or_else(BTreeMap::new, |(verifiers, _)| verifiers)
}

/// Whether the references that were stored with `verifiers` can be resolved.
pub fn verify_secrets(verifiers: &Verifiers) -> bool {
    verifiers.is_empty() || get_redactor().is_some_and(|redactor| redactor.verify_secrets(verifiers))
}

/// Decodes an [`Output::text`], with the value of each secret that it refers to.
pub fn load_output(codec: Codec, text: &str) -> Result<Value, TaskError> {
    let Some((verifiers, body)) = split_text(text) else { return codec.decode_output(text) };
    let redactor = get_redactor().ok_or("it refers to a secret, which needs `flow-files` in the program")?;
    codec.decode_output(&redactor.resolve_references(&verifiers, body)?).map_err(|mut error| {
        // Serde quotes a value of the wrong type.
        Secrets::new(verifiers.into_keys().collect()).mask_error(&mut error);
        error
    })
}
