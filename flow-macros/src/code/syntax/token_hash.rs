//! Hashes tokens, ignoring the differences that `rustfmt` makes.
//!
//! Unlike the format-1 hash in `task/fingerprint.rs`, it distinguishes `(a,)` from `(a)`, and keeps every
//! token that a macro could match on.

use std::ops::Range;

use super::attributes::{can_precede_closure, find_attribute_bracket, list_significant_ranges};
use super::lexer::{SourceFile, TokenKind};
use super::symbols::*;
use crate::code::hash::{INITIAL_HASH, mix_hash};

#[derive(Clone, Copy)]
enum Syntax {
    Code,
    /// Parentheses in which a single trailing comma makes a tuple.
    Tuple,
    /// The rules of a `macro_rules!`.
    Rules,
    /// A macro's arguments or matcher, where any token may be significant.
    Verbatim,
}

pub fn hash_tokens(file: &SourceFile, range: Range<usize>) -> u64 {
    append_tokens(INITIAL_HASH, file, range, Syntax::Code)
}

fn append_tokens(mut hash: u64, file: &SourceFile, range: Range<usize>, syntax: Syntax) -> u64 {
    let tokens = &*file.tokens;
    let is_code = matches!(syntax, Syntax::Code | Syntax::Tuple);
    let mut has_arms = false;
    let mut in_where_clause = false;
    let mut in_jump = false;
    let mut in_closure_parameters = false;
    let mut closure_body = 0;
    let mut angle_depth = 0;
    let mut is_trailing_comma_optional = !matches!(syntax, Syntax::Tuple);
    let mut next = range.start;
    while next < range.end {
        let index = next;
        let token = &tokens[index];
        next = token.next;
        if let TokenKind::Identifier | TokenKind::String = token.kind {
            hash = mix_hash(hash, token.code);
            continue;
        }
        let previous = tokens[index - 1].code;
        let following = tokens[next].code;
        match token.code {
            _ if !is_code => {}
            COMMA => {
                let is_optional = (next == range.end && is_trailing_comma_optional)
                    || following == GREATER
                    || (has_arms && previous == CLOSE_BRACE)
                    || (in_where_clause && matches!(following, OPEN_BRACE | SEMICOLON));
                is_trailing_comma_optional |= angle_depth <= 0 && !in_closure_parameters;
                if is_optional {
                    continue;
                }
            }
            SEMICOLON if in_jump && next == range.end => continue,
            SEMICOLON => in_jump = false,
            OPEN_BRACE
                if (previous == FAT_ARROW || index == closure_body) && is_redundant_block(file, index) =>
            {
                hash = append_tokens(hash, file, index + 1..next - 1, Syntax::Code);
                if previous == FAT_ARROW || (has_arms && following == COMMA) {
                    next += usize::from(following == COMMA);
                    if next < range.end && tokens[token.next - 2].code != CLOSE_BRACE {
                        hash = mix_hash(hash, COMMA);
                    }
                }
                continue;
            }
            LESS => angle_depth += 1,
            GREATER => angle_depth -= 1,
            FAT_ARROW => has_arms = true,
            WHERE => in_where_clause = true,
            RETURN | BREAK | CONTINUE => in_jump = matches!(previous, OPEN_BRACE | CLOSE_BRACE | SEMICOLON),
            PIPE if in_closure_parameters => {
                in_closure_parameters = false;
                closure_body = next;
            }
            PIPE => in_closure_parameters = can_precede_closure(previous),
            DOUBLE_PIPE if can_precede_closure(previous) => closure_body = next,
            POUND if let Some(bracket) = find_attribute_bracket(file, index) => {
                for range in list_significant_ranges(file, bracket) {
                    hash = mix_hash(append_tokens(mix_hash(hash, POUND), file, range, Syntax::Code), POUND);
                }
                next = tokens[bracket].next;
                continue;
            }
            _ => {}
        }
        hash = mix_hash(hash, token.code);
        if let TokenKind::Open = token.kind {
            hash = append_tokens(hash, file, index + 1..next - 1, select_syntax(file, index, syntax));
            hash = mix_hash(hash, tokens[next - 1].code);
        }
    }
    hash
}

/// The syntax inside the group that opens at `index`.
fn select_syntax(file: &SourceFile, index: usize, outer: Syntax) -> Syntax {
    let previous = &file.tokens[index - 1];
    let name = &file.tokens[index - 2];
    match outer {
        Syntax::Rules if previous.code == FAT_ARROW => Syntax::Code,
        Syntax::Rules | Syntax::Verbatim => Syntax::Verbatim,
        _ if name.code == BANG && file.tokens[index - 3].code == MACRO_RULES => Syntax::Rules,
        _ if previous.code == BANG && name.is_identifier() => {
            if is_expression_macro(name.code) {
                Syntax::Code
            } else {
                Syntax::Verbatim
            }
        }
        // A repetition in a transcriber.
        _ if previous.code == DOLLAR => Syntax::Verbatim,
        _ if file.tokens[index].code != OPEN_PAREN || previous.is_identifier() => Syntax::Code,
        _ if matches!(previous.code, GREATER | CLOSE_PAREN | FN) => Syntax::Code,
        _ => Syntax::Tuple,
    }
}

/// Whether the block at `index`, the body of a match arm or a closure, means the same without braces.
fn is_redundant_block(file: &SourceFile, index: usize) -> bool {
    let tokens = &file.tokens;
    let contents = file.get_contents(index);
    let following = tokens[tokens[index].next].code;
    let is_whole_body = match tokens[index - 1].code {
        FAT_ARROW => !matches!(following, DOT | QUESTION),
        _ => matches!(following, COMMA | SEMICOLON | CLOSE_PAREN | CLOSE_BRACE | CLOSE_BRACKET),
    };
    let is_jump = matches!(tokens[contents.start].code, RETURN | BREAK | CONTINUE);
    let mut sibling = contents.start;
    while sibling < contents.end && tokens[sibling].code != SEMICOLON {
        sibling = tokens[sibling].next;
    }
    is_whole_body && contents.start < contents.end && sibling + usize::from(is_jump) >= contents.end
}
