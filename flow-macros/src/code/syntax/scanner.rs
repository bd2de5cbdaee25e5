//! Lists the mentions in an item, leaving out the names of its local variables.

use std::ops::Range;

use super::attributes::{can_precede_closure, find_attribute_bracket, list_significant_ranges};
use super::imports::flatten_use_tree;
use super::lexer::{SourceFile, TokenKind};
use super::mentions::{Mention, Mentions, Usage};
use super::symbols::*;
use crate::code::hash::{IndexTable, hash_text, mix_hash};

#[derive(Clone, Copy)]
enum Context {
    Code,
    /// The arguments of a macro such as `format!`.
    Expressions,
    Attribute,
    MacroArguments,
}

/// `macros` has a key for each `macro_rules!` of the author's. With `has_code_strings`, as in a procedural
/// macro, any string may be source code.
pub fn scan_mentions(
    file: &SourceFile,
    range: Range<usize>,
    macros: &IndexTable,
    has_code_strings: bool,
) -> Mentions {
    let mut scanner =
        Scanner { file, macros, has_code_strings, locals: Vec::new(), mentions: Mentions::default() };
    scanner.scan_range(range, Context::Code);
    scanner.mentions
}

struct Scanner<'a> {
    file: &'a SourceFile,
    macros: &'a IndexTable,
    has_code_strings: bool,
    /// Variables that are certainly in scope. Those bound by other patterns count as paths.
    locals: Vec<u64>,
    mentions: Mentions,
}

