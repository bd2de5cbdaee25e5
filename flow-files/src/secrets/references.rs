//! Replaces the secrets in an encoded output with references, and resolves those again.
//!
//! A key is derived from each secret with salted PBKDF2, so that guessing a secret from a store is
//! slow. A reference is the HMAC of the replaced form under that key, and a verifier is the salt with
//! the HMAC of the empty string. Stores hold both, so the algorithms and constants may not change.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZero;
use std::sync::{LazyLock, Mutex};

use aws_lc_rs::{hmac, pbkdf2, rand};
use flow_core::model::TaskError;
use flow_core::model::journal::Verifiers;
use serde_json::json;

use super::forms::list_stored_forms;
use super::mask::Mask;
use crate::error::quote_name;

const PBKDF2_ITERATIONS: NonZero<u32> = NonZero::new(100_000).unwrap();

/// One per process, so that each key is derived once.
static SALT: LazyLock<String> = LazyLock::new(|| {
    let mut bytes = [0; 16];
    rand::fill(&mut bytes).expect("the system provides random bytes");
    format!("{:032x}", u128::from_be_bytes(bytes))
});

/// The references, each as the literal text before it, its tag, and the count of leading bytes that
/// it shares with the previous reference. Then the remaining literal text.
type Body = (Vec<(String, String, usize)>, String);

fn derive_key(value: &str, salt: &str) -> hmac::Key {
    static KEYS: Mutex<BTreeMap<(String, String), hmac::Key>> = Mutex::new(BTreeMap::new());
    // Surrounding whitespace is in no form, so it is no change to the secret.
    let value = value.trim();
    let derive = || {
        let mut key = [0; 32];
        let algorithm = pbkdf2::PBKDF2_HMAC_SHA256;
        pbkdf2::derive(algorithm, PBKDF2_ITERATIONS, salt.as_bytes(), value.as_bytes(), &mut key);
        hmac::Key::new(hmac::HMAC_SHA256, &key)
    };
    let mut keys = KEYS.lock().expect("no holder panics");
    keys.entry((value.to_owned(), salt.to_owned())).or_insert_with(derive).clone()
}

fn compute_tag(key: &hmac::Key, form: &str) -> String {
    let tag = hmac::sign(key, form.as_bytes());
    format!("{:016x}", u64::from_be_bytes(*tag.as_ref().first_chunk().expect("a tag has 32 bytes")))
}

/// Returns the key of `value` if `verifier` was made from that value.
pub(super) fn verify_value(value: &str, verifier: &str) -> Option<hmac::Key> {
    let (salt, tag) = verifier.split_once('-')?;
    Some(derive_key(value, salt)).filter(|key| compute_tag(key, "") == tag)
}

/// `secrets` has names and values. Returns `None` if `text` contains none of the values.
pub(super) fn insert_references(secrets: &[(&str, String)], text: &str) -> Option<(Verifiers, String)> {
    let mut owners = HashMap::new();
    for secret in secrets {
        owners.extend(list_stored_forms(&secret.1).into_iter().map(|form| (form, secret)));
    }
    let mut verifiers = Verifiers::new();
    let mut references = Vec::new();
    let mut offset = 0;
    for range in Mask::new(owners.keys().cloned().collect()).find_matches(text.as_bytes()) {
        if range.end <= offset {
            continue;
        }
        let form = &text[range.clone()];
        let (name, value) = owners[form];
        let key = derive_key(value, &SALT);
        verifiers.entry((*name).to_owned()).or_insert_with(|| format!("{}-{}", *SALT, compute_tag(&key, "")));
        let literal = &text[offset..range.start.max(offset)];
        references.push((literal, compute_tag(&key, form), offset.saturating_sub(range.start)));
        offset = range.end;
    }
    (!references.is_empty()).then(|| (verifiers, json!([references, &text[offset..]]).to_string()))
}

/// The inverse of [`insert_references`].
pub(super) fn resolve_references(
    secrets: &[(&str, String)],
    verifiers: &Verifiers,
    body: &str,
) -> Result<String, TaskError> {
    let mut forms = HashMap::new();
    for (name, verifier) in verifiers {
        let fail = |reason| {
            TaskError::fatal(format!("the output contains the secret {}, which {reason}", quote_name(name)))
        };
        let (_, value) = secrets.iter().find(|secret| secret.0 == name).ok_or_else(|| fail("is not set"))?;
        let key = verify_value(value, verifier).ok_or_else(|| fail("has another value in this process"))?;
        forms.extend(list_stored_forms(value).into_iter().map(|form| (compute_tag(&key, &form), form)));
    }
    let (references, suffix): Body = serde_json::from_str(body)?;
    let mut text = String::new();
    for (literal, tag, overlap) in references {
        let form = forms.get(&tag).and_then(|form| form.get(overlap..));
        text.extend([&literal, form.ok_or("the output contains an unknown reference to a secret")?]);
    }
    Ok(text + &suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_text_round_trips_and_its_body_contains_no_secret() {
        let secrets = [("A", "xyxy".to_owned()), ("B", "yéz".to_owned()), ("C", "z\"x".to_owned())];
        let mut random = fastrand::Rng::with_seed(1);
        let mut redacted_count = 0;
        for _ in 0..300 {
            let text: String =
                (0..40).filter_map(|_| random.choice(['x', 'y', 'é', 'z', '"', '\\'])).collect();
            let contains_secret = |text: &str| secrets.iter().any(|(_, value)| text.contains(value));
            let Some((verifiers, body)) = insert_references(&secrets, &text) else {
                assert!(!contains_secret(&text), "{text}");
                continue;
            };
            redacted_count += 1;
            assert!(!contains_secret(&body), "{body}");
            assert_eq!(resolve_references(&secrets, &verifiers, &body).unwrap(), text);
        }
        assert!(redacted_count > 50);
    }

    /// The expected tags come from Python's `hashlib` and `hmac`.
    #[test]
    fn the_stored_format_is_stable() {
        let verifiers = Verifiers::from([("A".to_owned(), "salt-93d7191a791dcab7".to_owned())]);
        let body = r#"[[["/data/","51d01a164179b5c4",0]],"/a.csv"]"#;
        let text = resolve_references(&[("A", "etl".to_owned())], &verifiers, body);
        assert_eq!(text.unwrap(), "/data/etl/a.csv");
    }
}
