//! The function under the attribute. The compiler judges its types; this refuses the rest.

use proc_macro2::{Span, TokenStream};
use syn::{
    Attribute, Error, FnArg, Ident, ReturnType, Safety, Signature, Type, TypeParamBound,
    Visibility,
    parse::{Parse, ParseStream},
    spanned::Spanned,
};

const NOT_GENERIC: &str =
    "a job handler cannot be generic; write a concrete type, or call this from a handler that does";

pub(crate) struct Function {
    pub(crate) ident: Ident,
    pub(crate) arguments: Vec<Type>,
    /// Where a wrong return type is reported.
    pub(crate) output: Span,
    pub(crate) is_async: bool,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        input.call(Attribute::parse_outer)?;
        input.parse::<Visibility>()?;
        let start = input.span();
        let signature: Signature = input.parse().map_err(|_| {
            Error::new(
                start,
                "`#[job_handler]` goes on a function, such as `fn settle() {}`",
            )
        })?;
        // The body is the compiler's to read, so a half-typed one still gets its own diagnostics.
        input.parse::<TokenStream>()?;

        let arguments = signature
            .inputs
            .iter()
            .map(argument)
            .collect::<syn::Result<_>>()?;
        if !signature.generics.params.is_empty() {
            return Err(Error::new_spanned(&signature.generics, NOT_GENERIC));
        }
        if let Safety::Unsafe(token) = signature.safety {
            let message = "a job handler cannot be `unsafe`; put an `unsafe` block in its body";
            return Err(Error::new_spanned(token, message));
        }
        let (output, returns_future) = match &signature.output {
            ReturnType::Default => (signature.ident.span(), false),
            ReturnType::Type(_, ty) => (ty.span(), is_impl_future(ty)),
        };
        Ok(Self {
            ident: signature.ident,
            arguments,
            output,
            is_async: signature.asyncness.is_some() || returns_future,
        })
    }
}

fn argument(input: &FnArg) -> syn::Result<Type> {
    match input {
        FnArg::Receiver(receiver) => Err(Error::new_spanned(
            receiver,
            "a job handler cannot take `self`; write a free function that takes `State<T>`, and \
             give the value to the executor's builder with `.state(value)`",
        )),
        FnArg::Typed(typed) => match &*typed.ty {
            ty @ Type::ImplTrait(_) => Err(Error::new_spanned(ty, NOT_GENERIC)),
            ty => Ok(ty.clone()),
        },
    }
}

fn is_impl_future(ty: &Type) -> bool {
    let Type::ImplTrait(opaque) = ty else {
        return false;
    };
    opaque.bounds.iter().any(|bound| {
        matches!(bound, TypeParamBound::Trait(bound)
            if bound.path.segments.last().is_some_and(|last| last.ident == "Future"))
    })
}
