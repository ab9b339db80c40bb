//! `#[mpi_test]`: wraps a fn in a `#[test]` that launches it on several ranks.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Error, Expr, FnArg, ItemFn, LitStr, Path, Result, Type, parse::Parser, parse_quote};

struct TestOptions {
    ranks: Option<Expr>,
    timeout: Option<LitStr>,
    threading: Option<Expr>,
    krate: Path,
}

impl TestOptions {
    fn parse(arguments: TokenStream) -> Result<Self> {
        let mut options =
            Self { ranks: None, timeout: None, threading: None, krate: parse_quote!(::mpiscope) };
        let parser = syn::meta::parser(|option| {
            match option.path.get_ident().map(ToString::to_string).as_deref() {
                Some("ranks") => options.ranks = Some(option.value()?.parse()?),
                Some("timeout") => options.timeout = Some(option.value()?.parse()?),
                Some("threading") => options.threading = Some(option.value()?.parse()?),
                Some("crate") => options.krate = option.value()?.parse()?,
                _ => {
                    return Err(option.error("expected `ranks`, `timeout`, `threading` or `crate`"));
                }
            }
            Ok(())
        });
        parser.parse2(arguments)?;
        Ok(options)
    }
}

pub fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let TestOptions { ranks, timeout, threading, krate } = TestOptions::parse(arguments)?;
    let mut body: ItemFn = syn::parse2(item)?;
    if let Some(keyword) = body.sig.asyncness {
        return Err(Error::new_spanned(keyword, "an MPI test can't be async: block on it inside"));
    }
    if body.attrs.iter().any(|attribute| attribute.path().is_ident("test")) {
        return Err(Error::new(Span::call_site(), "`#[mpi_test]` replaces `#[test]`: remove that"));
    }
    let private = quote!(#krate::__private);
    let world = match Vec::from_iter(&body.sig.inputs)[..] {
        [] => None,
        [FnArg::Typed(one)] if matches!(*one.ty, Type::Reference(_)) => {
            Some(quote!(&#private::test_world()))
        }
        [FnArg::Typed(_)] => Some(quote!(#private::test_world())),
        _ => {
            let message =
                "an MPI test takes nothing, or the world, as in `world: &impl Communicator`";
            return Err(Error::new_spanned(&body.sig.inputs, message));
        }
    };
    let ranks = match ranks {
        Some(list @ Expr::Array(_)) => quote!(#list),
        Some(count) => quote!([#count]),
        None => quote!([2]),
    };
    let (timeout, threading) = (timeout.into_iter(), threading.into_iter());
    // Others, such as `#[region]` or `#[allow]`, are meant for the body.
    let is_for_harness = |attribute: &mut syn::Attribute| {
        ["ignore", "should_panic", "cfg", "doc"].iter().any(|name| attribute.path().is_ident(name))
    };
    let of_test = Vec::from_iter(body.attrs.extract_if(.., is_for_harness));
    let name = &body.sig.ident;
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#of_test)*
        fn #name() {
            #body
            #private::with_bench_feature! {
                #private::MpiTest::new(::core::module_path!(), ::core::stringify!(#name), &#ranks)
                    #(.timeout(#timeout))*
                    #(.threading(#threading))*
                    .run(|| #name(#world));
            }
        }
    })
}
