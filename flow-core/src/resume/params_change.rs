//! Compares the params of a resumed run with the stored ones.

use crate::codec::params::{ParamsType, ParamsValue, RunParams};
use crate::model::journal::StoredParams;

pub enum ParamsChange {
    Unchanged,
    /// Only this lossy view of the same params was stored, and the stored fingerprints cover the view.
    StoredAsView(ParamsValue),
    /// Holds the stored params.
    Changed(Option<ParamsValue>),
}

impl ParamsChange {
    pub fn detect(
        stored: Option<&StoredParams>,
        params: &RunParams,
        types: &[ParamsType],
    ) -> serde_json::Result<Self> {
        let to_text = |params: &Option<ParamsValue>| params.as_ref().map(ParamsValue::to_canonical_text);
        let stored_value = stored.map(ParamsValue::from_stored).transpose()?;
        if to_text(&stored_value) == to_text(&params.to_value()?) {
            return Ok(Self::Unchanged);
        }
        Ok(match stored {
            Some(StoredParams { view, exact: None }) if params.matches_view(view, types) => {
                Self::StoredAsView(ParamsValue::Json(view.clone()))
            }
            _ => Self::Changed(stored_value),
        })
    }
}
