//! Evaluates `cfg` predicates as far as the compiler's arguments allow.

use std::ops::Range;

use super::model::{COMPILED_CRATE, Content, CrateId, Index, ItemId};
use crate::code::hash::hash_text;
use crate::code::syntax::items::format_tokens;
use crate::code::syntax::lexer::SourceFile;
use crate::code::syntax::symbols::{ALL, ANY, CFG, EQUALS, NOT};

enum OptionValue<'a> {
    Known(bool),
    /// The value is unknown, but it changes only when this text does.
    DeterminedBy(&'a str),
}

impl Index {
    /// Whether an item with these attributes is compiled, or `None` if that is unknown.
    pub fn evaluate_attributes(
        &self,
        crate_id: CrateId,
        file: &SourceFile,
        attributes: &[usize],
    ) -> Option<bool> {
        if attributes.is_empty() {
            return Some(true);
        }
        let conditions = attributes.iter().filter(|bracket| file.tokens[*bracket + 1].code == CFG);
        let predicates = conditions.flat_map(|bracket| file.split_entries(file.get_contents(bracket + 2)));
        combine_values(predicates.map(|predicate| self.evaluate_predicate(crate_id, file, predicate)), false)
    }

    fn evaluate_predicate(
        &self,
        crate_id: CrateId,
        file: &SourceFile,
        predicate: Range<usize>,
    ) -> Option<bool> {
        let entries = file.split_entries(file.get_contents(predicate.start + 1));
        let operands = entries.into_iter().map(|operand| self.evaluate_predicate(crate_id, file, operand));
        match file.tokens[predicate.start].code {
            ALL => combine_values(operands, false),
            ANY => combine_values(operands, true),
            NOT => combine_values(operands, true).map(|value| !value),
            _ => match self.evaluate_option(crate_id, &format_tokens(file, predicate)) {
                OptionValue::Known(value) => Some(value),
                OptionValue::DeterminedBy(_) => None,
            },
        }
    }

    /// Appends a fact for each option that the predicates in `range` name.
    pub fn append_option_facts(
        &mut self,
        crate_id: CrateId,
        file: &SourceFile,
        range: Range<usize>,
        facts: &mut Vec<ItemId>,
    ) {
        for index in file.iter_siblings(range).filter(|index| file.tokens[*index].is_identifier()) {
            if matches!(file.tokens[index].code, ALL | ANY | NOT) {
                self.append_option_facts(crate_id, file, file.get_contents(index + 1), facts);
                continue;
            }
            let length = if file.tokens[index + 1].code == EQUALS { 3 } else { 1 };
            let option = format_tokens(file, index..index + length);
            let name = format!("cfg({})", option.replacen('=', " = ", 1));
            let location_hash = self.modules[self.crates[crate_id].root_module].path_hash;
            facts.push(self.intern_fact(&name, location_hash, |index| {
                Content::Hash(match index.evaluate_option(crate_id, &option) {
                    OptionValue::Known(value) => 1 + u64::from(value),
                    OptionValue::DeterminedBy(text) => hash_text(text),
                })
            }));
        }
    }

    fn evaluate_option(&self, crate_id: CrateId, option: &str) -> OptionValue<'_> {
        let compilation = &self.compilation;
        let source_crate = &self.crates[crate_id];
        match option.split('=').next().unwrap_or_default() {
            "true" => OptionValue::Known(true),
            "false" | "doc" | "doctest" => OptionValue::Known(false),
            "test" => OptionValue::Known(crate_id == COMPILED_CRATE && compilation.cfgs.contains("test")),
            key if matches!(key, "unix" | "windows" | "proc_macro") || key.starts_with("target_") => {
                OptionValue::DeterminedBy(&compilation.platform)
            }
            "debug_assertions" | "overflow_checks" | "ub_checks" | "panic"
                if source_crate.has_known_features =>
            {
                OptionValue::DeterminedBy(&compilation.profile)
            }
            _ if source_crate.has_known_features => OptionValue::Known(compilation.cfgs.contains(option)),
            // Cargo names a compiled file after a hash of the features, the profile and the flags of the crate
            // and of its dependencies.
            _ => {
                let stem = source_crate.artifact.as_ref().and_then(|artifact| artifact.file_stem()?.to_str());
                OptionValue::DeterminedBy(stem.unwrap_or_default())
            }
        }
    }
}

/// Three-valued `any` if `decisive` is true, or `all` if it is false.
fn combine_values(values: impl Iterator<Item = Option<bool>>, decisive: bool) -> Option<bool> {
    let values: Vec<_> = values.collect();
    if values.contains(&Some(decisive)) {
        Some(decisive)
    } else {
        (!values.contains(&None)).then_some(!decisive)
    }
}
