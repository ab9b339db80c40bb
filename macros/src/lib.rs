//! The attributes and the derive of mpiscope. Use them through `mpiscope` or
//! `mpiscope-annotations`, which document them.
//!
//! An attribute can't tell which crate it was imported from, and its code must name that crate. So
//! each of the two has a pair of its own.

mod awaits;
mod body;
mod functions;
mod item;
mod members;
mod mpi_test;
mod options;
mod parameters;
mod shape;
mod start;
mod syntax;
mod wire;

use proc_macro::TokenStream;
use quote::quote;

use options::{Form, Options};
use start::Guard;

#[proc_macro_attribute]
pub fn region(arguments: TokenStream, item: TokenStream) -> TokenStream {
    annotate(Form::Region, quote!(::mpiscope), arguments, item)
}

#[proc_macro_attribute]
pub fn instrument_mpi(arguments: TokenStream, item: TokenStream) -> TokenStream {
    annotate(Form::InstrumentMpi, quote!(::mpiscope), arguments, item)
}

#[proc_macro_attribute]
pub fn library_region(arguments: TokenStream, item: TokenStream) -> TokenStream {
    annotate(Form::Region, quote!(::mpiscope_annotations), arguments, item)
}

#[proc_macro_attribute]
pub fn library_instrument_mpi(arguments: TokenStream, item: TokenStream) -> TokenStream {
    annotate(Form::InstrumentMpi, quote!(::mpiscope_annotations), arguments, item)
}

#[proc_macro_attribute]
pub fn mpi_test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = mpi_test::expand(arguments.into(), item.into());
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Behind `scope!`, which puts its crate's path and a comma first.
#[doc(hidden)]
#[proc_macro]
pub fn scope(arguments: TokenStream) -> TokenStream {
    match Options::parse(Form::Scope, quote!(crate), arguments.into()) {
        Ok(options) => start::start(&options, None, Guard::Region).into(),
        Err(error) => error.into_compile_error().into(),
    }
}

#[proc_macro_derive(Wire, attributes(wire))]
pub fn wire(item: TokenStream) -> TokenStream {
    let derived = syn::parse(item).and_then(wire::derive);
    derived.unwrap_or_else(syn::Error::into_compile_error).into()
}

fn annotate(
    form: Form,
    krate: proc_macro2::TokenStream,
    arguments: TokenStream,
    item: TokenStream,
) -> TokenStream {
    let annotate = |options: Options| match options.skips {
        true => Ok(item.clone().into()),
        false => item::annotate(&options, item.clone().into()),
    };
    match Options::parse(form, krate, arguments.into()).and_then(annotate) {
        Ok(annotated) => annotated.into(),
        // Keeping the item spares the user an error at each of its uses.
        Err(error) => [error.into_compile_error().into(), item].into_iter().collect(),
    }
}
