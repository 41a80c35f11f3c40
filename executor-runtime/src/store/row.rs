//! A run as bytes: a header that filters and retention read in place, and then the rest in postcard.
//!
//! Postcard has no field names, so any change to [`Body`] or to the types in it is a new format version.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::keys::{self, JobHash};
use super::{Cause, Progress, Run, RunId, RunStatus, Terms, Tries};

/// The job, the time of acceptance, the bytes kept under other keys, and the status.
const HEADER_BYTES: usize = 8 + 8 + 4 + 1;

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) job: JobHash,
    /// In nanoseconds since the epoch.
    pub(super) queued_at: u64,
    /// Its log and its share of long parameters.
    pub(super) attached_bytes: u32,
    pub(super) status: RunStatus,
}

impl Header {
    pub(super) fn of(row: &[u8]) -> Option<Self> {
        let header = row.first_chunk::<HEADER_BYTES>()?;
        Some(Self {
            job: keys::leading(header),
            queued_at: keys::leading(&header[8..]),
            attached_bytes: u32::from_be_bytes(*header[16..].first_chunk()?),
            status: *RunStatus::ALL.get(usize::from(header[20]))?,
        })
    }
}

/// Times are nanoseconds after the acceptance, which takes fewer bytes.
#[derive(Serialize, Deserialize)]
struct Body<'a> {
    job: &'a str,
    /// Each of these ids is the run's own less this, wrapping.
    fire_id: u64,
    origin: u64,
    first_sibling: u64,
    siblings: u32,
    fire_time: i128,
    shard: (u32, u32),
    params: &'a str,
    params_under: Option<RunId>,
    attempt: Option<u32>,
    tries: Tries,
    cause: Cause,
    previous: Option<RunId>,
    next: Option<RunId>,
    message: &'a str,
    not_before: Option<i128>,
    started_at: Option<i128>,
    ended_at: Option<i128>,
    progress: Option<Progress>,
    key: Option<&'a str>,
    tag: Option<&'a str>,
    fencing_token: Option<u64>,
    overlap: Option<crate::config::Overlap>,
    timeout: Option<Duration>,
    shard_param: Option<&'a str>,
    flags: [bool; 5],
}

fn nanos(time: SystemTime) -> i128 {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

/// Nanoseconds since the epoch, which fit until the year 2554.
pub(super) fn stamp(time: SystemTime) -> u64 {
    nanos(time).clamp(0, u64::MAX.into()) as u64
}

pub(super) fn time(nanos: i128) -> SystemTime {
    let span = Duration::from_nanos_u128(nanos.unsigned_abs());
    match nanos >= 0 {
        true => SystemTime::UNIX_EPOCH + span,
        false => SystemTime::UNIX_EPOCH - span,
    }
}

pub(super) fn append(value: &impl Serialize, out: &mut Vec<u8>) {
    *out = postcard::to_extend(value, std::mem::take(out)).expect("a Vec takes any plain data");
}

pub(super) fn encode(run: &Run, out: &mut Vec<u8>) {
    let (terms, queued_at) = (&run.terms, stamp(run.queued_at));
    let relative = |time| nanos(time) - i128::from(queued_at);
    let (params, shared_bytes) = match terms.params_under {
        Some(_) => ("", run.params.len() as u32 / terms.siblings.max(1)),
        None => (&*run.params, 0),
    };
    out.extend(keys::job_hash(&run.job).to_be_bytes());
    out.extend(queued_at.to_be_bytes());
    out.extend((terms.log_bytes + shared_bytes).to_be_bytes());
    out.push(run.status as u8);
    let body = Body {
        job: &run.job,
        fire_id: run.id.wrapping_sub(run.fire_id),
        origin: run.id.wrapping_sub(run.origin),
        first_sibling: run.id.wrapping_sub(terms.first_sibling),
        siblings: terms.siblings,
        fire_time: relative(run.fire_time),
        shard: (run.shard_index, run.shard_total),
        params,
        params_under: terms.params_under,
        attempt: run.attempt,
        tries: run.tries,
        cause: run.cause,
        previous: run.previous,
        next: run.next,
        message: &run.message,
        not_before: run.not_before.map(relative),
        started_at: run.started_at.map(relative),
        ended_at: run.ended_at.map(relative),
        progress: run.progress,
        key: run.key.as_deref(),
        tag: run.tag.as_deref(),
        fencing_token: run.fencing_token,
        overlap: terms.overlap,
        timeout: terms.timeout,
        shard_param: terms.shard_param.as_deref(),
        flags: [
            run.drained,
            run.abandoned,
            run.final_error,
            terms.reported,
            terms.called_off,
        ],
    };
    append(&body, out);
}

/// Parameters that are kept under another key are left empty.
pub(super) fn decode(id: RunId, row: &[u8]) -> Option<Run> {
    let header = Header::of(row)?;
    let body: Body<'_> = postcard::from_bytes(&row[HEADER_BYTES..]).ok()?;
    let absolute = |relative| time(i128::from(header.queued_at) + relative);
    let [drained, abandoned, final_error, reported, called_off] = body.flags;
    Some(Run {
        id,
        job: body.job.into(),
        fire_id: id.wrapping_sub(body.fire_id),
        fire_time: absolute(body.fire_time),
        origin: id.wrapping_sub(body.origin),
        shard_index: body.shard.0,
        shard_total: body.shard.1,
        params: match body.params {
            "" => Arc::default(),
            params => params.into(),
        },
        attempt: body.attempt,
        tries: body.tries,
        cause: body.cause,
        previous: body.previous,
        next: body.next,
        status: header.status,
        message: body.message.to_owned(),
        queued_at: absolute(0),
        not_before: body.not_before.map(absolute),
        started_at: body.started_at.map(absolute),
        ended_at: body.ended_at.map(absolute),
        progress: body.progress,
        drained,
        abandoned,
        final_error,
        key: body.key.map(Arc::from),
        tag: body.tag.map(Arc::from),
        fencing_token: body.fencing_token,
        terms: Terms {
            first_sibling: id.wrapping_sub(body.first_sibling),
            siblings: body.siblings,
            params_under: body.params_under,
            overlap: body.overlap,
            timeout: body.timeout,
            shard_param: body.shard_param.map(Arc::from),
            reported,
            called_off,
            log_bytes: header.attached_bytes,
        },
    })
}
