//! Inspects the syntax of types.

use syn::{GenericArgument, PathArguments, Type};

/// Strips parentheses, and the invisible groups that `macro_rules!` adds.
pub fn strip_parentheses(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => strip_parentheses(&group.elem),
        Type::Paren(paren) => strip_parentheses(&paren.elem),
        _ => ty,
    }
}

/// Whether `ty` is `Name<..>`, or for the context `&Name`.
pub fn is_named(ty: &Type, name: &str) -> bool {
    let ty = match strip_parentheses(ty) {
        Type::Reference(reference) if name == "Context" => strip_parentheses(&reference.elem),
        ty => ty,
    };
    matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

/// Splits `Option<T>` into `Option` and `T`.
pub fn split_first_argument(ty: &Type) -> Option<(&syn::Ident, &Type)> {
    let Type::Path(path) = strip_parentheses(ty) else { return None };
    let last = path.path.segments.last()?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    let GenericArgument::Type(inner) = arguments.args.first()? else { return None };
    Some((&last.ident, inner))
}
