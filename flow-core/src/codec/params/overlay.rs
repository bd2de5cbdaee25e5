//! Lays the params of a call over those of its caller.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Result, Value};

use super::serializer::ParamsSerializer;
use super::value::ParamsValue;
use crate::model::ExactJson;

impl ParamsValue {
    /// Converts `value` without loss.
    pub fn from_typed<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        value.serialize(ParamsSerializer)
    }

    /// `self` with each entry of `base` that it lacks. Unless both are maps, the result is `self`.
    pub fn overlay_on(self, base: Option<Self>) -> Self {
        match (base, self) {
            (Some(Self::Json(Value::Object(mut base))), Self::Json(Value::Object(top))) => {
                base.extend(top);
                Self::Json(Value::Object(base))
            }
            (Some(base), top) if base.is_map() && top.is_map() => Self::merge_maps(base, top),
            (_, top) => top,
        }
    }

    /// The top-level keys, or `None` unless `self` is a map.
    pub fn list_keys(&self) -> Option<Vec<String>> {
        self.is_map().then(|| self.clone().into_entries().iter().map(|(key, _)| key.to_key()).collect())
    }

    fn is_map(&self) -> bool {
        matches!(self, Self::Json(Value::Object(_)) | Self::Exact(ExactJson::Object(_)) | Self::Map(_))
    }

    fn merge_maps(base: Self, top: Self) -> Self {
        // Flow files rely on `Exact`, which says that no number of the run's params lost its spelling.
        if let (Self::Exact(_), Self::Exact(_) | Self::Json(_)) = (&base, &top) {
            let maps = [base.to_exact_json(), top.to_exact_json()];
            let fields = maps.iter().filter_map(ExactJson::as_object).flatten();
            return Self::Exact(fields.map(|(name, value)| (name.clone(), value.clone())).collect());
        }
        let top = top.into_entries();
        let keys: BTreeSet<String> = top.iter().map(|(key, _)| key.to_key()).collect();
        let inherited = base.into_entries().into_iter().filter(|(key, _)| !keys.contains(&key.to_key()));
        Self::Map(inherited.chain(top).collect())
    }

    fn into_entries(self) -> Vec<(Self, Self)> {
        match self {
            Self::Json(Value::Object(fields)) => {
                fields.into_iter().map(|(name, value)| (Self::Json(name.into()), Self::Json(value))).collect()
            }
            Self::Exact(json @ ExactJson::Object(_)) => Self::expand_exact(&json).into_entries(),
            Self::Map(entries) => entries,
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_overlay_replaces_only_its_own_keys_in_every_representation() {
        let list_forms = |json: Value| {
            let plain = ParamsValue::Json(json.clone());
            [ParamsValue::Exact((&json).into()), ParamsValue::Map(plain.clone().into_entries()), plain]
        };
        for base in list_forms(json!({ "day": 1, "region": { "name": "us", "zone": 2 } })) {
            for top in list_forms(json!({ "region": { "name": "eu" } })) {
                let merged = top.overlay_on(Some(base.clone())).to_json(false);
                assert_eq!(merged, json!({ "day": 1, "region": { "name": "eu" } }));
            }
            assert_eq!(ParamsValue::Json(json!(7)).overlay_on(Some(base)).to_json(false), json!(7));
        }
    }
}
