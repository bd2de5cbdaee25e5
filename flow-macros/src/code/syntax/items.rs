//! Splits tokens into items, without parsing their bodies.

use std::ops::Range;

use super::attributes::find_attribute_bracket;
use super::lexer::{SourceFile, TokenKind};
use super::symbols::*;

pub struct ItemSyntax {
    /// All tokens, from the first attribute.
    pub range: Range<usize>,
    /// The index of each attribute's `[`.
    pub attributes: Vec<usize>,
    /// The index of the first token after the attributes.
    pub attributes_end: usize,
    pub is_public: bool,
    /// The index of the token that gives the item's kind, such as `fn`, or that begins a macro's path.
    /// For an inner attribute, which is an item by itself, the index of its `#`.
    pub keyword: usize,
    /// The index of the `{` that ends the item.
    pub body: Option<usize>,
}

pub fn split_items(file: &SourceFile, range: Range<usize>) -> Vec<ItemSyntax> {
    let mut items = Vec::new();
    let mut index = range.start;
    while index < range.end {
        if file.tokens[index].code == SEMICOLON {
            index += 1;
        } else {
            let item = parse_item(file, index, range.end);
            index = item.range.end;
            items.push(item);
        }
    }
    items
}

/// Parses the item that begins at `start`, and ends at or before `limit`.
pub fn parse_item(file: &SourceFile, start: usize, limit: usize) -> ItemSyntax {
    let tokens = &*file.tokens;
    let mut index = start;
    let mut attributes = Vec::new();
    while let Some(bracket) = find_attribute_bracket(file, index) {
        attributes.push(bracket);
        let end = tokens[bracket].next;
        if tokens[index + 1].code == BANG {
            let range = start..end;
            return ItemSyntax {
                range,
                attributes,
                attributes_end: end,
                is_public: false,
                keyword: index,
                body: None,
            };
        }
        index = end;
    }
    let attributes_end = index;
    let is_public = tokens[index].code == PUB;
    if is_public {
        index = if tokens[index + 1].code == OPEN_PAREN { tokens[index + 1].next } else { index + 1 };
    }
    while is_qualifier(file, index) {
        index += 1;
    }
    let keyword = index;
    let ends_with_semicolon = matches!(tokens[keyword].code, USE | CONST | STATIC | TYPE);
    let mut body = None;
    while index < limit && body.is_none() {
        let token = &tokens[index];
        // A block before `>` or `,` is a const argument.
        if token.code == OPEN_BRACE
            && !ends_with_semicolon
            && !matches!(tokens[token.next].code, GREATER | COMMA)
        {
            body = Some(index);
        }
        index = token.next;
        if token.code == SEMICOLON {
            break;
        }
    }
    ItemSyntax { range: start..index, attributes, attributes_end, is_public, keyword, body }
}

fn is_qualifier(file: &SourceFile, index: usize) -> bool {
    let following = &file.tokens[index + 1];
    match file.tokens[index].code {
        ASYNC | UNSAFE => true,
        DEFAULT | SAFE | AUTO => matches!(following.kind, TokenKind::Keyword),
        CONST => matches!(following.code, FN | ASYNC | UNSAFE | EXTERN | IMPL | TRAIT),
        EXTERN => following.code == FN || file.tokens[index + 2].code == FN && !following.is_open(),
        _ => matches!(file.tokens[index].kind, TokenKind::String) && following.code == FN,
    }
}

pub struct ImplHeader {
    /// The generic parameters, with their angle brackets.
    pub generics: Range<usize>,
    /// Empty for an inherent impl.
    pub trait_path: Range<usize>,
    pub self_type: Range<usize>,
}

/// Parses the header that follows the `impl` at `keyword`.
pub fn parse_impl_header(file: &SourceFile, keyword: usize) -> ImplHeader {
    let tokens = &*file.tokens;
    let mut generics_end = keyword + 1;
    let mut in_generics = tokens[generics_end].code == LESS;
    let mut separator = None;
    let mut angle_depth = 0;
    let mut index = keyword + 1;
    loop {
        match tokens[index].code {
            LESS => angle_depth += 1,
            GREATER => angle_depth -= 1,
            FOR if angle_depth == 0 && separator.is_none() => separator = Some(index),
            OPEN_BRACE | WHERE if angle_depth == 0 => break,
            0 | SEMICOLON | CLOSE_BRACE | CLOSE_PAREN | CLOSE_BRACKET => break,
            _ => {}
        }
        index = tokens[index].next;
        if in_generics && angle_depth == 0 {
            in_generics = false;
            generics_end = index;
        }
    }
    ImplHeader {
        generics: keyword + 1..generics_end,
        trait_path: generics_end..separator.unwrap_or(generics_end),
        self_type: separator.map_or(generics_end, |separator| separator + 1)..index,
    }
}

/// Formats tokens for a name, independently of their layout in the source.
pub fn format_tokens(file: &SourceFile, range: Range<usize>) -> String {
    let mut text = String::new();
    for index in range {
        let word = file.get_text(index);
        let is_word_character = |character: char| character.is_alphanumeric() || character == '_';
        if word == "," && matches!(file.tokens[index + 1].code, GREATER | CLOSE_PAREN) {
            continue;
        }
        if text.ends_with(',') || (text.ends_with(is_word_character) && word.starts_with(is_word_character)) {
            text.push(' ');
        }
        text.push_str(word);
    }
    if text.contains('\n') { text.replace('\n', " ") } else { text }
}
