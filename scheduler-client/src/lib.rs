//! Scheduler backends.
