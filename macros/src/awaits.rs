//! Finds the points at which an async fn can be suspended, so that its region can stop there.
//!
//! That lets the fn keep its body. An inner block would halve the depth to which such fns nest, and
//! a box would allocate, so a block is only for bodies whose awaits can't all be seen.

use proc_macro2::{TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::{
    Block, Expr, Item, Macro,
    spanned::Spanned,
    visit_mut::{self, VisitMut},
};

use crate::syntax::{ends_in, is_among};

/// Macros that expand to no `.await` of their own.
#[rustfmt::skip]
const PLAIN_MACROS: &[&str] = &[
    "assert", "assert_eq", "assert_ne", "debug_assert", "debug_assert_eq", "debug_assert_ne",
    "print", "println", "eprint", "eprintln", "write", "writeln", "format", "format_args", "dbg",
    "panic", "todo", "unimplemented", "unreachable", "matches", "pin", "vec", "cfg", "concat",
    "env", "file", "line", "stringify", "mpi_assert",
];

/// Whether the body may await inside a macro, as with `join!`, where [`time_each`] can't reach.
pub fn may_be_hidden(body: &mut Block) -> bool {
    let mut found = false;
    let on_macro = &mut |call: &Macro| {
        let package = call.path.segments.first().filter(|_| call.path.segments.len() > 1);
        let only_logs = package.is_some_and(|it| is_among(&it.ident, &["tracing", "log"]));
        found |=
            !(only_logs || ends_in(&call.path, PLAIN_MACROS)) || may_await(call.tokens.clone());
    };
    OwnCode { on_await: &mut |_| {}, on_macro }.visit_block_mut(body);
    found
}

fn may_await(arguments: TokenStream) -> bool {
    let tokens: Vec<TokenTree> = arguments.into_iter().collect();
    (0..tokens.len()).any(|at| match &tokens[at..] {
        [TokenTree::Ident(name), TokenTree::Punct(bang), TokenTree::Group(_), ..]
            if bang.as_char() == '!' =>
        {
            !is_among(name, PLAIN_MACROS)
        }
        [TokenTree::Ident(word), ..] => word == "await",
        [TokenTree::Group(group), ..] => may_await(group.stream()),
        _ => false,
    })
}

/// Passes each awaited future through `timed`, with the region.
pub fn time_each(body: &mut Block, timed: &TokenStream, region: &TokenStream) {
    let on_await = &mut |future: &mut Expr| {
        // In a tuple, as the future's parentheses or braces would count as unused in an argument.
        let call = quote!(#timed((#future, #region)));
        // These parentheses keep the await in its place, for warnings about its result.
        *future = Expr::Verbatim(quote_spanned!(future.span()=> (#call)));
    };
    OwnCode { on_await, on_macro: &mut |_| {} }.visit_block_mut(body);
}

/// Visits what a fn runs itself, and not the closures, async blocks and items in it.
struct OwnCode<'a> {
    on_await: &'a mut dyn FnMut(&mut Expr),
    on_macro: &'a mut dyn FnMut(&Macro),
}

impl VisitMut for OwnCode<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        if !matches!(expression, Expr::Async(_) | Expr::Closure(_) | Expr::Const(_)) {
            visit_mut::visit_expr_mut(self, expression);
        }
        if let Expr::Await(awaited) = expression {
            (self.on_await)(&mut awaited.base);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        (self.on_macro)(call);
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}
