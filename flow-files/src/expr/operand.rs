//! Resolves the parts of an expression to paths in the document.
//!
//! The parser nests `a.output[*].n` as `a`, then a projection of `output`. So a path can span several
//! nodes, and each node is paired with the path of its input.

use jmespath::ast::Ast;

use super::analyzer::extract_path;
use super::inputs::Step;
use super::interpreter::is_null;

/// A node whose input is the value at `base`.
pub(super) struct Operand<'a> {
    pub ast: &'a Ast,
    pub base: Vec<Step>,
}

impl<'a> Operand<'a> {
    pub fn from_root(ast: &'a Ast) -> Self {
        Self { ast, base: Vec::new() }
    }

    /// Another node with the same input.
    pub fn with_ast(&self, ast: &'a Ast) -> Self {
        Self { ast, base: self.base.clone() }
    }

    /// The path from the root, if the node is nothing but a path.
    pub fn resolve_path(&self) -> Option<Vec<Step>> {
        Some([self.base.clone(), extract_path(self.ast).filter(|_| !is_null(self.ast))?].concat())
    }

    /// The children whose input is at a known path.
    pub fn list_children(&self) -> Vec<Self> {
        static IDENTITY: Ast = Ast::Identity { offset: 0 };
        let children: Vec<&Ast> = match self.ast {
            Ast::Subexpr { lhs, rhs, .. } => match self.with_ast(lhs).resolve_path() {
                Some(base) => return vec![Self { ast: rhs, base }],
                None => vec![lhs],
            },
            Ast::Comparison { lhs, rhs, .. } | Ast::And { lhs, rhs, .. } | Ast::Or { lhs, rhs, .. } => {
                vec![lhs, rhs]
            }
            Ast::Projection { lhs: node, .. }
            | Ast::Flatten { node, .. }
            | Ast::Not { node, .. }
            | Ast::ObjectValues { node, .. } => vec![node],
            Ast::Function { args: items, .. } | Ast::MultiList { elements: items, .. } => {
                items.iter().collect()
            }
            Ast::MultiHash { elements, .. } => elements.iter().map(|pair| &pair.value).collect(),
            Ast::Slice { .. } => vec![&IDENTITY],
            _ => Vec::new(),
        };
        children.into_iter().map(|ast| self.with_ast(ast)).collect()
    }

    /// Every path that the node reads.
    pub fn list_paths(&self) -> Vec<Vec<Step>> {
        match self.resolve_path() {
            Some(path) => vec![path],
            None => self.list_children().iter().flat_map(Self::list_paths).collect(),
        }
    }
}

/// Splits `params.NAME...` into the name and the remaining steps.
pub(super) fn split_param_path(path: &[Step]) -> Option<(&str, &[Step])> {
    match path {
        [Step::Field(root), Step::Field(name), rest @ ..] if root == "params" => Some((name, rest)),
        _ => None,
    }
}
