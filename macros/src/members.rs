//! Finds the fns that an annotation covers.

use proc_macro2::{TokenStream, TokenTree};
use syn::{
    Attribute, Block, ImplItem, Item, Meta, Signature, Token, TraitItem, TraitItemFn, parse_quote,
    punctuated::Punctuated,
};

use crate::{
    options::Options,
    shape::Function,
    syntax::{ends_in, has_attribute, is_among},
};

const ANNOTATIONS: &[&str] = &["region", "instrument_mpi"];

/// Attributes that are no macros, or whose macros leave a fn as it is.
#[rustfmt::skip]
const INERT_ATTRIBUTES: &[&str] = &[
    "allow", "automatically_derived", "cfg", "clippy", "cold", "deny", "deprecated", "doc",
    "expect", "export_name", "forbid", "ignore", "inline", "macro_use", "must_use", "no_mangle",
    "rustfmt", "should_panic", "target_feature", "test", "track_caller", "unsafe", "warn",
];

/// The item itself, or its members at any depth. Fns in the bodies of others are left out.
pub fn for_each_fn(options: &Options, item: &mut Item, visit: fn(&Options, Function)) {
    let walk = Walk { options, visit, meets_another_macro: false };
    match item {
        Item::Fn(it) => walk.visit(&it.attrs, &mut it.sig, &mut it.block),
        _ => walk.members(item),
    }
}

#[derive(Clone, Copy)]
struct Walk<'a> {
    options: &'a Options,
    visit: fn(&Options, Function),
    meets_another_macro: bool,
}

impl Walk<'_> {
    fn under(mut self, attributes: &[Attribute]) -> Self {
        self.meets_another_macro |= attributes.iter().any(|attribute| {
            let first = attribute.path().segments.first();
            !first.is_some_and(|first| is_among(&first.ident, INERT_ATTRIBUTES))
        });
        self
    }

    fn visit(&self, attributes: &[Attribute], signature: &mut Signature, body: &mut Block) {
        let Self { options, visit, meets_another_macro } = self.under(attributes);
        visit(options, Function { attributes, signature, body, meets_another_macro });
    }

    fn members(&self, item: &mut Item) {
        match item {
            Item::Impl(block) => {
                let walk = self.under(&block.attrs);
                for member in &mut block.items {
                    if let ImplItem::Fn(it) = member {
                        walk.member_fn(&mut it.attrs, &mut it.sig, &mut it.block);
                    }
                }
            }
            Item::Trait(block) => {
                for member in &mut block.items {
                    if let TraitItem::Fn(TraitItemFn { attrs, sig, default: Some(body), .. }) =
                        member
                    {
                        self.under(&block.attrs).member_fn(attrs, sig, body);
                    }
                }
            }
            Item::Mod(module) => {
                let members = module.content.iter_mut().flat_map(|(_, members)| members);
                members.for_each(|member| self.under(&module.attrs).module_member(member));
            }
            _ => {}
        }
    }

    fn module_member(&self, member: &mut Item) {
        let attributes = match member {
            Item::Fn(it) => return self.member_fn(&mut it.attrs, &mut it.sig, &mut it.block),
            Item::Impl(it) => &mut it.attrs,
            Item::Trait(it) => &mut it.attrs,
            Item::Mod(it) => &mut it.attrs,
            _ => return,
        };
        if self.covers(attributes) {
            self.members(member);
        }
    }

    fn member_fn(&self, attributes: &mut Vec<Attribute>, sig: &mut Signature, body: &mut Block) {
        if sig.constness.is_none() && !has_attribute(attributes, "naked") && self.covers(attributes)
        {
            self.visit(attributes, sig, body);
        }
    }

    /// A member's own annotation wins. If that is in a `cfg_attr`, only the compiler can tell
    /// whether there is one, so the member gets ours under the opposite condition.
    fn covers(&self, attributes: &mut Vec<Attribute>) -> bool {
        if attributes.iter().any(|attribute| ends_in(attribute.path(), ANNOTATIONS)) {
            return false;
        }
        let conditions: Vec<_> = attributes.iter().filter_map(condition_of_annotation).collect();
        if !conditions.is_empty() {
            let ours = self.options.attribute();
            attributes.insert(0, parse_quote!(#[cfg_attr(not(any(#(#conditions),*)), #ours)]));
        }
        conditions.is_empty()
    }
}

fn condition_of_annotation(attribute: &Attribute) -> Option<TokenStream> {
    let list = attribute.meta.require_list().ok().filter(|it| it.path.is_ident("cfg_attr"))?;
    let mut tokens = list.tokens.clone().into_iter();
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ',');
    let condition = tokens.by_ref().take_while(|token| !is_comma(token)).collect();
    let parser = Punctuated::<Meta, Token![,]>::parse_terminated;
    let applied = syn::parse::Parser::parse2(parser, tokens.collect()).ok()?;
    applied.iter().any(|it| ends_in(it.path(), ANNOTATIONS)).then_some(condition)
}
