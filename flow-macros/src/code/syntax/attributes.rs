//! Selects the parts of attributes and macro invocations that can affect a result.

use std::ops::Range;

use super::lexer::SourceFile;
use super::symbols::*;

/// Returns the index of the `[` if the token at `index` begins an outer or inner attribute.
pub fn find_attribute_bracket(file: &SourceFile, index: usize) -> Option<usize> {
    let bracket = index + if file.tokens[index + 1].code == BANG { 2 } else { 1 };
    (file.tokens[index].code == POUND && file.tokens[bracket].code == OPEN_BRACKET).then_some(bracket)
}

/// Returns the token ranges that can affect a result, of the attribute that opens at `bracket`.
pub fn list_significant_ranges(file: &SourceFile, bracket: usize) -> Vec<Range<usize>> {
    let tokens = &file.tokens;
    if is_inert_attribute(tokens[bracket + 1].code) {
        return Vec::new();
    }
    let Some(name) = find_task_name(file, bracket) else { return vec![file.get_contents(bracket)] };
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut is_significant = false;
    for entry in file.split_entries(file.get_contents(name + 1)) {
        // Any other entry is a flag, or continues a closure that contains a comma.
        if tokens[entry.start + 1].code == EQUALS {
            is_significant = is_result_option(tokens[entry.start].code);
            ranges.extend(is_significant.then_some(entry));
        } else if is_significant && let Some(last) = ranges.last_mut() {
            last.end = entry.end;
        }
    }
    ranges
}

/// Returns the index of `task` if the attribute that opens at `bracket` is `#[task]`, under any path.
pub fn find_task_name(file: &SourceFile, bracket: usize) -> Option<usize> {
    let mut name = bracket + 1;
    while file.tokens[name].code == PATH_SEPARATOR || file.tokens[name + 1].code == PATH_SEPARATOR {
        name += 1;
    }
    (file.tokens[name].code == TASK).then_some(name)
}

/// Whether a `|` or `||` after a token with this code begins a closure.
pub fn can_precede_closure(code: u64) -> bool {
    matches!(
        code,
        OPEN_PAREN | COLON | COMMA | EQUALS | MOVE | ASYNC | OPEN_BRACE | SEMICOLON | FAT_ARROW | RETURN
    )
}

/// Whether the attribute that opens at `bracket` may be a macro that defines other names.
pub fn is_generating_attribute(file: &SourceFile, bracket: usize) -> bool {
    let is_unknown = |code: u64| !is_nongenerating_attribute(code) && !is_inert_attribute(code);
    match file.tokens[bracket + 1].code {
        DERIVE => file.tokens[file.get_contents(bracket + 2)]
            .iter()
            .any(|token| token.is_identifier() && is_unknown(token.code)),
        name => is_unknown(name),
    }
}

/// Lists the values of a module's `path` attributes, with those in a `cfg_attr`. The flag is true if one is
/// unconditional.
pub fn list_path_attributes(file: &SourceFile, attributes: &[usize]) -> (Vec<String>, bool) {
    let tokens = &file.tokens;
    let keys = attributes.iter().flat_map(|bracket| file.get_contents(*bracket));
    let keys = keys.filter(|index| tokens[*index].code == PATH && tokens[index + 1].code == EQUALS);
    let is_certain = attributes.iter().any(|bracket| tokens[bracket + 1].code == PATH);
    (keys.filter_map(|index| file.parse_string(index + 2)).collect(), is_certain)
}
