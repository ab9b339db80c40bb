//! Looks up the function that `#[instrument_mpi(...)]` names, in the table of MPI functions.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Ident;

/// A link to the one in `mpiscope-core`, which a library that only annotates doesn't depend on.
const TABLE: &str = include_str!("../mpi-functions.txt");

/// Each function's name without `MPI_`, in the order of their IDs.
fn names() -> impl Iterator<Item = &'static str> {
    let rows = TABLE.lines().filter(|line| !line.starts_with('#'));
    rows.filter_map(|row| Some(row.split('|').nth(1)?.trim()))
}

/// An expression for its ID. For a misspelt name it is an error, in which the compiler suggests
/// the right one.
pub fn id_of(function: &Ident) -> TokenStream {
    if let Some(id) = names().position(|name| function == name) {
        let id = id as u16;
        return quote!(#id);
    }
    let variants = names().map(|name| Ident::new(name, Span::call_site()));
    quote!({
        enum KnownMpiFunction { #(#variants),* }
        KnownMpiFunction::#function as u16
    })
}
