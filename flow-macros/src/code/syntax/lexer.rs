//! Splits a source file into tokens.
//!
//! Authors build macros without optimisation, where `TokenStream::from_str` and its iterators take about
//! 1 s per MB. The loops here index slices directly, because each iterator step would be a call.

use std::ops::Range;
use std::path::PathBuf;

use super::symbols::{DYN, IMPL, is_keyword};
use crate::code::hash::{hash_range, hash_text};

/// Bounds the recursion of the passes over the tokens.
const MAX_NESTING_DEPTH: usize = 256;
/// The number of sentinels at each end of the text and the tokens, so that lookahead needs no checks.
const PADDING: usize = 4;

#[derive(Clone, Copy)]
pub enum TokenKind {
    Identifier,
    Keyword,
    String,
    Open,
    Other,
}

#[derive(Clone, Copy)]
pub struct Token {
    /// The hash of the text.
    pub code: u64,
    pub kind: TokenKind,
    start: usize,
    end: usize,
    /// The index of the next token, or of the token after the group that this one opens.
    pub next: usize,
}

impl Token {
    #[inline(always)]
    pub fn is_identifier(&self) -> bool {
        matches!(self.kind, TokenKind::Identifier)
    }

    #[inline(always)]
    pub fn is_open(&self) -> bool {
        matches!(self.kind, TokenKind::Open)
    }
}

pub struct SourceFile {
    pub path: PathBuf,
    text: Box<str>,
    pub tokens: Box<[Token]>,
    /// The indices of the `impl` and `dyn` keywords, in ascending order.
    pub impl_and_dyn_indices: Vec<usize>,
    line_offsets: Vec<usize>,
}

impl SourceFile {
    /// Returns `None` if the file is unreadable, or has an unbalanced delimiter, string or comment.
    pub fn read(path: PathBuf) -> Option<Self> {
        let text = std::fs::read_to_string(&path).ok()?;
        Self::parse(path, text)
    }

    pub fn parse(path: PathBuf, mut text: String) -> Option<Self> {
        if text.lines().next().is_some_and(|line| text[line.len()..].starts_with('\r')) {
            text = text.replace("\r\n", "\n");
        }
        let length = text.len();
        let mut offset = if text.starts_with('\u{feff}') { 3 } else { 0 };
        if text.starts_with("#!/") {
            offset = text.find('\n')?;
        }
        text.extend(['\0'; PADDING]);
        let bytes = text.as_bytes();
        let sentinel = Token { code: 0, kind: TokenKind::Other, start: 0, end: 0, next: usize::MAX };
        let mut tokens = Vec::with_capacity(length / 3);
        tokens.extend([sentinel; PADDING]);
        let mut token_count = PADDING;
        let mut open_indices = Vec::new();
        let mut impl_and_dyn_indices = Vec::new();
        let mut line_offsets = vec![0];
        while offset < length {
            let mut start = offset;
            let mut kind = TokenKind::Other;
            let mut is_raw_identifier = false;
            offset += 1;
            match bytes[start] {
                b' ' | b'\t' | b'\r' => {
                    while bytes[offset] == b' ' {
                        offset += 1;
                    }
                    continue;
                }
                b'\n' => {
                    line_offsets.push(offset);
                    continue;
                }
                b'a'..=b'z' | b'_' | b'A'..=b'Z' | 0x80.. => {
                    offset = skip_word(bytes, offset);
                    kind = TokenKind::Identifier;
                    if let b'"' | b'#' = bytes[offset]
                        && let b"r" | b"br" | b"cr" = &bytes[start..offset]
                    {
                        is_raw_identifier =
                            bytes[offset] == b'#' && !matches!(bytes[offset + 1], b'#' | b'"');
                        if is_raw_identifier {
                            start = offset + 1;
                            offset = skip_word(bytes, start);
                        } else {
                            offset = skip_raw_string(&text, offset)?;
                            kind = TokenKind::String;
                        }
                    }
                }
                b'(' | b'[' | b'{' => {
                    open_indices.push(token_count);
                    kind = TokenKind::Open;
                    if open_indices.len() > MAX_NESTING_DEPTH {
                        return None;
                    }
                }
                b')' | b']' | b'}' => tokens[open_indices.pop()?].next = token_count + 1,
                b'0'..=b'9' => offset = skip_word(bytes, offset),
                b'"' => {
                    offset = skip_quoted(bytes, offset, b'"')?;
                    kind = TokenKind::String;
                }
                b'\'' => {
                    let word_end = skip_word(bytes, offset);
                    let is_lifetime = word_end > offset && bytes[word_end] != b'\'';
                    offset = if is_lifetime { word_end } else { skip_quoted(bytes, offset, b'\'')? };
                }
                b'/' if bytes[offset] == b'/' => {
                    while offset < length && bytes[offset] != b'\n' {
                        offset += 1;
                    }
                    continue;
                }
                b'/' if bytes[offset] == b'*' => {
                    offset = skip_block_comment(bytes, offset + 1)?;
                    record_lines(bytes, start..offset, &mut line_offsets);
                    continue;
                }
                first @ (b':' | b'.' | b'&' | b'|' | b'=') if bytes[offset] == first => offset += 1,
                b'-' | b'=' if bytes[offset] == b'>' => offset += 1,
                _ => {}
            }
            let mut code = hash_range(bytes, start, offset);
            match kind {
                TokenKind::String => record_lines(bytes, start..offset, &mut line_offsets),
                TokenKind::Identifier if offset - start <= "continue".len() && is_keyword(code) => match code
                {
                    _ if is_raw_identifier => code = hash_text(&text[start - 2..offset]),
                    IMPL | DYN => {
                        impl_and_dyn_indices.push(token_count);
                        kind = TokenKind::Keyword;
                    }
                    _ => kind = TokenKind::Keyword,
                },
                _ => {}
            }
            token_count += 1;
            tokens.push(Token { code, kind, start, end: offset, next: token_count });
        }
        tokens.extend([sentinel; PADDING]);
        let file =
            Self { path, text: text.into(), tokens: tokens.into(), impl_and_dyn_indices, line_offsets };
        open_indices.is_empty().then_some(file)
    }

