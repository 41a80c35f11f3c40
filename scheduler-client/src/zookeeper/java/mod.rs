//! What ElasticJob's nodes write and expect, apart from the paths.

pub(super) mod config;
pub(super) mod context;
pub(super) mod strategy;
pub(super) mod zone;

/// Writes the chosen characters of a JSON text as `\uXXXX`. They must be in the basic plane.
fn escape(json: &str, is_chosen: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_chosen(c) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
