//! Writes the body of an annotated fn. It allows no lint, as the user may have forbidden it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Block, Expr, Ident, Lifetime, Stmt, Type};

use crate::{
    awaits,
    options::Options,
    parameters::{self, Which},
    shape::{Function, Shape, final_async_block},
    start::{Guard, start},
    syntax::own_variable,
};

pub fn time(options: &Options, mut function: Function) {
    let shape = function.shape();
    let guard = match shape {
        Shape::Plain | Shape::ConsumesSelf => Guard::Region,
        _ => Guard::AsyncRegion,
    };
    let mut writer = BodyWriter {
        private: options.private(),
        region: own_variable("region"),
        guard,
        start: start(options, Some(&function.signature.ident), guard),
        starts_inside: options.has_expressions(),
        function,
    };
    let code = match shape {
        Shape::Plain | Shape::EachAwait => writer.in_place(),
        Shape::EndsInAsyncBlock => return writer.around_final_block(),
        Shape::AsyncBlock => writer.in_async_block(),
        _ => writer.in_closure(shape),
    };
    writer.function.body.stmts = vec![statement(quote!({ #code }))];
}

/// Leaves the fn as it is, but for a use of what the annotation refers to.
pub fn check_options(options: &Options, function: Function) {
    if options.has_expressions() {
        let start = start(options, Some(&function.signature.ident), Guard::AsyncRegion);
        insert_after_items(function.body, quote!(::core::mem::drop(#start);));
    }
}

fn statement(code: TokenStream) -> Stmt {
    Stmt::Expr(Expr::Verbatim(code), None)
}

fn insert_after_items(body: &mut Block, code: TokenStream) {
    let items = body.stmts.iter().take_while(|it| matches!(it, Stmt::Item(_))).count();
    body.stmts.insert(items, statement(code));
}

struct BodyWriter<'a> {
    function: Function<'a>,
    private: TokenStream,
    /// The variable that holds the guard. It is declared first, so it drops last.
    region: Ident,
    guard: Guard,
    /// The expression that gives the guard.
    start: TokenStream,
    /// An option's expression may use the arguments, and the items and imports of the body.
    starts_inside: bool,
}

impl BodyWriter<'_> {
    fn in_place(&mut self) -> TokenStream {
        let Self { private, region, .. } = self;
        if self.guard == Guard::AsyncRegion {
            let timed = quote!(#private::timed_await);
            awaits::time_each(self.function.body, &timed, &quote!(&mut #region));
        }
        let place = quote!(#region);
        // A start outside spares a copy of the guard, if it has the same names in scope.
        let may_define = |it: &Stmt| matches!(it, Stmt::Item(_) | Stmt::Macro(_));
        self.starts_inside &= parameters::any_may_own(self.function.signature)
            || self.function.body.stmts.iter().any(may_define);
        let declaration = self.declare(quote!(let mut #place;), self.start_in(&place));
        let body = self.arguments_and_body(Which::Owning);
        quote!(#declaration #body)
    }

    fn around_final_block(&mut self) {
        let Self { region, start, function, .. } = self;
        if let Some(future) = final_async_block(function.body) {
            *future = Expr::Verbatim(quote!(#region.around(#future)));
        }
        insert_after_items(function.body, quote!(let #region = #start;));
    }

    fn in_async_block(&mut self) -> TokenStream {
        let (private, region, slot) = (self.private.clone(), &self.region, own_variable("slot"));
        let (start, empty) = (&self.start, quote!(#private::RegionSlot::default()));
        let access = if self.starts_inside { quote!(#slot) } else { quote!(&mut #region) };
        let declaration = self.declare(
            quote!(let #region = #empty; let #slot = &#region;),
            quote!(#slot.start(#start);),
        );
        let (learn, teach) = self.return_type();
        // A value of type `!` would make its own `return` unreachable.
        let never_returns = matches!(self.function.returned_type(), Some(Type::Never(_)));
        let teach = (!never_returns).then_some(teach);
        let body = self.arguments_and_body(Which::All);
        let block = quote!({ #teach #body });
        let block = quote_spanned!(self.users_span()=> async move { #block });
        quote!(#declaration #learn #private::timed_await((#block, #access)).await)
    }

    fn in_closure(&mut self, shape: Shape) -> TokenStream {
        let (private, region, slot) =
            (self.private.clone(), self.region.clone(), own_variable("slot"));
        let guard = self.guard;
        let declaration = self.declare(
            quote!(let mut #region = #private::#guard::off(); let #slot = &mut #region;),
            self.start_in(&quote!((*#slot))),
        );
        let (returned, (learn, _)) = (own_variable("returned"), self.return_type());
        let body = self.arguments_and_body(Which::All);
        let block = quote!({ #body });
        let closure = quote_spanned!(self.users_span()=> move || { #block });
        let (call, value) = (quote!(#returned.of(#closure)), own_variable("value"));
        match shape {
            Shape::ReturnsOpaqueFuture => quote! {
                #declaration
                let #returned = #private::ReturnType::unknown();
                let #value = #call;
                #region.around(#value)
            },
            Shape::MayReturnBoxedFuture => quote! {
                #declaration #learn
                let #value = #private::Returned(#call);
                { use #private::NoBoxedFuture as _; #value.timed_by(#region) }
            },
            _ => quote!(#declaration #learn #call),
        }
    }

    /// For what must count as the user's code, in the user's edition.
    fn users_span(&self) -> Span {
        self.function.body.brace_token.span.open()
    }

    /// Starts the region here, or makes a place that the body starts it in.
    fn declare(&mut self, place: TokenStream, start_in_place: TokenStream) -> TokenStream {
        if self.starts_inside {
            insert_after_items(self.function.body, start_in_place);
            return place;
        }
        let start = self.start_in(&self.region.to_token_stream());
        quote!(let mut #start)
    }

    fn start_in(&self, place: &TokenStream) -> TokenStream {
        let start = &self.start;
        let run = (self.guard == Guard::AsyncRegion).then(|| quote!(#place.resume();));
        quote!(#place = #start; #run)
    }

    /// A closure or an async block has no declared type, which `?` and coercions need. A `return`
    /// that never runs learns the fn's type, and a second one teaches it to the block.
    fn return_type(&self) -> (TokenStream, TokenStream) {
        let (private, returned, value) =
            (&self.private, own_variable("returned"), own_variable("value"));
        let tie = quote! {
            if let ::core::option::Option::Some(#value) = #returned.none() { return #value; }
        };
        (quote!(let #returned = #private::ReturnType::unknown(); #tie), tie)
    }

    /// The user's block keeps its own scope, and its own braces, which carry its edition. It must
    /// end a block of ours, whose edition drops the last temporaries before the arguments. The
    /// label keeps its braces from counting as unused, and has their edition too.
    fn arguments_and_body(&mut self, which: Which) -> TokenStream {
        let label = Lifetime::new("'__mpiscope_body", self.users_span());
        let is_signature_read = self.function.meets_another_macro;
        let Function { signature, body, .. } = &mut self.function;
        let capture = (which == Which::All).then(|| parameters::capture_self(signature, body));
        let moves = parameters::move_into_body(signature, which, is_signature_read);
        quote!(#capture #moves #label: #body)
    }
}
