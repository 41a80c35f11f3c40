//! How much CPU the process may use, and how much of their time a pool's tasks spend on it.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::pool::{Activity, TaskInfo};

/// A container's limit can be changed while it runs.
const LIMIT_KEPT_FOR: Duration = Duration::from_secs(30);
/// CPU time comes in steps of 10 ms, so a shorter measurement says little.
pub(super) const SHORTEST_MEASUREMENT: Duration = Duration::from_millis(150);
/// What is left of the earlier readings after each new one.
const DECAY: f64 = 0.85;
/// With this share of the threads waiting for other processes, their own CPU time says nothing.
const MOST_ON_CHILD: f64 = 0.25;

/// How many CPUs the process may use: its cgroup's quota, which may be a fraction, or else its CPU set.
pub fn cpu_limit() -> f64 {
    static KNOWN: Mutex<Option<(Instant, f64)>> = Mutex::new(None);
    let mut known = KNOWN.lock();
    known.take_if(|(at, _)| at.elapsed() > LIMIT_KEPT_FOR);
    let read = || {
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let quota = quota(Path::new("/sys/fs/cgroup"), &groups);
        (
            Instant::now(),
            quota.unwrap_or(f64::MAX).min(cpu_set() as f64),
        )
    };
    known.get_or_insert_with(read).1
}

/// `available_parallelism` would round a quota of 1.9 down to 1.
#[cfg(target_os = "linux")]
fn cpu_set() -> usize {
    rustix::thread::sched_getaffinity(None).map_or(usize::MAX, |set| set.count() as usize)
}

#[cfg(not(target_os = "linux"))]
fn cpu_set() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The tightest quota of the groups in `groups` and their ancestors, in the formats of cgroups(7). In a
/// container the group's own path may not exist, as the root of the mount is that group.
fn quota(mount: &Path, groups: &str) -> Option<f64> {
    let mut quotas = Vec::new();
    for line in groups.lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
            continue;
        };
        let (root, files) = match controllers {
            "" => (mount.to_owned(), &["cpu.max"][..]),
            _ if controllers.split(',').any(|name| name == "cpu") => (
                mount.join("cpu"),
                &["cpu.cfs_quota_us", "cpu.cfs_period_us"][..],
            ),
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let read = |file: &&str| fs::read_to_string(root.join(group).join(file)).ok();
            let text = files.iter().filter_map(read).collect::<Vec<_>>().join(" ");
            // No limit is `max` in version 2, and -1 in version 1.
            let numbers: Vec<_> = text.split_whitespace().map(str::parse::<u64>).collect();
            if let [Ok(quota), Ok(period @ 1..)] = numbers[..] {
                quotas.push(quota as f64 / period as f64);
            }
        }
    }
    quotas.into_iter().reduce(f64::min)
}

/// How a pool's busy threads spend their time, as shares from 0 to 1.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    /// CPU time against wall time.
    pub(super) on_cpu: f64,
    /// On a CPU or waiting for one. Unlike `on_cpu`, this stays high when the CPUs are shared or throttled.
    pub(super) runnable: f64,
    pub(super) on_lock: f64,
}

/// Measures a [`Load`] from repeated looks at threads that stay busy.
#[derive(Default)]
pub(super) struct Gauge {
    /// Each thread's CPU time at the last look, by its id.
    last: Option<(Instant, HashMap<u32, Duration>)>,
    cpu_seconds: f64,
    wall_seconds: f64,
    looks: f64,
    runnable: f64,
    on_lock: f64,
    on_child: f64,
}

impl Gauge {
    pub(super) fn look(&mut self, tasks: &[TaskInfo], now: Instant) {
        for sum in [
            &mut self.cpu_seconds,
            &mut self.wall_seconds,
            &mut self.looks,
            &mut self.runnable,
            &mut self.on_lock,
            &mut self.on_child,
        ] {
            *sum *= DECAY;
        }
        let mut times = HashMap::new();
        for task in tasks {
            let Some((thread, time)) = task.thread_id.zip(task.cpu_time) else {
                continue;
            };
            times.insert(thread, time);
            self.looks += 1.0;
            self.runnable += f64::from(task.activity == Some(Activity::Spinning));
            self.on_lock += f64::from(task.activity == Some(Activity::WaitingOnLock));
            self.on_child += f64::from(task.activity == Some(Activity::WaitingOnChild));
            if let Some((then, earlier)) = &self.last
                && let Some(&earlier) = earlier.get(&thread)
            {
                self.cpu_seconds += time.saturating_sub(earlier).as_secs_f64();
                self.wall_seconds += now.saturating_duration_since(*then).as_secs_f64();
            }
        }
        self.last = Some((now, times));
    }

    /// Whether the last look saw a thread's CPU time, for the next to compare with.
    pub(super) fn has_begun(&self) -> bool {
        self.last
            .as_ref()
            .is_some_and(|(_, times)| !times.is_empty())
    }

    pub(super) fn load(&self) -> Option<Load> {
        let is_telling = self.on_child < MOST_ON_CHILD * self.looks;
        (is_telling && self.wall_seconds >= SHORTEST_MEASUREMENT.as_secs_f64()).then(|| Load {
            on_cpu: (self.cpu_seconds / self.wall_seconds).min(1.0),
            runnable: self.runnable / self.looks,
            on_lock: self.on_lock / self.looks,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quota_of(groups: &str, files: &[(&str, &str)]) -> Option<f64> {
        let mount = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = mount.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        quota(mount.path(), groups)
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn threads_that_wait_for_commands_are_not_taken_for_idle() {
        let (pool, (start, started)) = (
            crate::Pool::builder("p").build().unwrap(),
            std::sync::mpsc::channel(),
        );
        let mut script = std::process::Command::new("sh");
        script.args(["-c", "echo; exec sleep 60"]);
        let run = move || crate::interrupt::run_streaming(script, |_, _| _ = start.send(()));
        let task = pool.submit(run).unwrap();
        started.recv_timeout(Duration::from_secs(60)).unwrap();

        let measure = |tasks: &[TaskInfo]| {
            let (mut gauge, now) = (Gauge::default(), Instant::now());
            gauge.look(tasks, now);
            gauge.look(tasks, now + Duration::from_secs(1));
            gauge.load()
        };
        let mut tasks = pool.tasks();
        assert!(measure(&tasks).is_none(), "{tasks:?}");
        tasks[0].activity = Some(Activity::Sleeping);
        assert!(measure(&tasks).is_some());
        task.cancel();
    }

    #[test]
    fn version_2_takes_the_tightest_ancestor_and_keeps_the_fraction() {
        assert_eq!(
            quota_of("0::/\n", &[("cpu.max", "190000 100000\n")]),
            Some(1.9)
        );
        assert_eq!(quota_of("0::/\n", &[("cpu.max", "max 100000\n")]), None);
        let nested = [
            ("pod/cpu.max", "50000 100000\n"),
            ("pod/app/cpu.max", "200000 100000\n"),
        ];
        assert_eq!(quota_of("0::/pod/app\n", &nested), Some(0.5));
    }

    #[test]
    fn version_1_is_found_at_the_root_of_a_containers_mount() {
        let groups = "5:cpuset:/docker/1f\n4:cpu,cpuacct:/docker/1f\n0::/\n";
        let files = |quota| {
            [
                ("cpu/cpu.cfs_quota_us", quota),
                ("cpu/cpu.cfs_period_us", "100000\n"),
            ]
        };
        assert_eq!(quota_of(groups, &files("250000\n")), Some(2.5));
        assert_eq!(quota_of(groups, &files("-1\n")), None);
    }
}
