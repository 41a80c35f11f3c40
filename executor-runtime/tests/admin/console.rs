use std::path::Path;

use crate::support::start;

/// The paths of the files under `dir`, from the console's directory.
fn files_in(dir: &str) -> Vec<String> {
    let entries = Path::new("console").join(dir).read_dir().unwrap();
    let files = entries.map(Result::unwrap).flat_map(|entry| {
        let path = format!("{dir}/{}", entry.file_name().to_str().unwrap());
        match entry.path().is_dir() {
            true => files_in(&path),
            false => vec![path],
        }
    });
    files.collect()
}

#[tokio::test]
async fn the_page_and_every_file_are_served_without_a_token_under_a_strict_policy() {
    let (_executor, client) = start("app = 'billing'\nadmin.token = 't'").await;
    let page = client.send("GET /", &[], "").await;
    assert_eq!(page.status, 200);
    for header in [
        "content-type: text/html",
        "content-security-policy: default-src 'none'",
        "frame-ancestors 'none'",
        "cache-control: no-store",
    ] {
        assert!(page.head.contains(header), "{header}: {}", page.head);
    }
    assert!(!page.head.contains("unsafe-") && !page.body.contains("billing"));

    let (_, rest) = page.body.split_once("data-version=\"").unwrap();
    let (version, _) = rest.split_once('"').unwrap();
    let mut files = [files_in("src"), files_in("vendor")].concat();
    files.retain(|file| {
        ![".d.ts", "/index.html", "/boot.js"]
            .iter()
            .any(|end| file.ends_with(end))
    });
    for file in files {
        let request = format!("GET /console/{version}/{file}");
        let reply = client.send(&request, &[], "").await;
        assert_eq!(reply.status, 200, "list {file} in src/admin/console.rs");
        assert!(reply.head.contains("immutable"), "{}", reply.head);
    }

    let old = client.send("GET /console/0/src/main.js", &[], "").await;
    assert!(old.status == 200 && old.head.contains("no-store"));
    let unlisted = format!("GET /console/{version}/package.json");
    client.send(&unlisted, &[], "").await.problem(404);
}
