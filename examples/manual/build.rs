//! Copies each Rust example in the manual to a file that a test can include.

#[allow(dead_code)]
#[path = "tests/manual/pages.rs"]
mod pages;

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../README.md\ncargo::rerun-if-changed=../../docs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::remove_dir_all(&out)?;
    fs::create_dir(&out)?;
    let blocks = pages::all().into_iter().flat_map(|page| page.blocks);
    for block in blocks.filter(|block| block.language == "rust") {
        fs::write(out.join(format!("{}.items", block.name)), &block.code)?;
        let braced = format!("{{\n{}}}", block.code);
        fs::write(out.join(format!("{}.statements", block.name)), braced)?;
    }
    Ok(())
}
