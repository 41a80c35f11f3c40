//! Scripts that are edited in the admin and arrive with each trigger.
//!
//! Each language that the config allows is a job, such as `glue-shell`. A script is held in memory until
//! its run has ended, and the run's tag says which. Only a trigger from the admin can set a tag, so the
//! admin port can start that job and still bring no code.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use executor_runtime::job::{BackendError, Job, JobContext, RunHandle, Trigger};
use parking_lot::Mutex;
use serde::Deserialize;

/// The most source that queued and running scripts may hold.
const MAX_HELD_BYTES: usize = 64 * 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Language {
    Shell,
    Python,
    Python2,
    Nodejs,
    Php,
    Powershell,
}

impl Language {
    const ALL: [Self; 6] = [
        Self::Shell,
        Self::Python,
        Self::Python2,
        Self::Nodejs,
        Self::Php,
        Self::Powershell,
    ];

    /// Its name in the config, its interpreter and the suffix of its files.
    fn facts(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Shell => ("shell", "bash", ".sh"),
            Self::Python => ("python", "python3", ".py"),
            Self::Python2 => ("python2", "python", ".py"),
            Self::Nodejs => ("nodejs", "node", ".js"),
            Self::Php => ("php", "php", ".php"),
            Self::Powershell => ("powershell", "pwsh", ".ps1"),
        }
    }

    fn name(self) -> &'static str {
        self.facts().0
    }

    fn job(self) -> String {
        format!("glue-{}", self.name())
    }
}

#[derive(Clone)]
pub(super) struct Glue {
    allowed: Vec<Language>,
    directory: PathBuf,
    held: Arc<Mutex<Held>>,
}

#[derive(Default)]
struct Held {
    by_tag: HashMap<String, Arc<str>>,
    bytes: usize,
}

/// A script that is held until this is dropped.
pub(super) struct Script {
    language: Language,
    tag: String,
    held: Arc<Mutex<Held>>,
}

impl Glue {
    pub(super) fn new(allowed: &[Language], data_dir: &Path) -> Self {
        Self {
            allowed: Vec::from_iter(Language::ALL.into_iter().filter(|it| allowed.contains(it))),
            directory: data_dir.join("glue"),
            held: Arc::default(),
        }
    }

    pub(super) fn jobs(&self) -> Vec<Job> {
        let job = |&language: &Language| {
            let glue = self.clone();
            Job::new(language.job(), move |ctx: JobContext| {
                glue.run(language, &ctx)
            })
        };
        self.allowed.iter().map(job).collect()
    }

    /// A script's file lasts as long as its run, unless the process is killed meanwhile.
    pub(super) fn remove_leftovers(&self) {
        if !self.allowed.is_empty() {
            let _ = fs::remove_dir_all(&self.directory);
        }
    }

    /// Keeps `source` for a run, or says why it will not be run.
    pub(super) fn hold(&self, glue_type: &str, source: Option<String>) -> Result<Script, String> {
        let name = glue_type.strip_prefix("GLUE_").unwrap_or_default();
        let is_named = |language: &Language| language.name().eq_ignore_ascii_case(name);
        let language = match Language::ALL.into_iter().find(is_named) {
            Some(language) if self.allowed.contains(&language) => language,
            Some(language) => {
                return Err(format!(
                    "{glue_type} is turned off on this executor, as it runs any code that the admin \
                     sends; `scheduler.glue = [\"{}\"]` turns it on",
                    language.name()
                ));
            }
            None if name == "GROOVY" => {
                return Err(
                    "GLUE_GROOVY is Java source that runs inside the executor's JVM, and this \
                            executor has none; use a BEAN handler or a script"
                        .into(),
                );
            }
            None => return Err(format!("glueType[{glue_type}] is not valid.")),
        };
        // The admin's editor posts Windows line ends, at which bash stumbles.
        let source = source.unwrap_or_default().replace("\r\n", "\n");
        let mut held = self.held.lock();
        if held.bytes + source.len() > MAX_HELD_BYTES {
            return Err(format!(
                "the scripts that wait here already take {MAX_HELD_BYTES} bytes"
            ));
        }
        // Not a counter: a run from before a restart can be run again, with its old tag.
        let tag = format!("{:032x}", fastrand::u128(..));
        held.bytes += source.len();
        held.by_tag.insert(tag.clone(), source.into());
        Ok(Script {
            language,
            tag,
            held: Arc::clone(&self.held),
        })
    }

    fn run(&self, language: Language, ctx: &JobContext) -> Result<(), BackendError> {
        let source = ctx
            .tag()
            .and_then(|tag| self.held.lock().by_tag.get(tag).cloned());
        let source =
            source.ok_or("a script runs only when the XXL-JOB admin sends it; trigger it there")?;
        let (_, interpreter, suffix) = language.facts();
        let write = || {
            fs::create_dir_all(&self.directory)?;
            let mut file = tempfile::Builder::new()
                .suffix(suffix)
                .tempfile_in(&self.directory)?;
            file.write_all(source.as_bytes())?;
            std::io::Result::Ok(file.into_temp_path())
        };
        let script = write().map_err(|error| format!("cannot write the script: {error}"))?;
        interpret(interpreter, &script, ctx)
    }
}

#[cfg(unix)]
fn interpret(interpreter: &str, script: &Path, ctx: &JobContext) -> Result<(), BackendError> {
    let command = executor_runtime::job::kinds::Command::new(interpreter);
    let shard = [ctx.shard().index, ctx.shard().total].map(|n| n.to_string());
    Ok(command.arg(script).arg(ctx.params()).args(shard).run(ctx)?)
}

#[cfg(not(unix))]
fn interpret(_: &str, _: &Path, _: &JobContext) -> Result<(), BackendError> {
    unreachable!("the settings refuse `glue` on this system")
}

impl Script {
    pub(super) fn trigger(&self) -> Trigger {
        Trigger::new(self.language.job()).tag(&self.tag)
    }

    pub(super) fn keep_for(self, run: RunHandle) {
        tokio::spawn(async move {
            run.wait().await;
            drop(self);
        });
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        let mut held = self.held.lock();
        held.bytes -= held
            .by_tag
            .remove(&self.tag)
            .map_or(0, |source| source.len());
    }
}
