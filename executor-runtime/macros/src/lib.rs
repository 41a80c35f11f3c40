//! The `#[job_handler]` attribute.
