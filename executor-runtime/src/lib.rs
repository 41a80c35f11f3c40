//! A managed thread pool, and the executor that runs scheduled, sharded jobs on it.
