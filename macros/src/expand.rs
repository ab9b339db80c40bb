//! Writes the code of an annotation. All logic is in plain functions behind `mpiscope::__private`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Block, Expr, ExprLit, Ident, Lit, ReturnType, Signature, Stmt, Type,
    ext::IdentExt,
    parse_quote,
    spanned::Spanned,
    visit_mut::{self, VisitMut},
};

use crate::options::{Form, Options};

pub fn scope(options: &Options) -> TokenStream {
    start(options, None, quote!(Region))
}

pub fn function(options: &Options, signature: &Signature, body: &mut Block) {
    let guard = Ident::new("__mpiscope_region", Span::mixed_site());
    let start = |guard_type| start(options, Some(&signature.ident), guard_type);
    if signature.asyncness.is_some() {
        let (start, hint) = (start(quote!(AsyncRegion)), return_type_hint(&signature.output));
        let statements = &body.stmts;
        body.stmts = parse_quote! {
            let #guard = #start;
            #guard.around(async move { #hint #(#statements)* }).await
        };
    } else if let Some(future) = returned_future(body) {
        // The options may use arguments that the future takes over, so they come first.
        let start = start(quote!(AsyncRegion));
        let inner = std::mem::replace(future, Expr::PLACEHOLDER);
        *future = parse_quote!(#guard.around(#inner));
        body.stmts.insert(0, parse_quote!(let #guard = #start;));
    } else {
        let start = start(quote!(Region));
        body.stmts.insert(0, parse_quote!(let #guard = #start;));
    }
}

/// The async block that the fn returns, bare or in `Box::pin`, as async-trait writes it.
fn returned_future(body: &mut Block) -> Option<&mut Expr> {
    let Some(Stmt::Expr(last, None)) = body.stmts.last_mut() else { return None };
    let future = match last {
        Expr::Call(call) => call.args.first_mut().filter(|_| is_box_pin(&call.func))?,
        _ => last,
    };
    matches!(future, Expr::Async(_)).then_some(future)
}

fn is_box_pin(callee: &Expr) -> bool {
    let Expr::Path(callee) = callee else { return false };
    let mut names = callee.path.segments.iter().rev().map(|segment| &segment.ident);
    names.next().is_some_and(|name| name == "pin") && names.next().is_some_and(|name| name == "Box")
}

/// An async block has no declared type, which `?` and coercions need; a dead `return` gives it one.
fn return_type_hint(output: &ReturnType) -> TokenStream {
    struct EraseOpaque;
    impl VisitMut for EraseOpaque {
        fn visit_type_mut(&mut self, found: &mut Type) {
            match found {
                Type::ImplTrait(_) => *found = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, found),
            }
        }
    }
    let ReturnType::Type(_, returned) = output else { return quote!() };
    if let Type::Never(_) = **returned {
        return quote!();
    }
    let mut returned = Type::clone(returned);
    EraseOpaque.visit_type_mut(&mut returned);
    let value = Ident::new("__mpiscope_returned", Span::mixed_site());
    quote! {
        #[allow(unreachable_code, clippy::all, clippy::pedantic)]
        if false {
            let #value: #returned = loop {};
            return #value;
        }
    }
}

fn literal(name: &Expr) -> Option<String> {
    match name {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        // What a `macro_rules` passes on as `$name:expr`.
        Expr::Group(group) => literal(&group.expr),
        _ => None,
    }
}

/// An expression that starts the region and gives its guard.
fn start(options: &Options, function: Option<&Ident>, guard_type: TokenStream) -> TokenStream {
    let Options { krate, level, .. } = options;
    let private = quote!(#krate::__private);

    let written_name = options.name.as_ref().map(literal);
    let (name, naming, run_time_name) = match (written_name, function) {
        (Some(Some(name)), _) => (name, quote!(Chosen), quote!(::core::option::Option::None)),
        (None, Some(function)) => {
            let origin = quote!({
                fn here() -> &'static str {
                    ::core::any::type_name_of_val(&here)
                }
                here
            });
            (
                function.unraw().to_string(),
                quote!(AfterFn(#origin)),
                quote!(::core::option::Option::None),
            )
        }
        _ => {
            let name = &options.name;
            let text =
                quote_spanned!(name.span()=> ::core::convert::AsRef::<str>::as_ref(&(#name)));
            ("scope".into(), quote!(AtRunTime), quote!(::core::option::Option::Some(#text)))
        }
    };
    let kind = match (&options.function, options.form) {
        (Some(function), _) => quote!(Operation(#krate::MpiFunction::#function)),
        (None, Form::InstrumentMpi) => quote!(TracesMpi),
        (None, _) => quote!(Region),
    };
    let [bytes_in, bytes_out] = [&options.bytes_in, &options.bytes_out].map(|bytes| match bytes {
        Some(bytes) => {
            let convert = quote_spanned!(bytes.span()=> ByteCount::to_u64(#bytes));
            quote!(::core::option::Option::Some(#private::#convert))
        }
        None => quote!(::core::option::Option::None),
    });
    let values = quote!(#private::OptionValues { name: #run_time_name, bytes_in: #bytes_in, bytes_out: #bytes_out });

    let has_values =
        options.bytes_in.is_some() || options.bytes_out.is_some() || is_named_at_run_time(options);
    let open = match (&options.barrier, has_values) {
        (Some(comm), _) => quote! {
            #private::#guard_type::open_phase(&__MPISCOPE_SITE, #values, #private::barrier_over!(#comm))
        },
        (None, true) => quote!(#private::#guard_type::open(&__MPISCOPE_SITE, &#values)),
        (None, false) if options.form == Form::InstrumentMpi => {
            quote!(#private::#guard_type::open(&__MPISCOPE_SITE, &#private::OptionValues::NONE))
        }
        (None, false) => quote!(#private::#guard_type::open_plain(&__MPISCOPE_SITE)),
    };
    quote!({
        static __MPISCOPE_SITE: #private::AnnotationSite = #private::AnnotationSite::new(
            &__MPISCOPE_SITE,
            #name,
            #private::Naming::#naming,
            #private::SiteKind::#kind,
            #has_values,
            (::core::module_path!(), ::core::file!(), ::core::line!()),
        );
        if #private::is_on(#level) { #open } else { #private::#guard_type::off() }
    })
}

fn is_named_at_run_time(options: &Options) -> bool {
    options.name.as_ref().is_some_and(|name| literal(name).is_none())
}
