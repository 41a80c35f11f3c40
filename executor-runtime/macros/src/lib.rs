//! The `#[job_handler]` attribute. Use it through `executor_runtime`, which its expansion names.

mod attribute;
mod function;
mod values;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{ext::IdentExt, spanned::Spanned};

use crate::{attribute::Attribute, function::Function};

/// Registers a sync or async function as a job. The function itself is left as it is.
///
/// It takes any of `JobContext`, `State<T>` and `Params<T>` in any order, and returns `()`, a
/// string, or a `Result` of either. The job is named after the function, unless a name comes first:
/// `#[job_handler("settle", cron = "0 0/5 * * * ?", shards = 8, timeout = "20m")]`.
///
/// | Key | Value | Default |
/// |---|---|---|
/// | `cron` | A Quartz or Unix expression | It runs only when triggered |
/// | `every` | An interval such as `"30s"`, in place of `cron` | |
/// | `zone` | The IANA zone of `cron`, such as `"Europe/Paris"` | The config's, or the system's |
/// | `shards` | How many runs one fire makes | `1` |
/// | `shard_params` | A parameter for each shard: `["eu", "us"]` or `"0=eu,1=us"` | None |
/// | `params` | The parameters of a trigger that brings none | `""` |
/// | `pool` | The pool that runs it | `"default"` |
/// | `timeout` | A limit for each run, such as `"20m"`, or `"none"` | The pool's |
/// | `overlap` | `"skip"`, `"queue"`, `"replace"` or `"allow"` | `"skip"` |
/// | `misfire` | `"fire-once"` or `"skip"` | `"fire-once"` |
/// | `retries` | how often a failed shard is tried again | `0` |
/// | `retry_backoff`, `retry_max_backoff` | the first wait, which doubles, and the longest | `"1s"`, `"10m"` |
/// | `interrupted` | `"rerun"` or `"fail"`, after a crash or a drain | `"rerun"` |
/// | `isolation` | `"thread"` or `"process"` | `"thread"` |
/// | `route` | In a cluster: `"shard"`, `"broadcast"`, `"round-robin"`, `"random"`, `"consistent-hash"` or `"least-busy"` | `"shard"` |
/// | `labels` | In a cluster, what a node must have: `["gpu"]` | None |
///
/// The job's section in the config overrides each key. Literals are checked by the compiler. A
/// constant may stand in for one, with the type that `Job`'s method of the same name takes, and is
/// checked when the executor starts.
#[proc_macro_attribute]
pub fn job_handler(
    attribute: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    let registration =
        register(attribute.into(), item.clone()).unwrap_or_else(syn::Error::into_compile_error);
    // The function stays after a mistake too, or each of its callers would add an error.
    quote!(#item #registration).into()
}

fn register(attribute: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let Function {
        ident,
        arguments,
        output,
        is_async,
    } = syn::parse2(item)?;
    let Attribute { name, settings } = syn::parse2(attribute)?;
    let name = name.unwrap_or_else(|| {
        let name = ident.unraw().to_string();
        quote!(#name)
    });

    // Errors point at the user's code, while lints know that it is not theirs.
    let at = |span| Span::mixed_site().located_at(span);
    let ctx = format_ident!("__job_context", span = Span::mixed_site());
    let extractors: Vec<_> = (0..arguments.len())
        .map(|index| format_ident!("__job_argument_{index}", span = Span::mixed_site()))
        .collect();
    let checked_arguments = arguments
        .iter()
        .map(|ty| quote_spanned!(at(ty.span())=> ::executor_runtime::__private::argument::<#ty>()));
    let wait = is_async.then(|| quote!(.await));
    let call = quote_spanned! {at(output)=>
        let __job_output = #ident(#((#extractors.extract)(&#ctx)?),*) #wait;
        ::executor_runtime::__private::output(__job_output)
    };
    Ok(quote! {
        #[allow(deprecated, unreachable_code, clippy::diverging_sub_expression)]
        const _: () = {
            ::executor_runtime::__private::inventory::submit! {
                ::executor_runtime::__private::Registration(|| {
                    #(let #extractors = #checked_arguments;)*
                    ::executor_runtime::__private::job(#name, &[#(#extractors.check),*], move |#ctx| {
                        ::std::boxed::Box::pin(async move { #call })
                    })
                    #(#settings)*
                })
            }
        };
    })
}
