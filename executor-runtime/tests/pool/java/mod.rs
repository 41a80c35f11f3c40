//! The behaviours of Java's `ThreadPoolExecutor`, numbered as in `docs/coming-from-java.md`. Each
//! test shows the same behaviour or the better one. J44 is about schedules, and is tested with the
//! embedded scheduler.

mod cancelling;
mod growth;
mod hooks;
mod rejection;
mod resizing;
mod shutdown;