    /// The indices of all tokens but the sentinels.
    pub fn get_range(&self) -> Range<usize> {
        PADDING..self.tokens.len() - PADDING
    }

    /// The indices of the tokens inside the group that the token at `index` opens.
    pub fn get_contents(&self, index: usize) -> Range<usize> {
        let token = &self.tokens[index];
        index + 1..if token.is_open() { token.next - 1 } else { index + 1 }
    }

    /// Iterates over the indices in `range` that are not inside a nested group.
    pub fn iter_siblings(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |index| self.tokens.get(*index).map(|token| token.next))
            .take_while(move |index| *index < range.end)
    }

    /// Splits `range` at the commas that are not inside a nested group, and omits empty entries.
    pub fn split_entries(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let commas = self.iter_siblings(range.clone()).filter(|index| self.get_text(*index) == ",");
        let mut start = range.start;
        let entries = commas.chain([range.end]).map(|end| std::mem::replace(&mut start, end + 1)..end);
        entries.filter(|entry| !entry.is_empty()).collect()
    }

    pub fn get_text(&self, index: usize) -> &str {
        &self.text[self.tokens[index].start..self.tokens[index].end]
    }

    /// The value of the string literal at `index`.
    pub fn parse_string(&self, index: usize) -> Option<String> {
        syn::parse_str::<syn::LitStr>(self.get_text(index)).ok().map(|literal| literal.value())
    }

    /// The line of the token at `index`, counted from 1.
    pub fn find_line(&self, index: usize) -> usize {
        self.line_offsets.partition_point(|offset| *offset <= self.tokens[index].start)
    }
}

fn skip_word(bytes: &[u8], mut offset: usize) -> usize {
    while let b'a'..=b'z' | b'_' | b'A'..=b'Z' | b'0'..=b'9' | 0x80.. = bytes[offset] {
        offset += 1;
    }
    offset
}

fn skip_quoted(bytes: &[u8], mut offset: usize, quote: u8) -> Option<usize> {
    let length = bytes.len();
    while offset < length {
        if bytes[offset] == quote {
            return Some(offset + 1);
        }
        offset += if bytes[offset] == b'\\' { 2 } else { 1 };
    }
    None
}

/// `offset` is the position after the `r`.
fn skip_raw_string(text: &str, offset: usize) -> Option<usize> {
    let quote_offset = offset + text[offset..].find('"')?;
    let terminator = format!("\"{}", &text[offset..quote_offset]);
    Some(quote_offset + 1 + text[quote_offset + 1..].find(&terminator)? + terminator.len())
}

fn skip_block_comment(bytes: &[u8], mut offset: usize) -> Option<usize> {
    let mut depth = 1;
    while depth > 0 {
        let change = match (bytes[offset], *bytes.get(offset + 1)?) {
            (b'/', b'*') => 1,
            (b'*', b'/') => -1,
            _ => 0,
        };
        depth += change;
        offset += if change == 0 { 1 } else { 2 };
    }
    Some(offset)
}

fn record_lines(bytes: &[u8], mut range: Range<usize>, line_offsets: &mut Vec<usize>) {
    while range.start < range.end {
        range.start += 1;
        if bytes[range.start - 1] == b'\n' {
            line_offsets.push(range.start);
        }
    }
}
