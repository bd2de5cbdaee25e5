//! Compiles the wildcard part of a glob, and decides which directories can contain a match.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

/// A glob that is relative to the root of a walk.
pub(super) struct Pattern {
    matcher: GlobMatcher,
    /// Element `n` matches the directories at depth `n + 1` that can contain a match. The list ends at the
    /// first component of variable depth.
    directory_matchers: Vec<GlobMatcher>,
    max_depth: usize,
}

impl Pattern {
    pub fn compile(glob: &str) -> Result<Self, globset::Error> {
        let components = glob.split(std::path::is_separator).filter(|name| !matches!(*name, "" | "."));
        let components: Vec<&str> = components.collect();
        let matcher = compile_matcher(&components)?;
        // A prefix that ends inside `{a/b,c}` does not compile.
        let directory_matchers = (1..components.len())
            .take_while(|&depth| !components[depth - 1].contains("**"))
            .map_while(|depth| compile_matcher(&components[..depth]).ok())
            .collect();
        let max_depth = if glob.contains("**") { usize::MAX } else { components.len() };
        Ok(Self { matcher, directory_matchers, max_depth })
    }

    pub fn matches_path(&self, relative_path: &Path) -> bool {
        is_match(&self.matcher, relative_path)
    }

    /// `depth` is the number of components in `directory`, which is at least 1.
    pub fn can_match_below(&self, directory: &Path, depth: usize) -> bool {
        depth < self.max_depth
            && self.directory_matchers.get(depth - 1).is_none_or(|matcher| is_match(matcher, directory))
    }
}

fn compile_matcher(components: &[&str]) -> Result<GlobMatcher, globset::Error> {
    let glob = components.join("/");
    let mut builder = GlobBuilder::new(&glob);
    Ok(builder
        .literal_separator(true)
        .backslash_escape(false)
        .empty_alternates(true)
        .build()?
        .compile_matcher())
}

/// globset's `?` matches one byte and a shell's matches one character, so both are tried.
fn is_match(matcher: &GlobMatcher, path: &Path) -> bool {
    let get_ascii_path = || {
        let text = path.to_str().filter(|text| !text.is_ascii())?;
        Some(text.replace(|character: char| !character.is_ascii(), "\0"))
    };
    matcher.is_match(path) || get_ascii_path().is_some_and(|path| matcher.is_match(path))
}
