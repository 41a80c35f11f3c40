//! The manual's pages, taken apart. The build script uses this too.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};

#[derive(Default)]
pub(crate) struct Page {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    pub(crate) anchors: Vec<String>,
    pub(crate) links: Vec<String>,
    pub(crate) blocks: Vec<Block>,
}

pub(crate) struct Block {
    /// The page and the heading, as in `jobs.overlap`, with a `+` for each earlier block of its language there.
    pub(crate) name: String,
    pub(crate) language: String,
    pub(crate) code: String,
}

pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub(crate) fn all() -> Vec<Page> {
    let docs = fs::read_dir(root().join("docs")).unwrap();
    (docs.map(|entry| entry.unwrap().path()))
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain([root().join("README.md")])
        .map(read)
        .collect()
}

pub(crate) fn read(path: PathBuf) -> Page {
    let text = fs::read_to_string(&path).unwrap();
    let mut page = Page::default();
    let (mut inner, mut language) = (String::new(), String::new());
    for event in TextMergeStream::new(Parser::new_ext(&text, Options::ENABLE_TABLES)) {
        match event {
            Event::Start(Tag::Heading { .. }) => inner.clear(),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(named))) => {
                (inner, language) = (String::new(), named.into_string());
            }
            Event::Text(text) | Event::Code(text) => inner += &text,
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                page.links.push(dest_url.into_string());
            }
            Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&inner)),
            Event::End(TagEnd::CodeBlock) => {
                let stem = path.file_stem().unwrap().display();
                let mut name = format!("{stem}.{}", page.anchors.last().unwrap());
                while (page.blocks.iter()).any(|old| old.name == name && old.language == language) {
                    name.push('+');
                }
                let (language, code) = (language.clone(), inner.clone());
                page.blocks.push(Block {
                    name,
                    language,
                    code,
                });
            }
            _ => {}
        }
    }
    Page { path, text, ..page }
}

fn anchor(heading: &str) -> String {
    let is_kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
    heading
        .to_lowercase()
        .replace(' ', "-")
        .chars()
        .filter(is_kept)
        .collect()
}
