//! Parses and checks what stands in an annotation's parentheses.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Error, Expr, Ident, LitInt, LitStr, Path, Result, Token,
    ext::IdentExt,
    parse::{ParseStream, Parser},
    parse_quote,
    visit_mut::VisitMut,
};

use crate::syntax::{KeepPrecedence, string_literal};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Region,
    InstrumentMpi,
    Scope,
}

#[derive(Default)]
pub struct Options {
    pub form: Form,
    /// What `#[instrument_mpi(...)]` names, without `MPI_`.
    pub function: Option<Ident>,
    pub name: Option<Expr>,
    pub level: u8,
    pub bytes_in: Option<Expr>,
    pub bytes_out: Option<Expr>,
    pub barrier: Option<Expr>,
    pub krate: TokenStream,
    /// `#[region(skip)]`, which keeps the annotation of an enclosing item away.
    pub skips: bool,
    written: TokenStream,
}

impl Options {
    /// `krate` holds unless the arguments name another.
    pub fn parse(form: Form, krate: TokenStream, arguments: TokenStream) -> Result<Self> {
        let mut options =
            Self { form, level: 1, krate, written: arguments.clone(), ..Self::default() };
        let parser = |input: ParseStream| {
            options.parse_positional(input)?;
            let mut seen: Vec<Ident> = Vec::new();
            if options.name.is_some() && form != Form::Scope {
                seen.push(parse_quote!(name));
            }
            while !input.is_empty() {
                let key = input.call(Ident::parse_any)?;
                if seen.contains(&key) {
                    return Err(Error::new(key.span(), format!("`{key}` is given twice")));
                }
                options.parse_value(&key, input)?;
                seen.push(key);
                separator(input)?;
            }
            Ok(())
        };
        parser.parse2(arguments)?;
        let Self { name, bytes_in, bytes_out, barrier, .. } = &mut options;
        for expression in [name, bytes_in, bytes_out, barrier].into_iter().flatten() {
            KeepPrecedence.visit_expr_mut(expression);
        }
        Ok(options)
    }

    /// The path of what generated code calls.
    pub fn private(&self) -> TokenStream {
        let krate = &self.krate;
        quote!(#krate::__private)
    }

    /// This annotation as an attribute, for another item.
    pub fn attribute(&self) -> TokenStream {
        let Self { krate, written, .. } = self;
        match self.form {
            Form::InstrumentMpi => quote!(#krate::instrument_mpi(#written)),
            _ => quote!(#krate::region(#written)),
        }
    }

    /// Whether an option of an attribute holds code of the user's.
    pub fn has_expressions(&self) -> bool {
        self.bytes_in.is_some() || self.bytes_out.is_some() || self.barrier.is_some()
    }

    fn parse_positional(&mut self, input: ParseStream) -> Result<()> {
        if self.form == Form::Scope {
            self.krate = input.call(Path::parse_mod_style)?.to_token_stream();
            separator(input)?;
            if input.is_empty() {
                return Err(Error::new(
                    input.span(),
                    "`scope!` needs a name, as in `scope!(\"assemble\")`",
                ));
            }
            self.name = Some(self.parse_scope_name(input)?);
            return Ok(());
        }
        if input.peek(LitStr) {
            self.parse_name(input)?;
            return separator(input);
        }
        if self.form == Form::Region && input.cursor().ident().is_some_and(|(it, _)| it == "skip") {
            let skip: Ident = input.parse()?;
            self.skips = true;
            let is_alone = input.parse::<Option<Token![,]>>().is_ok() && input.is_empty();
            let error = || Error::new(skip.span(), "`skip` stands alone, as in `#[region(skip)]`");
            return is_alone.then_some(()).ok_or_else(error);
        }
        if self.form == Form::InstrumentMpi && input.peek(Ident) && !input.peek2(Token![=]) {
            let function: Ident = input.parse()?;
            let spelt = function.to_string();
            let variant =
                spelt.strip_prefix("MPI_").filter(|rest| rest.starts_with(char::is_alphabetic));
            self.function =
                Some(variant.map_or(function.clone(), |rest| Ident::new(rest, function.span())));
            return separator(input);
        }
        Ok(())
    }

    fn parse_name(&mut self, input: ParseStream) -> Result<()> {
        let name: LitStr = input.parse()?;
        self.name = Some(parse_quote!(#name));
        Ok(())
    }

    /// Any string, or a literal and the arguments that `format!` fills it with.
    fn parse_scope_name(&self, input: ParseStream) -> Result<Expr> {
        let name: Expr = input.parse()?;
        separator(input)?;
        let mut arguments: Vec<Expr> = Vec::new();
        let template = string_literal(&name);
        while !input.is_empty() && self.is_format_argument(input, template.as_deref()) {
            let mut argument = input.parse()?;
            KeepPrecedence.visit_expr_mut(&mut argument);
            arguments.push(argument);
            separator(input)?;
        }
        let private = self.private();
        match (&arguments[..], template) {
            ([], _) => Ok(name),
            (_, Some(_)) => Ok(parse_quote!(#private::format!(#name, #(#arguments),*))),
            ([first, ..], None) => {
                let message = "only a literal name takes arguments, as in `scope!(\"grid {}\", n)`";
                Err(Error::new_spanned(first, message))
            }
        }
    }

    /// `key = value` is an option, or a misspelt one, unless only the template knows the key.
    fn is_format_argument(&self, input: ParseStream, template: Option<&str>) -> bool {
        let is_pair = input.peek2(Token![=]) && !input.peek2(Token![==]);
        let Some((key, _)) = input.cursor().ident().filter(|_| is_pair) else { return true };
        let uses = [format!("{{{key}}}"), format!("{{{key}:"), format!("{key}$")];
        !self.keys().contains(&key.to_string().as_str())
            && template.is_some_and(|template| uses.iter().any(|it| template.contains(it)))
    }

    fn keys(&self) -> &'static [&'static str] {
        match (self.form, &self.function) {
            (Form::Scope, _) => &["level", "bytes_in", "bytes_out", "barrier", "crate"],
            (_, Some(_)) => &["bytes_in", "bytes_out", "crate"],
            _ => &["name", "level", "bytes_in", "bytes_out", "barrier", "crate"],
        }
    }

    fn parse_value(&mut self, key: &Ident, input: ParseStream) -> Result<()> {
        let spelt = key.to_string();
        if !self.keys().contains(&spelt.as_str()) {
            let expected = self.keys().join("`, `");
            return Err(Error::new(
                key.span(),
                format!("unknown option `{key}`; expected one of `{expected}`"),
            ));
        }
        if input.parse::<Token![=]>().is_err() {
            return Err(Error::new(
                key.span(),
                format!("`{key}` needs a value, as in `{key} = ...`"),
            ));
        }
        match spelt.as_str() {
            "name" => self.parse_name(input)?,
            "level" => {
                let level: LitInt = input.parse()?;
                let valid = level.base10_parse().ok().filter(|level| (1..=3).contains(level));
                self.level =
                    valid.ok_or_else(|| Error::new(level.span(), "`level` must be 1, 2 or 3"))?;
            }
            "bytes_in" => self.bytes_in = Some(input.parse()?),
            "bytes_out" => self.bytes_out = Some(input.parse()?),
            "barrier" => self.barrier = Some(input.parse()?),
            _ => self.krate = input.call(Path::parse_mod_style)?.to_token_stream(),
        }
        Ok(())
    }
}

fn separator(input: ParseStream) -> Result<()> {
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    Ok(())
}
