//! What a handler may take as arguments.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use serde::de::DeserializeOwned;

use super::JobContext;

/// A clone of the value of this type that was given to the executor's builder with `.state(value)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct State<T>(pub T);

/// The run's parameters, read as JSON. Blank parameters read as `null` or, failing that, `{}`, so they
/// suit an `Option` and a struct whose fields all have defaults.
#[derive(Clone, Copy, Debug, Default)]
pub struct Params<T>(pub T);

macro_rules! deref_to_inner {
    ($($wrapper:ident),*) => {$(
        impl<T> Deref for $wrapper<T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.0
            }
        }

        impl<T> DerefMut for $wrapper<T> {
            fn deref_mut(&mut self) -> &mut T {
                &mut self.0
            }
        }
    )*};
}

deref_to_inner!(State, Params);

/// The service's shared values, one of each type.
#[derive(Debug, Default)]
pub struct States(HashMap<TypeId, Box<dyn Any + Send + Sync>>);

impl States {
    /// Returns false if a value of this type was already there.
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: T) -> bool {
        self.0.insert(TypeId::of::<T>(), Box::new(value)).is_none()
    }

    fn get<T: 'static>(&self) -> Result<&T, String> {
        let value = self.0.get(&TypeId::of::<T>());
        value.and_then(|value| value.downcast_ref()).ok_or_else(|| {
            let name = type_name::<T>();
            format!(
                "the handler takes `State<{name}>`, but the executor has no value of exactly that \
                 type; give it one with `.state(value)`"
            )
        })
    }
}

/// Finds, at start, what would make every run fail. It is given the job's default parameters, and an
/// error names the setting at fault.
pub(super) type Check = fn(&States, &str) -> Result<(), (&'static str, String)>;

/// A handler's argument: [`JobContext`], [`State<T>`] or [`Params<T>`].
#[diagnostic::on_unimplemented(
    message = "a job handler cannot take `{Self}`",
    label = "not a handler's argument",
    note = "take `JobContext`, `State<T>` where `T: Clone + Send + Sync`, or `Params<T>` where `T: serde::Deserialize`, each by value"
)]
pub trait Argument: Sized + 'static {
    #[doc(hidden)]
    const CHECK: Check;

    #[doc(hidden)]
    fn extract(ctx: &JobContext) -> Result<Self, String>;
}

impl Argument for JobContext {
    const CHECK: Check = |_, _| Ok(());

    fn extract(ctx: &JobContext) -> Result<Self, String> {
        Ok(ctx.clone())
    }
}

impl<T: Clone + Send + Sync + 'static> Argument for State<T> {
    const CHECK: Check = |states, _| states.get::<T>().map(drop).map_err(|why| ("state", why));

    fn extract(ctx: &JobContext) -> Result<Self, String> {
        ctx.states().get().cloned().map(State)
    }
}

impl<T: DeserializeOwned + 'static> Argument for Params<T> {
    // A job without default parameters may get them from every trigger.
    const CHECK: Check = |_, params| match params.trim() {
        "" => Ok(()),
        params => parse::<T>(params).map(drop).map_err(|why| ("params", why)),
    };

    fn extract(ctx: &JobContext) -> Result<Self, String> {
        parse(ctx.params()).map(Params)
    }
}

fn parse<T: DeserializeOwned>(params: &str) -> Result<T, String> {
    let name = type_name::<T>();
    if params.trim().is_empty() {
        return serde_json::from_str("null")
            .or_else(|_| serde_json::from_str("{}"))
            .map_err(|_| {
                format!(
                    "no parameters were given, and the handler needs `{name}` as JSON; \
                     set `params` on the job or pass them with the trigger"
                )
            });
    }
    let invalid =
        |error: &dyn std::fmt::Display| format!("the parameters are not `{name}` as JSON: {error}");
    let mut json = serde_json::Deserializer::from_str(params);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| invalid(&error))?;
    json.end().map_err(|error| invalid(&error))?;
    Ok(value)
}
