//! The README and `docs/`, held against the code.

/// An example that declares items, by its [name](pages::Block::name).
macro_rules! items {
    ($name:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $name, ".items"));
    };
}

/// An example that does something, with the variables that are in scope.
macro_rules! statements {
    ($name:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $name, ".statements"))
    };
}

#[allow(dead_code, non_local_definitions, unused_variables)]
#[allow(clippy::let_unit_value, clippy::new_ret_no_self)]
mod examples;
mod layers;
mod pages;
mod settings;

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages::all() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone(),
                _ => page.path.with_file_name(file),
            };
            let has_anchor = |target| pages::read(target).anchors.iter().any(|it| it == anchor);
            if !target.exists() || !(anchor.is_empty() || has_anchor(target)) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let mut pages = pages::all();
    let readme = pages.pop().unwrap();
    for page in pages {
        let link = format!("docs/{}", page.path.file_name().unwrap().display());
        assert!(readme.links.contains(&link), "{link}");
    }
}

#[test]
fn every_rust_example_has_a_test() {
    let tests = include_str!("examples.rs");
    let blocks = pages::all().into_iter().flat_map(|page| page.blocks);
    let untested: Vec<_> = blocks
        .filter(|block| {
            block.language == "rust" && !tests.contains(&format!("!({:?})", block.name))
        })
        .map(|block| block.name)
        .collect();
    assert!(untested.is_empty(), "{untested:#?}");
}
