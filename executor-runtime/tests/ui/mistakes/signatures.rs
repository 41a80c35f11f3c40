use executor_runtime::{State, job_handler};

#[job_handler]
struct NotAFunction;

#[job_handler]
fn generic<T>(_: State<T>) {}

#[job_handler]
fn opaque(_: impl Clone) {}

#[job_handler]
unsafe fn not_safe() {}

struct Service;

impl Service {
    #[job_handler]
    fn method(&self) {}
}

fn main() {}