impl Scanner<'_> {
    fn scan_range(&mut self, range: Range<usize>, context: Context) {
        let file = self.file;
        let tokens = &*file.tokens;
        let outer_local_count = self.locals.len();
        // The length of `locals` before the parameters of the current function or closure.
        let mut function_scope = None;
        let mut closure_scope = None;
        let mut pending_local = None;
        let mut next = range.start;
        while next < range.end {
            let index = next;
            let token = &tokens[index];
            next = token.next;
            match (token.kind, token.code) {
                (TokenKind::Identifier, _) => next = self.scan_path(index, context),
                (TokenKind::Open, code) => {
                    self.scan_range(index + 1..next - 1, context);
                    if code == OPEN_BRACE
                        && let Some(local_count) = function_scope.take()
                    {
                        self.locals.truncate(local_count);
                    }
                }
                (TokenKind::String, _) => self.scan_string(index, context),
                (_, COMMA | SEMICOLON) => {
                    if let Some(local_count) = closure_scope {
                        self.locals.truncate(local_count);
                        closure_scope = None;
                    }
                    if token.code == SEMICOLON {
                        if let Some(local_count) = function_scope.take() {
                            self.locals.truncate(local_count);
                        }
                        if let Some(local) = pending_local.take() {
                            self.locals.push(local);
                        }
                    }
                }
                (_, LET) if matches!(tokens[index - 1].code, SEMICOLON | OPEN_BRACE | CLOSE_BRACE) => {
                    let name = if tokens[next].code == MUT { next + 1 } else { next };
                    if matches!(tokens[name + 1].code, EQUALS | COLON | SEMICOLON)
                        && !matches!(context, Context::MacroArguments)
                    {
                        pending_local = Some(tokens[name].code);
                        self.add_name(name, tokens[name].code, Usage::NonFunction);
                        next = name + 1;
                    }
                }
                (_, FN) if tokens[next].is_identifier() && !matches!(context, Context::MacroArguments) => {
                    next += 1;
                    function_scope = Some(self.locals.len());
                    if let Some(parameters) = find_parameters(file, next..range.end) {
                        self.declare_parameters(file.get_contents(parameters), false);
                    }
                }
                (_, PIPE) if can_precede_closure(tokens[index - 1].code) => {
                    // A `=>` shows that the `|` begins a match arm instead.
                    let mut siblings = file.iter_siblings(next..range.end);
                    if let Some(end) = siblings.find(|end| matches!(tokens[*end].code, PIPE | FAT_ARROW))
                        && tokens[end].code == PIPE
                    {
                        closure_scope.get_or_insert(self.locals.len());
                        self.declare_parameters(next..end, true);
                        self.scan_range(next..end, context);
                        next = end + 1;
                    }
                }
                (_, POUND) if let Some(bracket) = find_attribute_bracket(file, index) => {
                    // `#[from(parent)]` names a task's dependency, whose body the task does not reach.
                    if tokens[bracket + 1].code != FROM {
                        for range in list_significant_ranges(file, bracket) {
                            self.scan_range(range, Context::Attribute);
                        }
                    }
                    next = tokens[bracket].next;
                }
                (_, USE) => self.scan_use(next..range.end),
                (_, MOD) => {
                    self.mentions.has_nested_module = true;
                    self.mentions.has_module_file |= tokens[next + 1].code == SEMICOLON;
                }
                _ => {}
            }
        }
        self.locals.truncate(outer_local_count);
    }

    /// Adds the parameters that are a plain name, and have no `#[cfg]`, to `locals`.
    fn declare_parameters(&mut self, range: Range<usize>, is_type_optional: bool) {
        let tokens = &*self.file.tokens;
        let mut index = range.start;
        while index < range.end {
            let token = &tokens[index];
            if token.code == OPEN_BRACKET && matches!(tokens[index + 1].code, CFG | CFG_ATTR) {
                return;
            }
            let following = tokens[index + 1].code;
            if token.is_identifier()
                && (following == COLON || is_type_optional && matches!(following, COMMA | PIPE))
            {
                self.locals.push(token.code);
            }
            index = token.next;
        }
    }

    /// Scans the path that begins at `start`, with a macro's arguments, and returns the next index.
    fn scan_path(&mut self, start: usize, context: Context) -> usize {
        let tokens = &*self.file.tokens;
        let previous = tokens[start - 1].code;
        let mut key = tokens[start].code;
        if previous == DOLLAR && key != CRATE {
            return start + 1;
        }
        let first_segment = self.mentions.segments.len();
        let mut segment_count = 1;
        self.mentions.segments.push(key);
        let mut last = start;
        while tokens[last + 1].code == PATH_SEPARATOR && tokens[last + 2].is_identifier() {
            last += 2;
            key = mix_hash(key, tokens[last].code);
            self.mentions.segments.push(tokens[last].code);
            segment_count += 1;
        }
        let name = tokens[last].code;
        let following = tokens[last + 1].code;
        let is_macro_call = following == BANG && tokens[last + 2].is_open();
        let usage = match context {
            _ if is_macro_call => Usage::MacroCall,
            Context::MacroArguments => Usage::MacroArgument,
            _ if previous == DOT => Usage::Member,
            _ if last == start
                && previous != PATH_SEPARATOR
                && (following == COLON || self.is_local(name)) =>
            {
                Usage::NonFunction
            }
            Context::Attribute if previous == EQUALS => Usage::Attribute,
            _ => Usage::Path,
        };
        let segments = first_segment..first_segment + segment_count;
        self.mentions.paths.push(Mention { key: key ^ usage as u64, usage, token: start, segments });
        if previous == PATH_SEPARATOR {
            self.add_name(start, tokens[start].code, Usage::Member);
        }
        self.mentions.has_member_access |=
            is_macro_call || last > start || matches!(previous, DOT | PATH_SEPARATOR);
        if is_macro_call || (matches!(name, CFG | CFG_ATTR) && following == OPEN_PAREN) {
            self.mentions.directives.push(last);
        }
        if !is_macro_call {
            return last + 1;
        }
        let has_expressions =
            (is_expression_macro(name) || is_logging_macro(name)) && self.macros.find_list(name).is_none();
        let inner = match context {
            Context::Code | Context::Expressions | Context::Attribute if has_expressions => {
                Context::Expressions
            }
            _ => Context::MacroArguments,
        };
        self.scan_range(self.file.get_contents(last + 2), inner);
        tokens[last + 2].next
    }

    fn is_local(&self, name: u64) -> bool {
        let mut locals = self.locals.as_slice();
        while let [rest @ .., last] = locals {
            if *last == name {
                return true;
            }
            locals = rest;
        }
        false
    }

    fn scan_use(&mut self, range: Range<usize>) {
        let file = self.file;
        self.mentions.has_import = true;
        let end = file.iter_siblings(range.clone()).find(|index| file.tokens[*index].code == SEMICOLON);
        for leaf in flatten_use_tree(file, range.start..end.unwrap_or(range.start)) {
            self.add_path(
                range.start,
                leaf.segments.iter().map(|index| file.tokens[*index].code),
                Usage::Import,
            );
        }
    }

    /// Adds inline format arguments, and the paths in an attribute's string.
    fn scan_string(&mut self, index: usize, context: Context) {
        let file = self.file;
        let usage = match context {
            _ if self.has_code_strings => Usage::MacroArgument,
            Context::Code => return,
            Context::Attribute if is_data_key(file.tokens[index - 2].code) => return,
            Context::Attribute => Usage::Attribute,
            Context::Expressions | Context::MacroArguments => Usage::NonFunction,
        };
        if !matches!(context, Context::Code | Context::Expressions) {
            self.mentions.file_names.push(index);
        }
        let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
        let text = file.get_text(index);
        if usage == Usage::NonFunction {
            for placeholder in text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
                // A width may follow a fill, a sign or a zero: `{:>0WIDTH$}`.
                for word in placeholder.split(is_separator).filter(|word| !word.is_empty()) {
                    self.add_name(index, hash_text(word.trim_start_matches('0')), usage);
                }
            }
            return;
        }
        for path in text.replace("::", "\0").split(|character| character != '\0' && is_separator(character)) {
            let segments = path.split('\0').filter(|segment| !segment.is_empty()).map(hash_text);
            self.add_path(index, segments.clone(), usage);
            segments.for_each(|segment| self.add_name(index, segment, Usage::Member));
        }
    }

    fn add_name(&mut self, token: usize, name: u64, usage: Usage) {
        let start = self.mentions.segments.len();
        self.mentions.segments.push(name);
        self.mentions.paths.push(Mention {
            key: name ^ usage as u64,
            usage,
            token,
            segments: start..start + 1,
        });
    }

    fn add_path(&mut self, token: usize, path: impl Iterator<Item = u64>, usage: Usage) {
        let Mentions { paths, segments, .. } = &mut self.mentions;
        let start = segments.len();
        segments.extend(path);
        if let Some(key) = segments[start..].iter().copied().reduce(mix_hash) {
            paths.push(Mention { key: key ^ usage as u64, usage, token, segments: start..segments.len() });
        }
    }
}

/// Finds the `(` of a function's parameters in `range`, which begins after its name.
fn find_parameters(file: &SourceFile, range: Range<usize>) -> Option<usize> {
    let mut angle_depth = 0;
    file.iter_siblings(range).find(|index| {
        let code = file.tokens[*index].code;
        angle_depth += i32::from(code == LESS) - i32::from(code == GREATER);
        code == OPEN_PAREN && angle_depth == 0
    })
}
