//! Decides whether a glob and another path can name the same file.
//!
//! Matching tracks the set of reachable positions as bits, so it never backtracks.

use super::paths::{Components, find_wildcard};
use crate::graph::const_for::const_for;

/// A component must be shorter than this to match a wildcard.
const MAX_NAME_BYTES: usize = u128::BITS as usize;
/// Deeper braces match nothing.
const MAX_BRACE_DEPTH: u32 = 4;

/// Of two globs, one must match the text of the other, as `*.csv` matches `a*.csv`.
pub(super) const fn may_overlap(first: &str, second: &str) -> bool {
    let mut first_components = Components::EMPTY;
    let mut second_components = Components::EMPTY;
    first_components.parse_path(first);
    second_components.parse_path(second);
    (find_wildcard(first.as_bytes()).is_some() && matches_path(&first_components, &second_components))
        || (find_wildcard(second.as_bytes()).is_some() && matches_path(&second_components, &first_components))
}

/// Whether `glob` matches `path` or one of its ancestors, or can match a file below `path`.
const fn matches_path(glob: &Components<'_>, path: &Components<'_>) -> bool {
    let end = 1u64 << path.depth;
    let mut depths = 1u64;
    let mut is_recursive = false;
    const_for!(level in 0, glob.depth => {
        // `**` reaches into every directory, but a name with an extension is taken for a file.
        if depths & end != 0 && !(is_recursive && has_extension(path)) {
            return true;
        }
        let mut next = 0;
        is_recursive |= matches!(glob.names[level], b"**");
        const_for!(depth in 0, path.depth + 1 => {
            if matches!(glob.names[level], b"**") {
                next |= if depths & (u64::MAX >> (63 - depth)) != 0 { 1 << depth } else { 0 };
            } else if depth < path.depth && depths >> depth & 1 == 1 && matches_name(glob.names[level], path.names[depth]) {
                next |= 2 << depth;
            }
        });
        depths = next;
    });
    depths != 0
}

const fn has_extension(path: &Components<'_>) -> bool {
    let name: &[u8] = if path.depth == 0 { &[] } else { path.names[path.depth - 1] };
    const_for!(index in 1, name.len() => {
        if name[index] == b'.' {
            return true;
        }
    });
    false
}

const fn matches_name(glob: &[u8], name: &[u8]) -> bool {
    let mut is_same = glob.len() == name.len();
    const_for!(index in 0, if is_same { name.len() } else { 0 } => { is_same &= glob[index] == name[index] });
    is_same || (name.len() < MAX_NAME_BYTES && advance_offsets(glob, name, 1, 0) >> name.len() & 1 == 1)
}

/// Returns the offsets in `name` at which a match of `glob` ends, if it starts at one of `offsets`.
const fn advance_offsets(mut glob: &[u8], name: &[u8], mut offsets: u128, brace_depth: u32) -> u128 {
    while offsets != 0 && !glob.is_empty() {
        let (token, rest) = glob.split_at(measure_token(glob));
        glob = rest;
        let mut next = 0;
        match token {
            b"*" => next = u128::MAX << offsets.trailing_zeros(),
            [b'{', .., b'}'] if brace_depth >= MAX_BRACE_DEPTH => {}
            [b'{', alternatives @ .., b'}'] => {
                let mut start = 0;
                let mut end = 0;
                while end <= alternatives.len() {
                    if end == alternatives.len() || alternatives[end] == b',' {
                        let alternative = alternatives.split_at(end).0.split_at(start).1;
                        next |= advance_offsets(alternative, name, offsets, brace_depth + 1);
                        end += 1;
                        start = end;
                    } else {
                        end += measure_token(alternatives.split_at(end).1);
                    }
                }
            }
            _ => const_for!(offset in 0, name.len() => {
                if offsets >> offset & 1 == 1 && matches_byte(token, name[offset]) {
                    next |= 2 << offset;
                }
            }),
        }
        offsets = next;
    }
    offsets
}

/// The length of the class, the group of alternatives or the single byte at the start of `glob`.
const fn measure_token(glob: &[u8]) -> usize {
    let mut depth = 0;
    let mut index = 0;
    while index < glob.len() {
        match glob[index] {
            b'{' => depth += 1,
            b'}' if depth > 0 => depth -= 1,
            b'[' => {
                // The first member of a class may be `]`.
                index += if matches!(glob.split_at(index).1, [_, b'!' | b'^', ..]) { 3 } else { 2 };
                while index < glob.len() && glob[index] != b']' {
                    index += 1;
                }
            }
            _ => {}
        }
        index += 1;
        if depth == 0 {
            break;
        }
    }
    if index < glob.len() { index } else { glob.len() }
}

const fn matches_byte(token: &[u8], byte: u8) -> bool {
    let (mut members, is_negated) = match token {
        b"?" => return true,
        [b'[', b'!' | b'^', members @ .., b']'] => (members, true),
        [b'[', members @ .., b']'] => (members, false),
        _ => return token[0] == byte,
    };
    let mut is_member = false;
    while let [low, b'-', high, rest @ ..] | [low @ high, rest @ ..] = members {
        is_member |= *low <= byte && byte <= *high;
        members = rest;
    }
    is_member != is_negated
}
