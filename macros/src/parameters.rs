//! Moves a fn's arguments into variables, so that they drop before its region ends.
//!
//! They move in order, so they still drop in the order of the bare fn. `self` can't be moved to a
//! variable of that name; a closure or an async block has to take it.
//!
//! Renaming `self` is no way out, as it would change the text of an `assert!`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Attribute, Block, Expr, FnArg, GenericArgument, Ident, Pat, PatIdent, PatType, PathArguments,
    ReceiverKind, Signature, Token, Type, parse_quote,
};

use crate::syntax::{any_expression, any_ident, ends_in, mentions, own_variable, ungrouped};

const PRIMITIVES: &[&str] = &[
    "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32",
    "u64", "u128", "usize",
];

/// Whether dropping it may do anything, as far as its spelling tells.
fn may_own(written: &Type) -> bool {
    match ungrouped(written) {
        Type::Reference(_) | Type::Ptr(_) | Type::FnPtr(_) => false,
        Type::Array(array) => may_own(&array.elem),
        Type::Tuple(tuple) => tuple.elems.iter().any(may_own),
        Type::Path(named) => match named.path.segments.last().map(|last| &last.arguments) {
            Some(PathArguments::AngleBracketed(of)) if ends_in(&named.path, &["Pin", "Option"]) => {
                !matches!(of.args.first(), Some(GenericArgument::Type(inner)) if !may_own(inner))
            }
            _ => named.path.segments.len() > 1 || !ends_in(&named.path, PRIMITIVES),
        },
        _ => true,
    }
}

/// Apart from `self`.
pub fn any_may_own(signature: &Signature) -> bool {
    signature.inputs.iter().any(|input| matches!(input, FnArg::Typed(it) if may_own(&it.ty)))
}

/// The `self` of a method that takes it by value.
pub fn owned_self(signature: &Signature) -> Option<Token![self]> {
    let receiver = signature.receiver()?;
    let is_owned = match &receiver.kind {
        ReceiverKind::Value => true,
        ReceiverKind::Typed(_, written) => may_own(written),
        _ => false,
    };
    is_owned.then_some(receiver.self_token)
}

/// Has the closure or async block that this goes in take all of an owned `self`.
pub fn capture_self(signature: &Signature, body: &mut Block) -> Option<TokenStream> {
    let this = owned_self(signature)?;
    // The compiler calls a last assignment to a captured value unread, though `Drop` reads it,
    // unless the closure itself drops that value somewhere.
    let drops = (any_expression(body, assigns_to_self)
        && signature.receiver()?.mutability.is_some())
    .then(|| quote!(if false { (#this) = ::core::convert::identity(#this); }));
    Some(quote!(#drops let _ = &#this;))
}

fn assigns_to_self(expression: &Expr) -> bool {
    match expression {
        Expr::Assign(assignment) => mentions(&assignment.left, &["self"]),
        Expr::Binary(operation) => {
            let operator = operation.op.to_token_stream().to_string();
            let assigns =
                operator.ends_with('=') && !["==", "!=", "<=", ">="].contains(&&*operator);
            assigns && mentions(&operation.left, &["self"])
        }
        _ => false,
    }
}

/// Whether this code names every argument that may own something.
pub fn are_all_named_in(signature: &Signature, code: &dyn ToTokens) -> bool {
    let is_named = |name: &Ident| any_ident(code, &|ident| ident == name);
    signature.inputs.iter().all(|input| match input {
        FnArg::Receiver(receiver) => {
            owned_self(signature).is_none() || is_named(&receiver.self_token.into())
        }
        FnArg::Typed(parameter) => {
            !may_own(&parameter.ty) || plain_name(&parameter.pat).is_some_and(is_named)
        }
    })
}

/// `x` or `mut x`. A name in capitals may be a unit struct, which binds nothing.
fn plain_name(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(PatIdent { by_ref: None, subpat: None, ident, .. }) => {
            (!ident.to_string().starts_with(char::is_uppercase)).then_some(ident)
        }
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Which {
    Owning,
    /// For a closure or an async block, where a captured variable would be linted differently.
    All,
}

/// The statements that move them. Another attribute's macro may read the names in the signature,
/// and then `is_signature_read` keeps each of those where it is.
pub fn move_into_body(
    signature: &mut Signature,
    which: Which,
    is_signature_read: bool,
) -> TokenStream {
    let mut parameters: Vec<&mut PatType> = (signature.inputs.iter_mut())
        .filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None })
        .filter(|parameter| which == Which::All || may_own(&parameter.ty))
        .collect();
    // One that stays drops after those that move, so all before it must stay too.
    let must_stay = |parameter: &&mut PatType| {
        is_signature_read
            && plain_name(&parameter.pat).is_none()
            && !matches!(*parameter.pat, Pat::Wild(_))
    };
    let first = parameters.iter().rposition(must_stay).map_or(0, |last| last + 1);
    let moved = parameters.iter_mut().enumerate().skip(first);
    moved.map(|(at, parameter)| move_one(parameter, at, is_signature_read)).collect()
}

fn move_one(parameter: &mut PatType, at: usize, is_signature_read: bool) -> TokenStream {
    let (attributes, pattern) = (parameter.attrs.clone(), parameter.pat.clone());
    parameter.attrs.iter_mut().for_each(expect_no_lint);
    let attributes: Vec<_> = attributes.iter().filter(|it| suits_a_statement(it)).collect();
    let conditions: Vec<_> = attributes.iter().filter(|it| it.path().is_ident("cfg")).collect();

    if let Some(name) = plain_name(&pattern) {
        *parameter.pat = parse_quote!(#name);
        // The other macro may be its only user.
        let used = is_signature_read.then(|| quote!(#(#conditions)* let _ = &#name;));
        return quote!(#(#attributes)* let #pattern = #name; #used);
    }
    // What the pattern leaves unbound drops with this variable, after what it binds.
    let whole = own_variable(&format!("argument_{at}"));
    *parameter.pat = parse_quote!(#whole);
    quote! {
        #(#conditions)* let mut #whole = #whole;
        #(#attributes)* let #pattern = #whole;
    }
}

/// Any other attribute of a parameter is meant for another macro.
fn suits_a_statement(attribute: &Attribute) -> bool {
    ends_in(attribute.path(), &["cfg", "cfg_attr", "allow", "expect", "warn", "deny", "forbid"])
}

/// The expected lint now comes from the variable, and the parameter may not raise it.
fn expect_no_lint(attribute: &mut Attribute) {
    if let syn::Meta::List(list) = &mut attribute.meta
        && list.path.is_ident("expect")
    {
        list.path = parse_quote!(allow);
    }
}
