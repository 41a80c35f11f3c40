//! Who takes part.

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;

use crate::jdk::Jdk;
use crate::pools::{Crossbeam, Ours, Tokio};
use crate::workload::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Contender {
    /// executor-runtime's pool
    Ours,
    /// Threads that read closures from a bounded crossbeam channel
    Crossbeam,
    /// rayon's `spawn` (unbounded)
    Rayon,
    /// tokio's `spawn_blocking` (unbounded)
    Tokio,
    /// The rusty_pool crate (unbounded)
    RustyPool,
    /// The threadpool crate (unbounded)
    Threadpool,
    /// ThreadPoolExecutor on an ArrayBlockingQueue
    JdkArray,
    /// ThreadPoolExecutor on a LinkedBlockingQueue
    JdkLinked,
    /// jdk-array, keeping histograms of waiting and running time as ours does
    JdkArrayTimed,
    /// jdk-linked, keeping the same histograms
    JdkLinkedTimed,
}

impl Contender {
    pub(crate) fn is_jdk(self) -> bool {
        self.is_bare_jdk() || matches!(self, Self::JdkArrayTimed | Self::JdkLinkedTimed)
    }

    pub(crate) fn is_bare_jdk(self) -> bool {
        matches!(self, Self::JdkArray | Self::JdkLinked)
    }

    /// Whether this pool offers what the workload needs.
    pub(crate) fn runs(self, workload: Workload) -> bool {
        workload != Workload::Deadline || self.is_jdk() || matches!(self, Self::Ours | Self::Tokio)
    }

    /// Runs the workload once on a fresh, warmed pool, and returns its figures in nanoseconds.
    pub(crate) fn measure(
        self,
        workload: Workload,
        capacity: usize,
        jdk: &mut Jdk,
    ) -> Result<Vec<f64>> {
        match self {
            Self::Ours => workload.measure::<Ours>(capacity),
            Self::Crossbeam => workload.measure::<Crossbeam>(capacity),
            Self::Rayon => workload.measure::<rayon::ThreadPool>(capacity),
            Self::Tokio => workload.measure::<Tokio>(capacity),
            Self::RustyPool => workload.measure::<rusty_pool::ThreadPool>(capacity),
            Self::Threadpool => workload.measure::<threadpool::ThreadPool>(capacity),
            Self::JdkArray | Self::JdkLinked | Self::JdkArrayTimed | Self::JdkLinkedTimed => {
                jdk.measure(&self.to_string(), workload, capacity)
            }
        }
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
