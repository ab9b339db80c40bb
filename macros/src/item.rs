//! Checks that an item can be annotated, and writes it out again.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Error, Item, Result, TraitItemFn, visit_mut::VisitMut};

use crate::{body, members::for_each_fn, options::Options, syntax::KeepPrecedence};

pub fn annotate(options: &Options, tokens: TokenStream) -> Result<TokenStream> {
    let mut timed = match syn::parse2::<Item>(tokens.clone()) {
        Ok(item @ (Item::Fn(_) | Item::Impl(_) | Item::Trait(_) | Item::Mod(_))) => item,
        _ if syn::parse2::<TraitItemFn>(tokens.clone()).is_ok() => {
            let message = "this fn has no body to time; annotate its implementations";
            return Err(Error::new_spanned(tokens.into_iter().last(), message));
        }
        Ok(_) => {
            let message = "this attribute goes on a fn, an impl block, a trait or an inline module";
            return Err(Error::new(Span::call_site(), message));
        }
        // The compiler explains a syntax error better than we could.
        Err(_) => return Ok(tokens),
    };
    check(options, &timed)?;
    KeepPrecedence.visit_item_mut(&mut timed);

    // Clippy judges how a fn uses its arguments and what its body looks like, and rustdoc shows
    // its patterns. Neither runs it, so they get it as it was written.
    let written = if options.has_expressions() {
        let mut written = timed.clone();
        for_each_fn(options, &mut written, body::check_options);
        quote!(#written)
    } else {
        tokens
    };
    for_each_fn(options, &mut timed, body::time);
    // Rustdoc reads a `cfg` that stays on the item as a condition of the user's. It leaves out
    // `doc`, and would skip the doctests as those of an item that only clippy sees.
    Ok(quote! {
        #[cfg_attr(not(any(clippy, doc)), cfg(any()))] #written
        #[cfg(not(any(clippy, doc)))] #timed
    })
}

fn check(options: &Options, item: &Item) -> Result<()> {
    if let Item::Fn(function) = item {
        let message = "a const fn can't be timed: it may run at compile time";
        return function.sig.constness.map_or(Ok(()), |it| Err(Error::new_spanned(it, message)));
    }
    if let Some(name) = &options.name {
        let message = "each fn in here needs a name of its own; put the name on the fn";
        return Err(Error::new_spanned(name, message));
    }
    let message = "an MPI operation is a single fn; put this on the fn";
    options.function.as_ref().map_or(Ok(()), |it| Err(Error::new_spanned(it, message)))
}
