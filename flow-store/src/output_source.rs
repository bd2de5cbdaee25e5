//! Access to the outputs of one run, stored or in memory.

use std::collections::HashMap;

use flow_core::model::ExactJson;
use flow_core::model::journal::{Output, View};
use flow_core::view::parse_output_view;

use crate::error::{Result, StoreError};

/// An output in the form in which it is shown.
pub enum OutputView {
    /// JSON text, in which secrets are masked.
    Json(String),
    /// The output is stored, but is too large for a view or has no JSON form.
    Opaque,
}

/// The outputs of one run, each under the index of the transition that completed its unit.
pub trait OutputSource {
    /// Returns the size in bytes of the JSON of each output, or of the text of one without a view.
    /// Loads no large output.
    ///
    /// # Errors
    /// If the outputs cannot be read.
    fn list_sizes(&self) -> Result<HashMap<usize, u64>, StoreError>;

    /// Returns `None` if the transition has no output.
    ///
    /// # Errors
    /// If the output cannot be read.
    fn read_view(&self, index: usize) -> Result<Option<OutputView>, StoreError>;

    /// Returns the [`Output::text`] of a transition that has an output.
    ///
    /// # Errors
    /// If the output cannot be read.
    fn read_text(&self, index: usize) -> Result<String, StoreError>;

    /// As `read_view`, but parsed. Returns `null` if the transition has no output.
    ///
    /// # Errors
    /// If the output cannot be read.
    fn read_json(&self, index: usize) -> Result<ExactJson, StoreError> {
        Ok(match self.read_view(index)? {
            Some(OutputView::Json(json)) => parse_output_view(Some(&json)),
            Some(OutputView::Opaque) => parse_output_view(None),
            None => ExactJson::Null,
        })
    }
}

impl OutputView {
    /// `text` may begin with [`Output::JSON`].
    pub(crate) fn from_text(mut text: String) -> Self {
        text.drain(..text.len() - Output::strip_json_prefix(&text).len());
        Self::Json(text)
    }
}

impl From<Output> for OutputView {
    fn from(Output { text, view }: Output) -> Self {
        match view {
            View::Text => Self::from_text(text),
            View::Separate(json) => Self::from_text(json),
            View::None => Self::Opaque,
        }
    }
}

/// Outputs that are in memory.
impl OutputSource for HashMap<usize, Output> {
    fn list_sizes(&self) -> Result<HashMap<usize, u64>, StoreError> {
        let get_size = |output: &Output| match &output.view {
            View::Separate(json) => json.len() as u64,
            View::Text | View::None => Output::strip_json_prefix(&output.text).len() as u64,
        };
        Ok(self.iter().map(|(&index, output)| (index, get_size(output))).collect())
    }

    fn read_text(&self, index: usize) -> Result<String, StoreError> {
        Ok(self[&index].text.clone())
    }

    fn read_view(&self, index: usize) -> Result<Option<OutputView>, StoreError> {
        Ok(self.get(&index).cloned().map(OutputView::from))
    }
}
