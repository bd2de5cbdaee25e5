//! Replaces the forms of secrets with `***` in text, in JSON and in streams.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

const MASK: &str = "***";

/// A matcher for the forms of some secrets.
pub(crate) struct Mask {
    forms: BTreeSet<String>,
    /// `None` if `forms` is empty.
    finder: Option<AhoCorasick>,
}

impl Mask {
    pub(super) fn new(forms: BTreeSet<String>) -> Self {
        // The default kind takes longer to build than a short command takes to run.
        let build = || AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(&forms);
        let finder = (!forms.is_empty()).then(|| build().expect("an environment is within the size limit"));
        Self { forms, finder }
    }

    pub fn create_stream(&self) -> StreamMask<'_> {
        StreamMask { mask: self, pending: Vec::new(), masked_length: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.forms.is_empty()
    }

    pub fn contains_secret(&self, text: &str) -> bool {
        self.finder.as_ref().is_some_and(|finder| finder.is_match(text))
    }

    /// All matches, including overlapping ones, by start offset and then longest first.
    pub(super) fn find_matches(&self, text: &[u8]) -> Vec<Range<usize>> {
        let matches = self.finder.iter().flat_map(|finder| finder.find_overlapping_iter(text));
        let mut ranges: Vec<_> = matches.map(|found| found.range()).collect();
        ranges.sort_unstable_by_key(|range| (range.start, Reverse(range.end)));
        ranges
    }

    pub fn mask_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.create_stream().mask_chunk(text.as_bytes(), true)).into_owned()
    }

    /// Masks token by token, so that the result is valid JSON and other numbers keep their digits.
    pub(super) fn mask_json(&self, json: &str) -> String {
        let mut masked = String::new();
        let mut rest = json;
        while let Some(start) = rest.find(|c: char| matches!(c, '"' | '-' | '0'..='9')) {
            masked += &rest[..start];
            rest = &rest[start..];
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            let (text, length) = match rest.starts_with('"').then(|| strings.next()).flatten() {
                Some(Ok(text)) => (text, strings.byte_offset()),
                _ => {
                    let length = rest.find([',', ']', '}']).unwrap_or(rest.len());
                    (rest[..length].to_owned(), length)
                }
            };
            match self.contains_secret(&text) {
                true => masked += &Value::from(self.mask_text(&text)).to_string(),
                false => masked += &rest[..length],
            }
            rest = &rest[length..];
        }
        masked += rest;
        // A secret that is itself JSON can span several tokens.
        let spans_tokens = |form: &String| form.contains([',', ':']) && masked.contains(form);
        if self.forms.iter().any(spans_tokens) { Value::from(MASK).to_string() } else { masked }
    }
}

/// Masks a stream, in which a secret may be split between any two reads.
pub(crate) struct StreamMask<'m> {
    mask: &'m Mask,
    /// The suffix of the stream that may be the start of a secret.
    pending: Vec<u8>,
    /// Length of the prefix of `pending` that belongs to a secret that is already masked.
    masked_length: usize,
}

impl StreamMask<'_> {
    /// Returns the masked bytes that no later chunk can affect.
    pub fn mask_chunk(&mut self, bytes: &[u8], is_last: bool) -> Vec<u8> {
        if self.mask.is_empty() {
            return bytes.to_vec();
        }
        self.pending.extend_from_slice(bytes);
        let text = &self.pending;
        let find_prefix_length =
            |form: &String| (1..form.len()).rfind(|&len| text.ends_with(&form.as_bytes()[..len]));
        let prefix_length =
            if is_last { None } else { self.mask.forms.iter().filter_map(find_prefix_length).max() };
        let safe_length = text.len() - prefix_length.unwrap_or(0);

        let mut output = Vec::with_capacity(safe_length);
        let mut offset = self.masked_length;
        let matches = self.mask.find_matches(text);
        for Range { start, end } in matches.into_iter().filter(|range| range.start < safe_length) {
            if start >= offset {
                output.extend_from_slice(&text[offset..start]);
                output.extend_from_slice(MASK.as_bytes());
            }
            offset = offset.max(end);
        }
        output.extend_from_slice(&text[offset.min(safe_length)..safe_length]);
        self.masked_length = offset.saturating_sub(safe_length);
        self.pending.drain(..safe_length);
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masked_json_is_valid_and_keeps_other_digits() {
        let mask = Mask::new(["4711", "key", "[1,2]"].map(String::from).into());
        let json = r#"{"\u006bey":[-94711.5,1.10,"a \"key\"",true],"id":123456789012345678901234}"#;
        let expected = r#"{"***":["-9***.5",1.10,"a \"***\"",true],"id":123456789012345678901234}"#;
        assert_eq!(mask.mask_json(json), expected);
        assert_eq!(mask.mask_json("[[1,2]]"), r#""***""#);
    }

    #[test]
    fn masking_does_not_depend_on_chunk_boundaries() {
        let mask = Mask::new(["abab", "bc", "cca"].map(String::from).into());
        assert_eq!(mask.mask_text("xababcx ab"), "x***x ab");
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..24).map(|_| random.char('a'..='d')).collect();
            let mut stream = mask.create_stream();
            let mut output = Vec::new();
            for chunk in text.as_bytes().chunks(random.usize(1..6)) {
                output.extend(stream.mask_chunk(chunk, false));
                assert!(stream.pending.len() < 4);
            }
            output.extend(stream.mask_chunk(&[], true));
            let output = String::from_utf8(output).unwrap();
            assert!(mask.forms.iter().all(|form| !output.contains(form)), "{output}");
            assert_eq!(output, mask.mask_text(&text));
        }
    }
}
