//! The limits of a job, which the attribute checks when it is compiled and the executor when it starts.

/// The longest name of a job, in bytes.
pub const MAX_NAME_BYTES: usize = 255;

/// The most shards that one fire may have.
pub const MAX_SHARDS: u32 = 10_000;

/// Whether a job may have this name: not blank, within [`MAX_NAME_BYTES`], and with no control characters.
pub fn is_job_name(name: &str) -> bool {
    !name.trim().is_empty() && name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control)
}
