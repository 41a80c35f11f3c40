//! Starts each executor as a process, and reads what it uses from `/proc`.

use std::fmt;
use std::fs;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use tempfile::TempDir;

use crate::admin::Admin;
use crate::{JOBS, TOKEN};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Contender {
    Ours,
    OursLogging,
    Java,
    SdkSync,
    SdkAsync,
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ours => "ours, sync handler",
            Self::OursLogging => "ours, sync handler that logs a line",
            Self::Java => "xxl-job-core",
            Self::SdkSync => "xxljob-sdk-rs, sync handler",
            Self::SdkAsync => "xxljob-sdk-rs, async handler",
        })
    }
}

pub(crate) struct Process {
    pub(crate) contender: Contender,
    pub(crate) address: SocketAddr,
    child: Child,
    _data: TempDir,
}

impl Process {
    pub(crate) async fn start(contender: Contender, admin: &Admin) -> Result<Self> {
        ensure!(
            matches!(contender, Contender::Ours | Contender::OursLogging) || has_only_loopback()?,
            "{contender} listens on every address; benches/xxl-job runs it in a network namespace"
        );
        let (data, admin) = (TempDir::new()?, format!("http://{}", admin.address));
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let child = command(contender, &admin, address.port(), data.path())?
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot start {contender}"))?;
        let mut process = Self {
            contender,
            address,
            child,
            _data: data,
        };
        let began = Instant::now();
        while TcpStream::connect(address).is_err() {
            let is_starting = process.child.try_wait()?.is_none() && began.elapsed().as_secs() < 60;
            ensure!(is_starting, "{contender} did not start");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        // xxljob-sdk-rs opens its port before it has its handlers.
        tokio::time::sleep(Duration::from_millis(500)).await;
        Ok(process)
    }

    /// User and system time so far.
    pub(crate) fn cpu(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let (_, fields) = stat.rsplit_once(')').context("no name in stat")?;
        let times = fields.split_whitespace().skip(11).take(2);
        let ticks = times.map(str::parse::<u64>).sum::<Result<u64, _>>()?;
        Ok(Duration::from_secs(ticks).div_f64(rustix::param::clock_ticks_per_second() as f64))
    }

    pub(crate) fn megabytes(&self) -> Result<f64> {
        Ok(self.status("VmRSS:")? * 1024.0 / 1e6)
    }

    pub(crate) fn threads(&self) -> Result<f64> {
        self.status("Threads:")
    }

    fn status(&self, label: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let mut words = status.split_whitespace().skip_while(|word| *word != label);
        Ok(words.nth(1).context("no such line in status")?.parse()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn command(contender: Contender, admin: &str, port: u16, data: &Path) -> Result<Command> {
    let program = std::env::current_exe()?;
    let mut command;
    match contender {
        Contender::Ours | Contender::OursLogging => {
            command = Command::new(program);
            command.args((contender == Contender::OursLogging).then_some("--log"));
            command.arg("--serve").arg(format!(
                "data_dir = {data:?}\nadmin.listen = 'off'\n[scheduler]\nbackend = 'xxl-job'\n\
                 admin_addresses = ['{admin}']\naccess_token = '{TOKEN}'\nlisten = {port}"
            ));
            return Ok(command);
        }
        Contender::Java => {
            let libraries = program.with_file_name("xxl-java");
            command = Command::new("java");
            // The collector with the best throughput.
            command.args(["-XX:+UseParallelGC", "-cp"]);
            command.arg(format!("{0}:{0}/*", libraries.display()));
            command.arg("XxlPeer").arg(data);
        }
        Contender::SdkSync | Contender::SdkAsync => {
            command = Command::new(program.with_file_name("xxl-peer"));
            command.arg(if contender == Contender::SdkSync {
                "sync"
            } else {
                "async"
            });
        }
    }
    command.args([admin, TOKEN, &port.to_string(), &JOBS.to_string()]);
    Ok(command)
}

fn has_only_loopback() -> Result<bool> {
    let routes = fs::read_to_string("/proc/net/route")?;
    Ok(routes
        .lines()
        .skip(1)
        .all(|route| route.starts_with("lo\t")))
}
