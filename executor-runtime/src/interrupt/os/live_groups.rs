//! The process groups that this process has started, so that none outlives it.
//!
//! A process that is killed cannot clean up, and the kernel's parent-death signal would reach only each
//! group's leader. So a shell outside the process keeps a copy of the list, and kills what is on it when
//! its input closes. Without that, a command's rerun would start beside the command.

use std::collections::HashMap;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};

/// It ignores the signals that a service manager sends to all of a service's processes.
const GUARDIAN: &str = r#"
trap '' HUP INT TERM
groups=' '
while read -r change id; do
    case $change$groups in
        +*) groups="$groups$id " ;;
        -*" $id "*) groups="${groups%% $id *} ${groups#* $id }" ;;
    esac
done
for id in $groups; do kill -s KILL -- "-$id"; done
"#;

static LIVE: LazyLock<Mutex<Live>> = LazyLock::new(Mutex::default);

struct Standing {
    /// It has been sent TERM.
    is_ending: bool,
    #[cfg(target_os = "linux")]
    awaited_by: Pid,
}

#[derive(Default)]
struct Live {
    groups: HashMap<Pid, Standing>,
    guardian: Option<Child>,
}

impl Live {
    /// Fails if there is no guardian yet, or somebody has killed it.
    fn tell(&mut self, change: char, group: Pid) -> io::Result<()> {
        let input = self
            .guardian
            .as_mut()
            .and_then(|shell| shell.stdin.as_mut());
        let line = format!("{change} {}\n", group.as_raw_pid());
        input
            .ok_or(io::ErrorKind::NotConnected)?
            .write_all(line.as_bytes())
    }

    fn start_guardian(&mut self) -> io::Result<()> {
        if let Some(mut dead) = self.guardian.take() {
            // Closing the input of one that lives would set it off.
            let _ = dead.kill().and_then(|()| dead.wait());
        }
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", GUARDIAN, "executor-guardian"]);
        shell.env_clear().current_dir("/").process_group(0);
        shell.stdin(Stdio::piped());
        self.guardian = Some(shell.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        let groups: Vec<Pid> = self.groups.keys().copied().collect();
        groups
            .into_iter()
            .try_for_each(|group| self.tell('+', group))
    }
}

pub(super) fn add(group: Pid) {
    let mut live = LIVE.lock();
    let standing = Standing {
        is_ending: false,
        #[cfg(target_os = "linux")]
        awaited_by: rustix::thread::gettid(),
    };
    live.groups.insert(group, standing);
    let told = live.tell('+', group).or_else(|_| live.start_guardian());
    drop(live);
    // An image without a shell is a container's, whose processes all end with its first.
    if let Err(error) = told
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(%error, "cannot start the shell that ends commands if this process is killed");
    }
}

pub(super) fn mark_ending(group: Pid) {
    if let Some(standing) = LIVE.lock().groups.get_mut(&group) {
        standing.is_ending = true;
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn is_awaiting_a_group(thread_id: u32) -> bool {
    let is_its = |standing: &Standing| standing.awaited_by.as_raw_pid().unsigned_abs() == thread_id;
    LIVE.lock().groups.values().any(is_its)
}

pub(super) fn remove(group: Pid) {
    let mut live = LIVE.lock();
    live.groups.remove(&group);
    // The next `add` replaces a guardian that is gone.
    let _ = live.tell('-', group);
}

/// Kills every group that this process is still waiting for. Call it just before exiting.
pub(crate) fn kill_all_groups() {
    kill_groups(|_| true);
}

/// Kills the groups that have been sent TERM, when there is no time left to wait for them.
pub(crate) fn kill_ending_groups() {
    kill_groups(|ending| ending);
}

fn kill_groups(wanted: fn(bool) -> bool) {
    for (&group, standing) in &LIVE.lock().groups {
        if wanted(standing.is_ending) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
