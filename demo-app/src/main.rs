//! Audits a directory as a sharded job.

fn main() {}
