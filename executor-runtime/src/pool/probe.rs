//! What the system says about a worker's thread, read from Linux's `/proc` without signals.

/// What a worker's thread was doing at the moment it was looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// On a CPU or waiting for one. A stuck loop and honest computation look the same.
    Spinning,
    /// Waiting without a time limit for another thread: on a lock, condition, channel or join.
    WaitingOnLock,
    /// In a connect, accept, read or write on a socket.
    WaitingOnSocket,
    /// Waiting for a disk or a pipe, or in `poll` or its kin, which do not show what they wait for.
    WaitingOnIo,
    /// Waiting for a child process to exit.
    WaitingOnChild,
    /// Asleep, or waiting for another thread with a time limit.
    Sleeping,
}

impl Activity {
    /// The name in snake case, such as `waiting_on_socket`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Spinning => "spinning",
            Self::WaitingOnLock => "waiting_on_lock",
            Self::WaitingOnSocket => "waiting_on_socket",
            Self::WaitingOnIo => "waiting_on_io",
            Self::WaitingOnChild => "waiting_on_child",
            Self::Sleeping => "sleeping",
        }
    }
}

#[cfg(target_os = "linux")]
pub(super) use linux::fill_in;

#[cfg(not(target_os = "linux"))]
pub(super) fn fill_in(_task: &mut super::TaskInfo) {}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;
    use std::os::unix::fs::FileTypeExt;
    use std::time::Duration;

    use super::super::TaskInfo;
    use super::Activity;

    /// Reads files, so call it with no lock held. The formats are those of proc(5).
    pub(in crate::pool) fn fill_in(task: &mut TaskInfo) {
        let Some(thread_id) = task.thread_id else {
            return;
        };
        let read = |file| fs::read(format!("/proc/self/task/{thread_id}/{file}"));
        let Ok(stat) = read("stat") else {
            return;
        };
        // The thread's name comes first, in parentheses. It may hold any bytes, and the kernel may
        // have cut it in the middle of a character.
        let stat = String::from_utf8_lossy(&stat);
        let fields = stat.rsplit(')').next().unwrap_or_default();
        let fields: Vec<&str> = fields.split_whitespace().collect();
        task.cpu_time = cpu_time(&fields);
        task.activity = match fields.first() {
            _ if crate::interrupt::os::is_awaiting_a_group(thread_id) => {
                Some(Activity::WaitingOnChild)
            }
            Some(&"R") => Some(Activity::Spinning),
            Some(&"D") => Some(Activity::WaitingOnIo),
            _ => read("syscall")
                .ok()
                .and_then(|call| blocked_in(&String::from_utf8_lossy(&call))),
        };
    }

    fn cpu_time(fields: &[&str]) -> Option<Duration> {
        let [user, system] = [11, 12].map(|field| fields.get(field)?.parse::<u64>().ok());
        let millis = (user? + system?) * 1000 / rustix::param::clock_ticks_per_second();
        Some(Duration::from_millis(millis))
    }

    /// Names the wait in a line that holds a system call's number and then its arguments.
    fn blocked_in(call: &str) -> Option<Activity> {
        let words: Vec<&str> = call.split_whitespace().collect();
        let argument = |position: usize| {
            u64::from_str_radix(words.get(position + 1)?.strip_prefix("0x")?, 16).ok()
        };
        Some(match words.first()?.parse().ok()? {
            libc::SYS_futex if argument(3)? == 0 => Activity::WaitingOnLock,
            libc::SYS_futex | libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Activity::Sleeping,
            libc::SYS_flock => Activity::WaitingOnLock,
            libc::SYS_connect
            | libc::SYS_accept4
            | libc::SYS_recvfrom
            | libc::SYS_recvmsg
            | libc::SYS_sendto
            | libc::SYS_sendmsg => Activity::WaitingOnSocket,
            libc::SYS_read | libc::SYS_readv | libc::SYS_write | libc::SYS_writev => {
                let target = fs::metadata(format!("/proc/self/fd/{}", argument(0)?)).ok()?;
                if target.file_type().is_socket() {
                    Activity::WaitingOnSocket
                } else {
                    Activity::WaitingOnIo
                }
            }
            libc::SYS_ppoll | libc::SYS_pselect6 | libc::SYS_epoll_pwait => Activity::WaitingOnIo,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll | libc::SYS_select | libc::SYS_epoll_wait => Activity::WaitingOnIo,
            libc::SYS_wait4 | libc::SYS_waitid => Activity::WaitingOnChild,
            _ => return None,
        })
    }
}
