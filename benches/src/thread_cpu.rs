//! The CPU time of one of the executor's threads. It needs Linux.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

pub(crate) fn thread_cpu(name: &str) -> Result<Duration> {
    for thread in fs::read_dir("/proc/self/task")? {
        let path = thread?.path();
        if fs::read_to_string(path.join("comm")).is_ok_and(|found| found.trim() == name) {
            let times = fs::read_to_string(path.join("schedstat"))?;
            let nanos = times.split(' ').next().context("no CPU time")?;
            return Ok(Duration::from_nanos(nanos.parse()?));
        }
    }
    Err(anyhow!("no thread is called {name}"))
}
