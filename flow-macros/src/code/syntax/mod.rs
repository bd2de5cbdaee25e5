//! Reads Rust source text: tokens, items, the names that they mention, and their hashes.

pub mod attributes;
pub mod imports;
pub mod items;
pub mod lexer;
pub mod mentions;
pub mod scanner;
pub mod symbols;
pub mod token_hash;
