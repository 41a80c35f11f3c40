//! `--once`: one audit, printed as `sha256sum` would.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use executor_runtime::{Config, RunStatus};

use crate::audit::{Audit, Totals};
use crate::checksum::Checksum;
use crate::say;

pub(crate) async fn run(mut config: Config, dir: PathBuf) -> anyhow::Result<ExitCode> {
    let began = Instant::now();
    config.admin.listen = None;
    config.store.in_memory = true;
    let (sender, findings) = mpsc::channel();
    let totals = Arc::<Totals>::default();
    let audit = Audit {
        dir: dir.into(),
        totals: Arc::clone(&totals),
        findings: Some(sender),
    };
    // With no backend, nothing fires but this one trigger.
    let executor = audit.executor(&config)?.start().await?;
    let fire = executor.trigger("audit").await?;
    let progress = Progress::new(totals);
    let mut succeeded = true;
    for run in fire.runs() {
        let run = progress.show_until(run.wait()).await;
        succeeded &= run.status == RunStatus::Succeeded;
        say!(
            "shard {}/{} {}: {}",
            run.shard_index + 1,
            run.shard_total,
            run.status,
            run.message
        );
    }
    executor.stop().await?;

    let (mut checksums, mut complaints) = (Vec::new(), Vec::new());
    for finding in findings.try_iter() {
        match finding {
            Ok(checksum) => checksums.push(checksum),
            Err(complaint) => complaints.push(complaint),
        }
    }
    match print(checksums) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the checksums: {error}")
        }
        _ => {}
    }
    complaints.sort_unstable();
    complaints.iter().for_each(|complaint| say!("{complaint}"));
    say!(
        "audited {} in {:.2?}; {} unreadable",
        progress.so_far(),
        began.elapsed(),
        complaints.len()
    );
    Ok(if succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn print(mut checksums: Vec<Checksum>) -> io::Result<()> {
    checksums.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let mut out = BufWriter::with_capacity(64 * 1024, io::stdout().lock());
    checksums
        .iter()
        .try_for_each(|checksum| checksum.write_line(&mut out))?;
    out.flush()
}

/// One line that keeps changing on a terminal, or a line now and then in a log.
struct Progress {
    totals: Arc<Totals>,
    on_terminal: bool,
}

impl Progress {
    fn new(totals: Arc<Totals>) -> Self {
        Self {
            totals,
            on_terminal: io::stderr().is_terminal(),
        }
    }

    fn so_far(&self) -> String {
        let mebibytes = self.totals.bytes.load(Relaxed) as f64 / f64::from(1 << 20);
        format!(
            "{} files, {mebibytes:.1} MiB",
            self.totals.files.load(Relaxed)
        )
    }

    async fn show_until<T>(&self, done: impl Future<Output = T>) -> T {
        let (period, erase, end) = match self.on_terminal {
            true => (Duration::from_millis(100), "\r\x1b[K", ""),
            false => (Duration::from_secs(1), "", "\n"),
        };
        let mut done = std::pin::pin!(done);
        loop {
            let result = tokio::time::timeout(period, &mut done).await;
            let _ = write!(io::stderr(), "{erase}");
            match result {
                Ok(value) => return value,
                Err(_) => _ = write!(io::stderr(), "auditing: {}{end}", self.so_far()),
            }
        }
    }
}
