//! Chooses how a fn is timed, from its signature and its body.

use syn::{Attribute, Block, Expr, ExprCall, ReturnType, Signature, Stmt, Type, TypeParamBound};

use crate::{
    awaits, parameters,
    syntax::{any_expression, any_ident, ends_in, has_attribute, mentions, ungrouped},
};

/// A fn with a body, wherever it stands.
pub struct Function<'a> {
    pub attributes: &'a [Attribute],
    pub signature: &'a mut Signature,
    pub body: &'a mut Block,
    /// Whether another attribute's macro, on it or around it, may yet read or rewrite it.
    pub meets_another_macro: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A guard before the body.
    Plain,
    /// The body in a closure, which takes `self` and so drops it in time.
    ConsumesSelf,
    /// An async fn whose region stops at each `.await`.
    EachAwait,
    /// An async fn whose body becomes an async block, which is its one `.await`. That takes
    /// `self`, and covers awaits in macros, but the futures' types nest twice as deep.
    AsyncBlock,
    /// Only the async block at its end is timed. It has no set-up, or can't have a closure.
    EndsInAsyncBlock,
    /// The body in a closure, so that every return path leads to one place that wraps the future.
    ReturnsOpaqueFuture,
    /// The body in a closure, whose result is wrapped if it turns out to be a boxed future.
    MayReturnBoxedFuture,
}

/// The bounds that a future still meets once it is wrapped.
const KEPT_BOUNDS: &[&str] =
    &["Future", "IntoFuture", "Send", "Sync", "Sized", "Unpin", "UnwindSafe", "RefUnwindSafe"];

impl Function<'_> {
    pub fn returned_type(&self) -> Option<&Type> {
        match &self.signature.output {
            ReturnType::Type(_, written) => Some(ungrouped(written)),
            ReturnType::Default => None,
        }
    }

    pub fn shape(&mut self) -> Shape {
        // A closure or an async block hides `impl Fn(..)` from the closure that it returns.
        let should_take_self =
            parameters::owned_self(self.signature).is_some() && !self.returns_opaque_closure();
        if self.signature.asyncness.is_some() {
            let needs_block =
                should_take_self || self.meets_another_macro || awaits::may_be_hidden(self.body);
            return if needs_block { Shape::AsyncBlock } else { Shape::EachAwait };
        }

        // A closure would be the caller that `#[track_caller]` sees.
        let may_use_closure = !has_attribute(self.attributes, "track_caller");
        let ends_in_block = final_async_block(self.body).is_some();
        let is_block_alone = ends_in_block
            && self.body.stmts.len() == 1
            && parameters::are_all_named_in(self.signature, self.body);
        match self.returned_future() {
            Some(shape) if may_use_closure && !is_block_alone => shape,
            _ if ends_in_block => Shape::EndsInAsyncBlock,
            _ if may_use_closure && should_take_self => Shape::ConsumesSelf,
            _ => Shape::Plain,
        }
    }

    fn returns_opaque_closure(&self) -> bool {
        let closures = ["Fn", "FnMut", "FnOnce", "AsyncFn", "AsyncFnMut", "AsyncFnOnce"];
        let ends_in_one = matches!(self.body.stmts.last(), Some(Stmt::Expr(Expr::Closure(_), _)));
        let output = &self.signature.output;
        mentions(output, &["impl"]) && (ends_in_one || mentions(output, &closures))
    }

    fn returned_future(&mut self) -> Option<Shape> {
        // A call of `Box::pin` is the sign that a type alias may stand for a boxed future.
        let pins =
            any_expression(self.body, |it| matches!(it, Expr::Call(call) if is_box_pin(call)));
        match self.returned_type()? {
            Type::ImplTrait(opaque) => {
                let is_kept = |bound: &TypeParamBound| match bound {
                    TypeParamBound::Trait(bound) => ends_in(&bound.path, KEPT_BOUNDS),
                    _ => true,
                };
                let is_future = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Trait(it) if ends_in(&it.path, &["Future"]));
                (opaque.bounds.iter().all(is_kept) && opaque.bounds.iter().any(is_future))
                    .then_some(Shape::ReturnsOpaqueFuture)
            }
            Type::Path(named) if !mentions(named, &["impl", "UnwindSafe", "RefUnwindSafe"]) => {
                let last = named.path.segments.last()?;
                let is_future = |name: &syn::Ident| name.to_string().ends_with("Future");
                let is_pinned_future = last.ident == "Pin" && any_ident(last, &is_future);
                let may_be_alias = !ends_in(&named.path, &["Option", "Result", "Self"]);
                (is_future(&last.ident) || is_pinned_future || (may_be_alias && pins))
                    .then_some(Shape::MayReturnBoxedFuture)
            }
            _ => None,
        }
    }
}

/// The async block that a body ends in, bare or in `Box::pin`, as async-trait writes it.
pub fn final_async_block(body: &mut Block) -> Option<&mut Expr> {
    let Some(Stmt::Expr(last, None)) = body.stmts.last_mut() else { return None };
    let future = match last {
        Expr::Call(call) => is_box_pin(call).then(|| call.args.first_mut())??,
        _ => last,
    };
    matches!(future, Expr::Async(_)).then_some(future)
}

fn is_box_pin(call: &ExprCall) -> bool {
    let Expr::Path(callee) = &*call.func else { return false };
    let mut names = callee.path.segments.iter().rev().map(|segment| &segment.ident);
    names.next().is_some_and(|name| name == "pin") && names.next().is_some_and(|name| name == "Box")
}
