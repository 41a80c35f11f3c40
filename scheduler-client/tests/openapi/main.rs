//! `/openapi.json`, held against the routes that each backend serves and against their real replies.

mod contract;
mod embedded;
mod extremes;
mod routes;
#[cfg(feature = "xxl-job")]
mod xxl_job;
#[cfg(feature = "zookeeper")]
mod zookeeper;
