//! `#[derive(Wire)]`: a struct travels as its fields, in order.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Attribute, Data, DeriveInput, Error, Path, Result, parse_quote, spanned::Spanned};

use crate::syntax::own_variable;

pub fn derive(mut input: DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        let message = "only a struct can derive `Wire`; put a number for this one in a struct";
        return Err(Error::new(input.ident.span(), message));
    };
    let krate = crate_path(&input.attrs)?;
    let wire = quote!(#krate::reduction::Wire);
    let members: Vec<_> = data.fields.members().collect();
    // A field that can't travel is blamed at its type.
    let fields: Vec<_> = (data.fields.iter().map(|field| &field.ty))
        .map(|kind| quote_spanned!(Span::call_site().located_at(kind.span())=> <#kind as #wire>))
        .collect();

    // Bounds on the fields, not on the parameters, so that a unit in a `PhantomData` needs none.
    if !input.generics.params.is_empty() {
        let bounds = &mut input.generics.make_where_clause().predicates;
        bounds.push(parse_quote!(Self: ::core::marker::Copy + ::core::marker::Send + 'static));
        for kind in data.fields.iter().map(|field| &field.ty) {
            bounds.push(parse_quote!(#kind: #wire));
        }
    }
    let (name, (parameters, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    let bytes = own_variable("bytes");
    Ok(quote! {
        #[automatically_derived]
        impl #parameters #wire for #name #arguments #bounds {
            const BYTES: ::core::primitive::usize = 0 #(+ #fields::BYTES)*;

            fn write(&self, #bytes: &mut &mut [::core::primitive::u8]) {
                // The braces copy each field, as one of a packed struct can't be borrowed.
                #(#fields::write(&{ self.#members }, #bytes);)*
            }

            fn read(#bytes: &mut &[::core::primitive::u8]) -> Self {
                Self { #(#members: #fields::read(#bytes)),* }
            }
        }
    })
}

/// From `#[wire(crate = path)]`.
fn crate_path(attributes: &[Attribute]) -> Result<Path> {
    let mut krate = parse_quote!(::mpiscope);
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("wire")) {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("crate") {
                return Err(option.error("unknown option; expected `crate`"));
            }
            krate = option.value()?.call(Path::parse_mod_style)?;
            Ok(())
        })?;
    }
    Ok(krate)
}
