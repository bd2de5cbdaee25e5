//! Checks the limits of a parsed expression, and finds the document paths that the expression reads.

use jmespath::Variable;
use jmespath::ast::Ast;

use super::inputs::Step;
use super::interpreter::is_null;
use crate::error::quote_name;

/// Each stage of a pipe can double a value, so a short expression could fill any memory.
const MAX_GROWTH: u64 = 10_000;
/// An unoptimized interpreter takes 9 KiB of a task's stack for each level.
const MAX_DEPTH: usize = 128;

/// Returns the paths that `ast` reads from the root, and replaces each with a field named by its index.
pub(super) fn extract_paths(ast: &mut Ast) -> Result<Vec<Vec<Step>>, String> {
    let mut analyzer = ExpressionAnalyzer::default();
    if analyzer.visit_node(ast, true)? > MAX_GROWTH {
        return Err(format!("the expression is over the limit of {MAX_GROWTH} copies of a value"));
    }
    Ok(analyzer.paths)
}

pub(super) fn extract_path(ast: &Ast) -> Option<Vec<Step>> {
    match ast {
        Ast::Identity { .. } => Some(Vec::new()),
        Ast::Field { name, .. } => Some(vec![Step::Field(name.clone())]),
        Ast::Index { idx, .. } => Some(vec![Step::Index(*idx)]),
        Ast::Subexpr { lhs, rhs, .. } => Some([extract_path(lhs)?, extract_path(rhs)?].concat()),
        _ => None,
    }
}

fn count_leaves(value: &Variable) -> u64 {
    match value {
        Variable::Array(items) => items.iter().map(|item| count_leaves(item)).sum(),
        Variable::Object(fields) => fields.values().map(|item| count_leaves(item)).sum(),
        _ => 0,
    }
    .max(1)
}

/// How many copies of a value a node can make.
type Growth = Result<u64, String>;

#[derive(Default)]
struct ExpressionAnalyzer {
    paths: Vec<Vec<Step>>,
    depth: usize,
}

impl ExpressionAnalyzer {
    fn visit_node(&mut self, ast: &mut Ast, at_root: bool) -> Growth {
        let path = extract_path(ast).filter(|_| at_root && !is_null(ast));
        self.depth += 1;
        if self.depth + path.as_ref().map_or(0, Vec::len) > MAX_DEPTH {
            return Err(format!("the expression is over the limit of {MAX_DEPTH} levels"));
        }
        if let Some(path) = path {
            *ast = Ast::Field { offset: 0, name: self.paths.len().to_string() };
            self.paths.push(path);
        }
        let growth = match ast {
            // Keeps index arithmetic within `i32`.
            Ast::Slice { step, .. } if step.unsigned_abs() > 1 << 30 => {
                return Err("the step of a slice is too large".to_owned());
            }
            Ast::Field { .. } | Ast::Identity { .. } | Ast::Index { .. } | Ast::Slice { .. } => 1,
            Ast::Literal { value, .. } => count_leaves(value),
            Ast::Subexpr { lhs, rhs, .. }
                if matches!(**lhs, Ast::Not { .. })
                    && matches!(**rhs, Ast::Field { .. } | Ast::Subexpr { .. } | Ast::Projection { .. }) =>
            {
                return Err("`!` takes only the first name after it: write `!(a.output.ok)`".to_owned());
            }
            Ast::Subexpr { lhs, rhs, .. } | Ast::Projection { lhs, rhs, .. } => {
                self.visit_node(lhs, at_root)?.saturating_mul(self.visit_node(rhs, false)?)
            }
            Ast::Comparison { lhs, rhs, .. }
            | Ast::And { lhs, rhs, .. }
            | Ast::Or { lhs, rhs, .. }
            | Ast::Condition { predicate: lhs, then: rhs, .. } => {
                self.visit_node(lhs, at_root)?.max(self.visit_node(rhs, at_root)?)
            }
            Ast::Flatten { node, .. } | Ast::Not { node, .. } | Ast::ObjectValues { node, .. } => {
                self.visit_node(node, at_root)?
            }
            // As a value, an expression reference could recurse without bound.
            Ast::Expref { .. } => {
                return Err("`&` only marks the key of sort_by, min_by or max_by, or what map applies; \
                            `and` is written `&&`"
                    .to_owned());
            }
            Ast::Function { name, args, .. } => self.visit_call(name, args, at_root)?,
            Ast::MultiList { elements, .. } => self.visit_all(elements, at_root)?,
            Ast::MultiHash { elements, .. } => {
                self.visit_all(elements.iter_mut().map(|pair| &mut pair.value), at_root)?
            }
        };
        self.depth -= 1;
        Ok(growth)
    }

    fn visit_all<'a>(&mut self, nodes: impl IntoIterator<Item = &'a mut Ast>, at_root: bool) -> Growth {
        nodes
            .into_iter()
            .try_fold(0, |sum: u64, node| Ok(sum.saturating_add(self.visit_node(node, at_root)?)))
    }

    fn visit_call(&mut self, name: &str, args: &mut [Ast], at_root: bool) -> Growth {
        if jmespath::DEFAULT_RUNTIME.get_function(name).is_none() {
            return Err(format!("JMESPath has no function {}", quote_name(name)));
        }
        Ok(match (name, args) {
            ("map", [Ast::Expref { ast, .. }, list])
            | ("sort_by" | "min_by" | "max_by", [list, Ast::Expref { ast, .. }]) => {
                self.visit_node(list, at_root)?.saturating_mul(self.visit_node(ast, false)?)
            }
            // `join` repeats the separator, and `to_string` doubles backslashes.
            ("join", [separator, list]) => self
                .visit_node(separator, at_root)?
                .saturating_add(1)
                .saturating_mul(self.visit_node(list, at_root)?),
            ("to_string", [value]) => self.visit_node(value, at_root)?.saturating_mul(2),
            (_, args) => self.visit_all(args, at_root)?.max(1),
        })
    }
}
