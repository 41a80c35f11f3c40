//! The console's files, which are built into the binary. They hold no data, and so need no token.

use std::sync::LazyLock;

use axum::Router;
use axum::http::{HeaderName, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::Xxh3;

use super::extract::Path;
use super::problem::Problem;

/// Each file's path in `console/`, and its text.
macro_rules! files {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../../console/", $path))),)*]
    };
}

/// The page asks for all of these at once, and not as each import comes to light.
const AT_START: &[(&str, &str)] = files![
    "vendor/uplot/uPlot.min.css",
    "src/style/base.css",
    "src/style/layout.css",
    "src/style/parts.css",
    "src/style/views.css",
    "src/icon.svg",
    "src/keyboard.js",
    "src/lib/api.js",
    "src/lib/dom.js",
    "src/lib/format.js",
    "src/lib/i18n.js",
    "src/lib/live.js",
    "src/lib/preferences.js",
    "src/lib/router.js",
    "src/lib/words.js",
    "src/main.js",
    "src/parts/alerts.js",
    "src/parts/basics.js",
    "src/parts/changes.js",
    "src/parts/chart.js",
    "src/parts/controls.js",
    "src/parts/editor.js",
    "src/parts/fires.js",
    "src/parts/icons.js",
    "src/parts/jobs.js",
    "src/parts/log.js",
    "src/parts/overlays.js",
    "src/parts/tasks.js",
    "src/routes.js",
    "src/shell.js",
    "src/views/alerts.js",
    "src/views/audit.js",
    "src/views/cluster.js",
    "src/views/graph.js",
    "src/views/job-fields.js",
    "src/views/job-form.js",
    "src/views/job.js",
    "src/views/jobs.js",
    "src/views/overview.js",
    "src/views/pool.js",
    "src/views/pools.js",
    "src/views/rules.js",
    "src/views/run.js",
    "src/views/runs.js",
    "src/views/sign-in.js",
];

const ON_DEMAND: &[(&str, &str)] = files![
    "src/zh.js",
    "vendor/dagre/LICENSE",
    "vendor/dagre/dagre.esm.js",
    "vendor/uplot/LICENSE",
    "vendor/uplot/uPlot.esm.js",
];

const TEMPLATE: &str = include_str!("../../console/src/index.html");
const BOOT: &str = include_str!("../../console/src/boot.js");

struct Page {
    /// A hash of the files. It is in their addresses, so a browser can keep them for good.
    version: String,
    html: String,
    policy: String,
}

static PAGE: LazyLock<Page> = LazyLock::new(|| {
    let mut hash = Xxh3::new();
    (AT_START.iter().chain(ON_DEMAND)).for_each(|(_, text)| hash.update(text.as_bytes()));
    let version = format!("{:016x}", hash.digest());
    let paths: Vec<_> = AT_START.iter().map(|(path, _)| *path).collect();
    // A browser hashes the script with plain line ends, whatever a checkout has made of them.
    let boot = BOOT.replace('\r', "");
    let html = TEMPLATE
        .replace("%VERSION%", &version)
        .replace("%FILES%", &paths.join(" "))
        .replace("%BOOT%", &format!("<script>{boot}</script>"));
    let policy = format!(
        "default-src 'none'; script-src 'self' 'sha256-{}'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
        BASE64_STANDARD.encode(Sha256::digest(boot))
    );
    Page {
        version,
        html,
        policy,
    }
});

#[derive(Deserialize)]
struct FilePath {
    version: String,
    file: String,
}

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(page))
        .route("/console/{version}/{*file}", get(file))
}

async fn page() -> impl IntoResponse {
    let headers: [(HeaderName, &str); 3] = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CONTENT_SECURITY_POLICY, &PAGE.policy),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (headers, PAGE.html.as_str())
}

async fn file(Path(wanted): Path<FilePath>) -> Result<Response, Problem> {
    let found = (AT_START.iter().chain(ON_DEMAND)).find(|(path, _)| *path == wanted.file);
    let (path, text) = found.ok_or_else(|| Problem::not_found("the console has no such file"))?;
    let kind = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    // A tab that was opened before a deploy still gets its charts, but must not keep them under the old address.
    let caching = match wanted.version == PAGE.version {
        true => "max-age=31536000, immutable",
        false => "no-store",
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, caching),
    ];
    Ok((headers, *text).into_response())
}
