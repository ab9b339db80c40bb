//! Small questions about tokens, and the care that a `macro_rules` fragment needs.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Attribute, Block, Expr, ExprLit, Ident, Lit, Path, Type, parse_quote,
    visit_mut::{self, VisitMut},
};

/// A variable of ours, which the user's code can neither see nor shadow.
pub fn own_variable(name: &str) -> Ident {
    Ident::new(&format!("__mpiscope_{name}"), Span::mixed_site())
}

/// Whether any identifier in it, at any depth, passes the test.
pub fn any_ident(code: &dyn ToTokens, test: &dyn Fn(&Ident) -> bool) -> bool {
    fn search(tokens: TokenStream, test: &dyn Fn(&Ident) -> bool) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Ident(ident) => test(&ident),
            TokenTree::Group(group) => search(group.stream(), test),
            _ => false,
        })
    }
    search(code.to_token_stream(), test)
}

/// Whether any expression in it, at any depth, passes the test.
pub fn any_expression(body: &mut Block, test: fn(&Expr) -> bool) -> bool {
    struct Search(fn(&Expr) -> bool, bool);
    impl VisitMut for Search {
        fn visit_expr_mut(&mut self, expression: &mut Expr) {
            self.1 |= self.0(expression);
            visit_mut::visit_expr_mut(self, expression);
        }
    }
    let mut search = Search(test, false);
    search.visit_block_mut(body);
    search.1
}

pub fn mentions(code: &dyn ToTokens, names: &[&str]) -> bool {
    any_ident(code, &|ident| is_among(ident, names))
}

pub fn is_among(ident: &Ident, names: &[&str]) -> bool {
    names.contains(&ident.to_string().as_str())
}

pub fn ends_in(path: &Path, names: &[&str]) -> bool {
    path.segments.last().is_some_and(|last| is_among(&last.ident, names))
}

/// Also inside a `cfg_attr`.
pub fn has_attribute(attributes: &[Attribute], name: &str) -> bool {
    attributes.iter().any(|attribute| mentions(attribute, &[name]))
}

pub fn string_literal(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        Expr::Group(fragment) => string_literal(&fragment.expr),
        _ => None,
    }
}

/// The type inside any parentheses, or inside the invisible ones of a `$t:ty`.
pub fn ungrouped(written: &Type) -> &Type {
    match written {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(group) => ungrouped(&group.elem),
        _ => written,
    }
}

/// The compiler ignores a fragment's invisible parentheses once a procedural macro has rebuilt
/// them, which would turn `$sum * 2` into `1 + 1 * 2`. This puts real ones where they are needed.
pub struct KeepPrecedence;

impl VisitMut for KeepPrecedence {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        visit_mut::visit_expr_mut(self, expression);
        // syn prints the parentheses that a bare subtree needs.
        if let Expr::Group(fragment) = expression
            && fragment.attrs.is_empty()
        {
            *expression = std::mem::replace(&mut fragment.expr, Expr::PLACEHOLDER);
        }
    }

    fn visit_type_mut(&mut self, written: &mut Type) {
        visit_mut::visit_type_mut(self, written);
        if let Type::Group(fragment) = written
            && let sum @ Type::TraitObject(_) = &*fragment.elem
        {
            *written = parse_quote!((#sum));
        }
    }
}
