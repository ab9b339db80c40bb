//! Writes the expression that starts a region. All logic is in plain functions behind
//! `mpiscope_annotations::__private`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Ident, ext::IdentExt, spanned::Spanned};

use crate::{
    functions,
    options::{Form, Options},
    syntax::string_literal,
};

/// The type of a region's guard.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    Region,
    AsyncRegion,
}

impl ToTokens for Guard {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Self::Region => quote!(Region),
            Self::AsyncRegion => quote!(AsyncRegion),
        });
    }
}

/// An error in our code around an expression points at that expression, but lints know it as ours.
fn beside(expression: &impl Spanned) -> Span {
    Span::call_site().located_at(expression.span())
}

/// An expression that starts the region and gives its guard.
pub fn start(options: &Options, function: Option<&Ident>, guard_type: Guard) -> TokenStream {
    let Options { level, .. } = options;
    let private = options.private();

    let none = quote!(::core::option::Option::None);
    let written_name = options.name.as_ref().map(string_literal);
    let is_named_at_run_time = written_name == Some(None);
    let (name, inner_item, run_time_name) = match (written_name, function) {
        (Some(Some(name)), _) => (name, none.clone(), none.clone()),
        (None, Some(function)) => {
            let inner_item = quote!(::core::option::Option::Some({
                extern "C" fn here() -> #private::Text<'static> {
                    #private::Text::new(::core::any::type_name_of_val(&here).as_bytes())
                }
                here
            }));
            (function.unraw().to_string(), inner_item, none.clone())
        }
        _ => {
            let name = &options.name;
            let text =
                quote_spanned!(beside(name)=> ::core::convert::AsRef::<str>::as_ref(&(#name)));
            ("scope".into(), none.clone(), quote!(::core::option::Option::Some(#text)))
        }
    };
    let (kind, mpi_name) = match (&options.function, options.form) {
        (Some(function), _) => {
            let id = functions::id_of(function);
            (quote!(Operation(#id)), format!("MPI_{function}"))
        }
        (None, Form::InstrumentMpi) => (quote!(TracesMpi), String::new()),
        (None, _) => (quote!(Region), String::new()),
    };
    let [bytes_in, bytes_out] = [&options.bytes_in, &options.bytes_out].map(|bytes| match bytes {
        Some(bytes) => {
            let convert = quote_spanned!(beside(bytes)=> ByteCount::to_u64(#bytes));
            quote!(::core::option::Option::Some(#private::#convert))
        }
        None => none.clone(),
    });
    let values = quote!(#private::OptionValues { name: #run_time_name, bytes_in: #bytes_in, bytes_out: #bytes_out });

    let has_values =
        options.bytes_in.is_some() || options.bytes_out.is_some() || is_named_at_run_time;
    let open = match (&options.barrier, has_values) {
        (Some(comm), _) => {
            let comm = quote_spanned!(beside(comm)=> raw_comm!((#comm).mpiscope_borrow_once()));
            let values = quote!(__MPISCOPE_SITE.after_barrier(#values, #private::#comm));
            quote!(#private::#guard_type::open(&__MPISCOPE_SITE, &#values))
        }
        (None, true) => quote!(#private::#guard_type::open(&__MPISCOPE_SITE, &#values)),
        (None, false)
            if options.form == Form::InstrumentMpi || guard_type == Guard::AsyncRegion =>
        {
            quote!(#private::#guard_type::open(&__MPISCOPE_SITE, &#private::OptionValues::NONE))
        }
        (None, false) => quote!(#private::#guard_type::open_plain(&__MPISCOPE_SITE)),
    };
    let import = options.barrier.as_ref().map(|_| quote!(use #private::BorrowOnce as _;));
    quote!({
        #import
        static __MPISCOPE_SITE: #private::AnnotationSite = #private::AnnotationSite::new(
            &__MPISCOPE_SITE,
            #name,
            #inner_item,
            (#private::SiteKind::#kind, #mpi_name),
            #has_values,
            (::core::module_path!(), ::core::file!(), ::core::line!()),
        );
        if #private::is_on(#level) { #open } else { #private::#guard_type::off() }
    })
}
