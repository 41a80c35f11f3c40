use executor_runtime::{JobContext, job_handler};

#[job_handler]
fn plain_argument(_: JobContext, _: u32) {}

#[job_handler]
async fn borrowed_argument(_: &JobContext) {}

#[job_handler]
fn plain_value() -> u32 {
    7
}

#[job_handler]
async fn wrapped_value() -> Result<u32, String> {
    Ok(7)
}

fn main() {}
