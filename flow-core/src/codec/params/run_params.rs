//! The params of one run: as they were given or stored, and as each type that a task takes.

use std::any::Any;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::ser::Error as _;
use serde_json::{Error, Result, Value, json};

use super::exact::is_rounded_view;
use super::serializer::ParamsSerializer;
use super::types::{ParamsType, SharedValue, find_misspelled_key};
use super::value::ParamsValue;
use crate::codec::digest::compute_digest;
use crate::codec::equality::{Equality, MISMATCH_ADVICE, is_same_value};
use crate::model::ExactJson;
use crate::model::journal::StoredParams;

/// Returns the last of `values` that is a `T`.
pub fn find_by_type<T: Any + Send + Sync>(values: &[SharedValue]) -> Option<Arc<T>> {
    values.iter().rfind(|value| value.is::<T>())?.clone().downcast().ok()
}

/// Params of the caller's own type.
trait GivenParams: Any + Send + Sync {
    fn to_params_value(&self) -> Result<ParamsValue>;
    fn to_json(&self) -> Result<Value>;
    fn equals_copy(&self, copy: &SharedValue, equality: Equality) -> Result<bool>;
}

impl<T: Serialize + Send + Sync + 'static> GivenParams for T {
    fn to_params_value(&self) -> Result<ParamsValue> {
        match (self as &dyn Any).downcast_ref::<ExactJson>() {
            Some(json) => Ok(ParamsValue::Exact(json.clone())),
            None => self.serialize(ParamsSerializer),
        }
    }

    fn to_json(&self) -> Result<Value> {
        serde_json::to_value(self)
    }

    fn equals_copy(&self, copy: &SharedValue, equality: Equality) -> Result<bool> {
        let copy: &T = copy.downcast_ref().expect("`copy` was decoded as the given type");
        // The text covers the order of sequences, and the digest covers the serde types.
        Ok(self.to_params_value()?.to_canonical_text() == copy.to_params_value()?.to_canonical_text()
            && compute_digest(self, false) == compute_digest(copy, false)
            && is_same_value(self, copy, equality))
    }
}

#[derive(Default)]
enum Source {
    #[default]
    Absent,
    Given(Arc<dyn GivenParams>),
    Stored(StoredParams),
    /// The params of a call.
    Value(ParamsValue),
}

#[derive(Default)]
pub struct RunParams {
    source: Source,
    /// The given value, then each conversion that `prepare` made.
    typed_values: Vec<SharedValue>,
}

impl RunParams {
    pub fn from_given<T: Serialize + Send + Sync + 'static>(params: T) -> Self {
        let params = Arc::new(params);
        Self { source: Source::Given(params.clone()), typed_values: vec![params] }
    }

    pub fn from_stored(stored: StoredParams) -> Self {
        Self { source: Source::Stored(stored), typed_values: Vec::new() }
    }

    pub fn from_value(value: ParamsValue) -> Self {
        Self { source: Source::Value(value), typed_values: Vec::new() }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self.source, Source::Absent)
    }

    pub fn to_value(&self) -> Result<Option<ParamsValue>> {
        match &self.source {
            Source::Absent => Ok(None),
            Source::Given(given) => (**given).to_params_value().map(Some),
            Source::Stored(stored) => ParamsValue::from_stored(stored).map(Some),
            Source::Value(value) => Ok(Some(value.clone())),
        }
    }

    /// Returns the params as a `T`. Absent params convert as an empty map.
    pub fn convert<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Result<Arc<T>> {
        if let Some(params) = find_by_type(&self.typed_values) {
            return Ok(params);
        }
        self.to_value()?.unwrap_or_else(|| ParamsValue::Json(json!({}))).decode().map(Arc::new)
    }

    /// Converts the params to `T` once, for every later `convert`.
    pub fn prepare<T: DeserializeOwned + Send + Sync + 'static>(&mut self) -> Result<()> {
        if find_by_type::<T>(&self.typed_values).is_none() {
            self.typed_values.push(self.convert::<T>()?);
        }
        Ok(())
    }

    /// Returns a given key that none of `types` reads, with the absent field that it resembles.
    /// Stored params are exempt, since a field may have been renamed after they were accepted.
    pub fn find_misspelled_key(&self, types: &[ParamsType]) -> Option<(String, &'static str)> {
        let Source::Given(given) = &self.source else { return None };
        if types.is_empty() || types.iter().any(|params_type| params_type.type_id == (**given).type_id()) {
            return None;
        }
        find_misspelled_key(&(**given).to_params_value().ok()?, types)
    }

    /// Encodes the params for a journal or a cluster. Fails if one of `types` would decode another value.
    pub fn encode(&self, types: &[ParamsType]) -> Result<Option<StoredParams>> {
        if let Source::Stored(stored) = &self.source {
            return Ok(Some(stored.clone()));
        }
        let Some(value) = self.to_value()? else { return Ok(None) };
        let stored = value.to_stored()?;
        if self.compare_with_given(&value, types)? == Some(false) {
            return Err(Error::custom(format!("they read back as another value: {MISMATCH_ADVICE}")));
        }
        Ok(Some(stored))
    }

    /// Whether `view`, which was stored without a lossless encoding, may be the view of the given params.
    pub fn matches_view(&self, view: &Value, types: &[ParamsType]) -> bool {
        let Source::Given(given) = &self.source else { return false };
        (**given).to_json().is_ok_and(|json| is_rounded_view(view, &json))
            || matches!(self.compare_with_given(&ParamsValue::Json(view.clone()), types), Ok(Some(true)))
    }

    /// Whether `value` decodes to the given params. `None` if `types` lacks the given type: any other
    /// type is converted from `value` in the first run too.
    fn compare_with_given(&self, value: &ParamsValue, types: &[ParamsType]) -> Result<Option<bool>> {
        let Source::Given(given) = &self.source else { return Ok(None) };
        let candidates = types.iter().filter(|candidate| candidate.type_id == (**given).type_id());
        // A builder's input has no comparisons, and a `#[task]` that takes the same type may have some.
        let best = candidates
            .max_by_key(|ParamsType { equality, .. }| equality.partial_eq.or(equality.debug).is_some());
        best.map(|best| (**given).equals_copy(&(best.decode)(value)?, best.equality)).transpose()
    }
}
