use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{TempDir, tempdir};
pub(crate) use test_support::eventually;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_executor");

/// A job that says `waiting`, and ends once there is a file called `gate`.
pub(crate) const GATED: &str = r#"
[jobs.gated]
command = ["sh", "-c", "echo waiting; until [ -e gate ]; do sleep 0.02; done; echo through"]
"#;

/// `program` with none of this process's settings.
pub(crate) fn isolated(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("TZ", "UTC").stdin(Stdio::null());
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

pub(crate) fn executor(arguments: &[&str]) -> Command {
    let mut command = isolated(PROGRAM);
    command.args(arguments);
    command
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ended {
    #[track_caller]
    pub(crate) fn with(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Some line of the output has these words, in this order.
    #[track_caller]
    pub(crate) fn shows(self, words: &[&str]) -> Self {
        let has_all = |line: &str| {
            let rest = words
                .iter()
                .try_fold(line, |rest, word| Some(rest.split_once(word)?.1));
            rest.is_some()
        };
        assert!(
            self.out.lines().any(has_all),
            "no {words:?} in\n{}",
            self.out
        );
        self
    }

    #[track_caller]
    pub(crate) fn complains(self, text: &str) -> Self {
        assert!(self.err.contains(text), "no {text:?} in\n{}", self.err);
        self
    }

    pub(crate) fn json_lines(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap();
        self.out.lines().map(parse).collect()
    }
}

/// A process whose output can be read while it runs.
pub(crate) struct Running {
    pub(crate) child: Child,
    outputs: TempDir,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let outputs = tempdir().unwrap();
        let file = |name| File::create(outputs.path().join(name)).unwrap();
        let child = command
            .stdout(file("out"))
            .stderr(file("err"))
            .spawn()
            .unwrap();
        Self { child, outputs }
    }

    /// `stream` is `out` or `err`.
    pub(crate) fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.outputs.path().join(stream)).unwrap()).into_owned()
    }

    pub(crate) fn await_text(&self, stream: &str, text: &str) {
        eventually(|| self.read(stream).contains(text).then_some(()));
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn end(&mut self) -> Ended {
        let status: ExitStatus = eventually(|| self.child.try_wait().unwrap());
        let (out, err) = (self.read("out"), self.read("err"));
        Ended {
            code: status.code(),
            out,
            err,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) fn finish(command: &mut Command) -> Ended {
    Running::start(command).end()
}

/// The commands of someone who has set `EXECUTOR_URL`.
pub(crate) struct Operator(pub(crate) String);

impl Operator {
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = executor(arguments);
        command.env("EXECUTOR_URL", &self.0);
        command
    }

    pub(crate) fn start(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.command(arguments))
    }

    pub(crate) fn call(&self, arguments: &[&str]) -> Ended {
        self.start(arguments).end()
    }

    #[track_caller]
    pub(crate) fn ok(&self, arguments: &[&str]) -> Ended {
        self.call(arguments).with(0)
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        let ended = self.ok(&[arguments, &["--json"]].concat());
        serde_json::from_str(&ended.out).unwrap()
    }

    /// The first item that the command lists, once there is one.
    pub(crate) fn first(&self, arguments: &[&str]) -> Value {
        eventually(|| self.json(arguments)["items"].get(0).cloned())
    }

    /// Triggers a job, and gives its first run's id.
    pub(crate) fn trigger(&self, job: &str) -> String {
        self.json(&["trigger", job])["items"][0]["id"].to_string()
    }
}

/// `executor run FILE`.
pub(crate) struct Served {
    pub(crate) process: Running,
    pub(crate) operator: Operator,
    home: TempDir,
}

impl std::ops::Deref for Served {
    type Target = Operator;

    fn deref(&self) -> &Operator {
        &self.operator
    }
}

impl Served {
    pub(crate) fn new(config: &str) -> Self {
        Self::with_env(config, &[])
    }

    pub(crate) fn with_env(config: &str, variables: &[(&str, &str)]) -> Self {
        let home = tempdir().unwrap();
        fs::write(home.path().join("jobs.toml"), config).unwrap();
        let (process, operator) = serve(&home, "127.0.0.1:0", variables);
        Self {
            process,
            operator,
            home,
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub(crate) fn open_gate(&self) {
        fs::write(self.path("gate"), "").unwrap();
    }

    /// Starts it again on the same port and data, once it has ended.
    pub(crate) fn restart(&mut self) {
        let address = self.operator.0.trim_start_matches("http://");
        (self.process, _) = serve(&self.home, address, &[]);
    }
}

fn serve(home: &TempDir, address: &str, variables: &[(&str, &str)]) -> (Running, Operator) {
    let mut command = executor(&["run"]);
    command.arg(home.path().join("jobs.toml"));
    command.env("EXECUTOR_ADMIN__LISTEN", address);
    let mut process = Running::start(command.envs(variables.iter().copied()));
    let address = eventually(|| {
        let log = process.read("err");
        assert!(process.child.try_wait().unwrap().is_none(), "{log}");
        let (_, rest) = log.split_once("the admin port is open address=")?;
        Some(rest.split_once('\n')?.0.to_owned())
    });
    (process, Operator(format!("http://{address}")))
}
