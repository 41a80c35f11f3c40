//! The order of imports that `docs/architecture.md` gives.

use std::fs;
use std::path::{Path, PathBuf};

use crate::pages;

/// Each may import only those before it. A path within another counts as its own layer.
const LAYERS: [&str; 12] = [
    "sync",
    "net",
    "interrupt",
    "pool",
    "alert",
    "config",
    "alert/channels",
    "store",
    "job",
    "tuning",
    "admin",
    "executor",
];

fn layer(path: &str) -> Option<usize> {
    LAYERS
        .iter()
        .rposition(|layer| Path::new(path).starts_with(layer))
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => Vec::from_iter(entries.flat_map(|entry| files(entry.unwrap().path()))),
        Err(_) => Vec::from_iter(
            path.extension()
                .is_some_and(|it| it == "rs")
                .then_some(path),
        ),
    }
}

#[test]
fn imports_point_one_way() {
    let source = pages::root().join("executor-runtime/src");
    let (mut upward, mut seen) = (Vec::new(), 0);
    for file in files(source.clone()) {
        let name = file.strip_prefix(&source).unwrap().with_extension("");
        let Some(own) = layer(name.to_str().unwrap()) else {
            continue;
        };
        let text = fs::read_to_string(&file).unwrap();
        let code = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        for used in code.flat_map(|line| line.split("crate::").skip(1)) {
            let path = used
                .split(|c: char| !c.is_alphanumeric() && c != ':')
                .next();
            seen += 1;
            if layer(&path.unwrap().replace("::", "/")) > Some(own) {
                upward.push(format!("{}: {used}", name.display()));
            }
        }
    }
    assert!(seen > 0 && upward.is_empty(), "{upward:#?}");
}
