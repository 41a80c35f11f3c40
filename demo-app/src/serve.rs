//! The audit on a schedule, with the admin port.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use executor_runtime::Config;
use executor_runtime::net::rustls::crypto::aws_lc_rs;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::audit::Audit;
use crate::{billing, say};

pub(crate) async fn run(config: Config, dir: PathBuf) -> anyhow::Result<()> {
    let console = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(LevelFilter::INFO)
        .with(console)
        .with(executor_runtime::RunLogLayer::new())
        .init();

    let audit = Audit {
        dir: dir.as_path().into(),
        totals: Default::default(),
        findings: None,
    };
    // For `scheduler.tls` under ZooKeeper.
    let _ = aws_lc_rs::default_provider().install_default();
    let backend = scheduler_client::from_config(&config)?;
    let builder = audit.executor(&config)?.pool(billing::mail_pool()?);
    let executor = builder.backend(backend).start().await?;
    executor.handle_signals().await?;

    let advice = executor
        .admin_address()
        .map(|address| advice(address, &config))
        .unwrap_or_default();
    let _ = writeln!(
        io::stdout(),
        "Auditing {} on a schedule. Ctrl-C stops.\n{advice}",
        dir.display()
    );

    executor.dispatcher().draining().await;
    say!("Stopping when the running jobs have ended. Another Ctrl-C exits at once.");
    Ok(executor.stopped().await?)
}

fn advice(mut address: SocketAddr, config: &Config) -> String {
    let needs_token = config.admin.token.is_some()
        || config.admin.read_token.is_some()
        || !address.ip().is_loopback();
    let curl = if needs_token {
        r#"curl -H "Authorization: Bearer $EXECUTOR_ADMIN__TOKEN""#
    } else {
        "curl"
    };
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    let api = format!("http://{address}/api/v1");
    format!(
        r#"The admin port is http://{address}/ and has the console. Trigger `import` there for an incident to deal with.
From a shell, try:

  curl http://{address}/metrics
  {curl} {api}/jobs
  {curl} -X POST {api}/jobs/audit/trigger
  {curl} '{api}/runs?job=audit&limit=4'
  {curl} -X PATCH {api}/pools/hash -d '{{"max_threads": 16}}'

And some trouble to look into:

  {curl} -X POST {api}/jobs/hang/trigger -d '{{"params": "socket"}}'   # or sleep, lock, spin
  {curl} {api}/pools/default/tasks
  {curl} -X POST {api}/jobs/half-fail/trigger
  {curl} '{api}/runs?job=half-fail'
"#
    )
}
