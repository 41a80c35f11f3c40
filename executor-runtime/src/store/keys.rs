//! The keys of the tables. Numbers are big-endian, so that keys sort by them.
//!
//! | Key | Value |
//! |---|---|
//! | `RUN` id | The run's [row](super::row) |
//! | `BY_JOB` job, status, id | Job, or the whole row |
//! | `BY_STATUS` status, id | Job, or the whole row |
//! | `LOG` id, first line's number | Job, lines |
//! | `PARAMS` id | Job, long parameters that several runs share |
//! | `ONCE` length, idempotency key | Job, id |
//! | `UNREPORTED` id | When the run ended |
//! | `RECORD` namespace, 0, key | JSON |
//! | `GENERATION` | The last journal that the tables hold |
//! | `ID_LEAD` | How far ids have been ahead of the clock |
//!
//! A job is the hash of its name. Whatever belongs to a run shows both job and id, so that
//! [retention](super::retention) can judge each entry alone.

use xxhash_rust::xxh3::xxh3_64;

use super::{RunId, RunStatus};

pub(super) const GENERATION: u8 = b'g';
pub(super) const ID_LEAD: u8 = b'i';
pub(super) const BY_JOB: u8 = b'j';
pub(super) const ONCE: u8 = b'k';
pub(super) const LOG: u8 = b'l';
pub(super) const RECORD: u8 = b'n';
pub(super) const UNREPORTED: u8 = b'o';
pub(super) const PARAMS: u8 = b'p';
pub(super) const RUN: u8 = b'r';
pub(super) const BY_STATUS: u8 = b's';

pub(super) type JobHash = u64;

pub(super) fn job_hash(name: &str) -> JobHash {
    xxh3_64(name.as_bytes())
}

fn join<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let (mut key, mut at) = ([0; N], 0);
    for part in parts {
        key[at..at + part.len()].copy_from_slice(part);
        at += part.len();
    }
    key
}

pub(super) fn of_run(kind: u8, id: RunId) -> [u8; 9] {
    join(&[&[kind], &id.to_be_bytes()])
}

pub(super) fn by_job(job: JobHash, status: RunStatus, id: RunId) -> [u8; 18] {
    join(&[
        &[BY_JOB],
        &job.to_be_bytes(),
        &[status as u8],
        &id.to_be_bytes(),
    ])
}

pub(super) fn by_status(status: RunStatus, id: RunId) -> [u8; 10] {
    join(&[&[BY_STATUS, status as u8], &id.to_be_bytes()])
}

pub(super) fn log(id: RunId, first_line: u64) -> [u8; 17] {
    join(&[&[LOG], &id.to_be_bytes(), &first_line.to_be_bytes()])
}

/// With the length first, decimal numbers sort by value, so a rising id is always past the last key.
pub(super) fn once(key: &str) -> Vec<u8> {
    [&[ONCE, key.len() as u8], key.as_bytes()].concat()
}

pub(super) fn record(namespace: &str, key: &str) -> Vec<u8> {
    [&[RECORD], namespace.as_bytes(), &[0], key.as_bytes()].concat()
}

/// The number in the first eight bytes, or 0 if there are fewer.
pub(super) fn leading(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or(0, |&n| u64::from_be_bytes(n))
}

/// The number in the last eight bytes, or 0 if there are fewer.
pub(super) fn trailing(bytes: &[u8]) -> u64 {
    bytes.last_chunk().map_or(0, |&n| u64::from_be_bytes(n))
}

/// The run that an entry belongs to, if it is part of the history.
pub(super) fn owner(key: &[u8], value: &[u8]) -> Option<(JobHash, RunId)> {
    match key.split_first()? {
        (&(RUN | LOG | PARAMS), rest) => Some((leading(value), leading(rest))),
        (&(BY_JOB | BY_STATUS), rest) => Some((leading(value), trailing(rest))),
        (&ONCE, _) => Some((leading(value), trailing(value))),
        _ => None,
    }
}
