//! The `audit` job.
//!
//! Each shard walks its share of the top-level entries, and hands the files it finds to sub-tasks on
//! the `hash` pool. All shards share that pool, so an uneven tree still keeps every core busy.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use executor_runtime::{
    Config, Executor, ExecutorBuilder, JobContext, Pool, State, interrupt, job_handler,
};
use walkdir::{DirEntry, WalkDir};

use crate::checksum::{self, Checksum};

const HASH_POOL: &str = "hash";
/// A sub-task for each small file would cost more than hashing it.
const FILES_PER_TASK: usize = 64;
/// A sub-task that has met this much data gives the rest of its files to another.
const BYTES_PER_TASK: u64 = 4 * 1024 * 1024;
const READ_SIZE: usize = 128 * 1024;

/// A file's checksum, or what could not be read and why.
pub(crate) type Finding = Result<Checksum, String>;

/// What to audit, and who is watching.
#[derive(Clone)]
pub(crate) struct Audit {
    pub(crate) dir: Arc<Path>,
    pub(crate) totals: Arc<Totals>,
    /// Gets every finding. Scheduled audits keep none.
    pub(crate) findings: Option<mpsc::Sender<Finding>>,
}

/// The work done so far.
#[derive(Default)]
pub(crate) struct Totals {
    pub(crate) files: AtomicU64,
    pub(crate) bytes: AtomicU64,
}

impl Audit {
    /// An executor that has what the job needs.
    pub(crate) fn executor(self, config: &Config) -> anyhow::Result<ExecutorBuilder> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        // Twice the cores, so that hashing goes on while some threads wait for the disk.
        let pool = Pool::builder(HASH_POOL)
            .max_threads(2 * cores)
            .queue_capacity(256)
            .build()?;
        Ok(Executor::builder(config).pool(pool).state(self))
    }
}

#[job_handler("audit", cron = "0/10 * * * * ?", shards = 4)]
fn audit(ctx: JobContext, State(audit): State<Audit>) -> anyhow::Result<String> {
    let (sender, findings) = mpsc::channel();
    let shard = ShardAudit {
        ctx: ctx.clone(),
        audit: audit.clone(),
        findings: sender,
    };
    let (mut read, mut unreadable) = (0, 0);
    let mut record = |finding: Finding| {
        match &finding {
            Ok(_) => read += 1,
            Err(why) => {
                unreadable += 1;
                ctx.log(why);
            }
        }
        if let Some(watcher) = &audit.findings {
            let _ = watcher.send(finding);
        }
    };

    let mut batch = Vec::new();
    for entry in WalkDir::new(&audit.dir)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| shard.owns(entry))
    {
        interrupt::check()?;
        match entry {
            Ok(entry) if entry.file_type().is_file() => batch.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(&audit.dir).to_owned();
                record(Err(shard.complaint(
                    &path,
                    &error
                        .into_io_error()
                        .unwrap_or_else(|| io::ErrorKind::Other.into()),
                )));
            }
        }
        if batch.len() == FILES_PER_TASK {
            shard.spawn(std::mem::take(&mut batch))?;
            findings.try_iter().for_each(&mut record);
        }
    }
    shard.spawn(batch)?;
    // The channel ends when the last sub-task has dropped its clone.
    drop(shard);
    findings.into_iter().for_each(record);

    anyhow::ensure!(
        unreadable == 0,
        "{read} files hashed, {unreadable} unreadable"
    );
    Ok(format!("{read} files hashed"))
}

/// What a shard shares with its sub-tasks.
#[derive(Clone)]
struct ShardAudit {
    ctx: JobContext,
    audit: Audit,
    findings: mpsc::Sender<Finding>,
}

impl ShardAudit {
    fn owns(&self, entry: &DirEntry) -> bool {
        let shard = self.ctx.shard();
        let hash = || BuildHasherDefault::<DefaultHasher>::default().hash_one(entry.file_name());
        entry.depth() > 1 || hash() % u64::from(shard.total) == u64::from(shard.index)
    }

    fn spawn(&self, files: Vec<PathBuf>) -> anyhow::Result<()> {
        if !files.is_empty() {
            let shard = self.clone();
            self.ctx.spawn(HASH_POOL, move || shard.hash(files))?;
        }
        Ok(())
    }

    fn hash(&self, mut files: Vec<PathBuf>) -> anyhow::Result<()> {
        let totals = &self.audit.totals;
        let mut buffer = vec![0; READ_SIZE];
        let mut bytes = 0;
        while let Some(path) = files.pop() {
            let opened = checksum::open(&path);
            bytes += opened.as_ref().map_or(0, |(_, size)| *size);
            if bytes >= BYTES_PER_TASK {
                self.spawn(std::mem::take(&mut files))?;
            }
            let digest = opened.and_then(|(file, _)| {
                checksum::digest(file, &mut buffer, |bytes| {
                    _ = totals.bytes.fetch_add(bytes, Relaxed)
                })
            });
            // An interrupted read says nothing about the file.
            interrupt::check()?;
            totals.files.fetch_add(digest.is_ok().into(), Relaxed);
            let name = self.relative(&path).as_os_str().as_bytes().to_vec();
            let finding = digest.map(|digest| Checksum { name, digest });
            // The shard stops listening only when it has failed.
            let _ = self
                .findings
                .send(finding.map_err(|error| self.complaint(&path, &error)));
        }
        Ok(())
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.audit.dir).unwrap_or(path)
    }

    /// The name is quoted, as it may hold control characters.
    fn complaint(&self, path: &Path, error: &io::Error) -> String {
        format!("cannot read {:?}: {error}", self.relative(path))
    }
}
