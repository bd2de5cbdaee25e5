//! The object store, which holds outputs and messages that are too large for Temporal.
//!
//! An object's key ends with the hash of its content. So objects are immutable, and an attempt whose
//! worker was lost cannot overwrite the output of its replacement.

use std::sync::Arc;

use flow_core::model::journal::{Output, View};
use flow_runtime::BoxError;
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use temporalio_common::data_converters::{PayloadCodec, PayloadConversionError, SerializationContextData};
use temporalio_common::protos::temporal::api::common::v1::Payload;

const MAX_INLINE_OUTPUT_BYTES: usize = 8 << 10;
/// Applies to any message, such as a job with many inputs, or the state of a large run.
pub const MAX_INLINE_PAYLOAD_BYTES: usize = 32 << 10;
/// For one job or one client call.
pub const MAX_CONCURRENT_FETCHES: usize = 8;
/// The metadata key of a payload whose data is the key of an object.
const REFERENCE_MARKER: &str = "flow-by-reference";

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredOutput {
    /// The lossless encoding.
    pub text: Blob,
    /// The JSON view, which equals `text` for `View::Text`.
    pub json: Option<Blob>,
    /// If `text` is an object, the task queue of the worker that produced and cached it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Blob {
    Inline(String),
    Object { key: String, bytes: u64 },
}

#[derive(Clone)]
pub struct Objects {
    store: Arc<dyn ObjectStore>,
    location: Arc<str>,
}

impl Objects {
    pub fn open(location: &str) -> Result<Self, BoxError> {
        let store: Arc<dyn ObjectStore> = if location.starts_with("s3://") {
            let prefix = Path::from_url_path(url::Url::parse(location)?.path())?;
            Arc::new(PrefixStore::new(AmazonS3Builder::from_env().with_url(location).build()?, prefix))
        } else if location.contains("://") {
            return Err("the location must be a directory, or s3://BUCKET/PREFIX".into());
        } else {
            std::fs::create_dir_all(location)?;
            Arc::new(LocalFileSystem::new_with_prefix(location)?.with_fsync(true))
        };
        Ok(Self { store, location: location.into() })
    }

    /// Writes the large parts of `output` under `prefix`. The result has no `holder`.
    pub async fn store_output(&self, prefix: &str, output: Output) -> Result<StoredOutput, BoxError> {
        let store_text = async |text: String| -> Result<Blob, BoxError> {
            Ok(match text.len() {
                ..=MAX_INLINE_OUTPUT_BYTES => Blob::Inline(text),
                bytes => {
                    Blob::Object { key: self.put_object(prefix, text.into()).await?, bytes: bytes as u64 }
                }
            })
        };
        let text = store_text(output.text).await?;
        let json = match output.view {
            View::Text => Some(text.clone()),
            View::Separate(json) => Some(store_text(json).await?),
            View::None => None,
        };
        Ok(StoredOutput { text, json, holder: None })
    }

    pub async fn fetch_text(&self, blob: &Blob) -> Result<String, BoxError> {
        match blob {
            Blob::Inline(text) => Ok(text.clone()),
            Blob::Object { key, .. } => Ok(String::from_utf8(self.get_object(key).await?)?),
        }
    }

    /// The inverse of `store_output`. Keys and order are preserved.
    pub async fn fetch_outputs<K: Send>(
        &self,
        outputs: Vec<(K, StoredOutput)>,
    ) -> Result<Vec<(K, Output)>, BoxError> {
        let fetch_output = |(key, StoredOutput { text, json, .. })| async move {
            let view = match json {
                Some(json) if json == text => View::Text,
                Some(json) => View::Separate(self.fetch_text(&json).await?),
                None => View::None,
            };
            Ok((key, Output { text: self.fetch_text(&text).await?, view }))
        };
        stream::iter(outputs).map(fetch_output).buffered(MAX_CONCURRENT_FETCHES).try_collect().await
    }

    /// Returns the object's key.
    async fn put_object(&self, prefix: &str, bytes: Vec<u8>) -> Result<String, BoxError> {
        let (digest, bytes) = compute_digest(bytes).await?;
        let key = format!("{prefix}/{digest}");
        let result = self.store.put(&Path::parse(&key)?, bytes.into()).await;
        result.map_err(|error| format!("the object store `{}` cannot be written: {error}", self.location))?;
        Ok(key)
    }

    async fn get_object(&self, key: &str) -> Result<Vec<u8>, BoxError> {
        let location = &self.location;
        let result = self.store.get(&Path::parse(key)?).and_then(|object| object.bytes()).await;
        let bytes = result.map_err(|error| match error {
            object_store::Error::NotFound { .. } => {
                format!("`{key}` is not in the object store `{location}`: every process must be given the same one")
            }
            other => format!("the object store `{location}` cannot be read: {other}"),
        })?;
        let (digest, bytes) = compute_digest(bytes.into()).await?;
        key.ends_with(&digest)
            .then_some(bytes)
            .ok_or_else(|| format!("`{key}` in `{location}` is damaged").into())
    }

    async fn encode_payload(self, mut payload: Payload) -> Result<Payload, BoxError> {
        if payload.data.len() > MAX_INLINE_PAYLOAD_BYTES {
            payload.data = self.put_object("messages", payload.data).await?.into_bytes();
            payload.metadata.insert(REFERENCE_MARKER.to_owned(), Vec::new());
        }
        Ok(payload)
    }

    async fn decode_payload(self, mut payload: Payload) -> Result<Payload, BoxError> {
        if payload.metadata.remove(REFERENCE_MARKER).is_some() {
            payload.data = self.get_object(str::from_utf8(&payload.data)?).await?;
        }
        Ok(payload)
    }
}

/// Hashes `bytes` on the blocking pool, and returns them after the digest.
async fn compute_digest(bytes: Vec<u8>) -> Result<(String, Vec<u8>), BoxError> {
    let hash = move || (Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect(), bytes);
    Ok(tokio::task::spawn_blocking(hash).await?)
}

type PayloadsFuture = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

impl PayloadCodec for Objects {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> PayloadsFuture {
        let encoded = payloads.into_iter().map(|payload| self.clone().encode_payload(payload));
        try_join_all(encoded).map_err(PayloadConversionError::EncodingError).boxed()
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> PayloadsFuture {
        let decoded = payloads.into_iter().map(|payload| self.clone().decode_payload(payload));
        try_join_all(decoded).map_err(PayloadConversionError::EncodingError).boxed()
    }
}
