//! The lossless text of a typed value: JSON if that decodes exactly, and otherwise RON.
//!
//! JSON is several times as fast, but does not distinguish `Some(None)` from `None`, and has no NaN and
//! only string keys. Formats that are not self-describing fail on `flatten`, tagged enums and
//! `serde_json::Value`.

pub(super) use formats::{decode_text, encode_text};

#[cfg(feature = "journal")]
mod formats {
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    use crate::codec::digest::compute_digest;
    use crate::codec::equality::MISMATCH_ADVICE;
    use crate::model::TaskError;
    use crate::model::journal::Output;

    /// RON counts up to two steps for each level, so this limit admits whatever `serde_json` can parse.
    const RON_RECURSION_LIMIT: usize = 260;

    /// The decoded copy must serialize as `value` does, and satisfy `is_same`.
    pub fn encode_text<T: Serialize + DeserializeOwned>(
        value: &T,
        is_same: &dyn Fn(&T) -> bool,
    ) -> Result<String, TaskError> {
        let text = encode_json(value, is_same).map_or_else(|| encode_ron(value, is_same), Ok);
        text.map_err(|error| match error {
            ron::Error::ExceededRecursionLimit => {
                "it is nested too deeply: the limit is about 128 levels".into()
            }
            error => TaskError::new(error),
        })
    }

    pub fn decode_text<T: DeserializeOwned>(text: &str) -> Result<T, TaskError> {
        match text.strip_prefix(Output::JSON) {
            Some(json) => Ok(serde_json::from_str(json)?),
            None => get_ron_options().from_str(text).map_err(TaskError::new),
        }
    }

    fn get_ron_options() -> ron::Options {
        ron::Options::default().with_recursion_limit(RON_RECURSION_LIMIT)
    }

    fn encode_ron<T: Serialize + DeserializeOwned>(
        value: &T,
        is_same: &dyn Fn(&T) -> bool,
    ) -> ron::Result<String> {
        let text = get_ron_options().to_string(value)?;
        let copy: T = get_ron_options().from_str(&text).map_err(|error| match error.code {
            ron::Error::ExceededRecursionLimit => error.code,
            other => ron::Error::Message(format!("it cannot be read back: {other}")),
        })?;
        // A `HashSet` decodes in another order.
        if compute_digest(&copy, false) != compute_digest(value, false) || !is_same(&copy) {
            return Err(ron::Error::Message(format!("it reads back as another value: {MISMATCH_ADVICE}")));
        }
        Ok(text)
    }

    /// JSON writes `None`, `Some(None)` and NaN identically, so this compares digests and not texts.
    fn encode_json<T: Serialize + DeserializeOwned>(
        value: &T,
        is_same: &dyn Fn(&T) -> bool,
    ) -> Option<String> {
        // The digest comes first, since it rejects a depth that would overflow the stack.
        let digest = compute_digest(value, true)?;
        let mut bytes = Vec::from(Output::JSON);
        serde_json::to_writer(&mut bytes, value).ok()?;
        let text = String::from_utf8(bytes).ok()?;
        let copy = decode_text::<T>(&text).ok()?;
        (compute_digest(&copy, true)? == digest && is_same(&copy)).then_some(text)
    }
}

/// A program without a journal compiles neither RON nor an encoder for each output type.
#[cfg(not(feature = "journal"))]
mod formats {
    use crate::model::TaskError;

    const MISSING_FEATURE: &str = "a journal needs the `journal` feature of flow-runtime";

    pub fn encode_text<T>(_: &T, _: &dyn Fn(&T) -> bool) -> Result<String, TaskError> {
        Err(MISSING_FEATURE.into())
    }

    pub fn decode_text<T>(_: &str) -> Result<T, TaskError> {
        Err(MISSING_FEATURE.into())
    }
}
