//! Changes that are stored together or not at all, encoded as they go into the journal.

use super::{Run, RunId, keys, row};

/// Longer parameters are stored once for all the runs of a trigger.
const INLINE_PARAMS_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    NewRun,
    Run,
    Put,
    Delete,
    Report,
    Acknowledge,
}

impl Change {
    const ALL: [Self; 6] = [
        Self::NewRun,
        Self::Run,
        Self::Put,
        Self::Delete,
        Self::Report,
        Self::Acknowledge,
    ];
}

/// Each change is its kind, the lengths of key and value, the key and the value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Batch(pub(super) Vec<u8>);

impl Batch {
    /// Has room for a small run.
    pub(crate) fn new() -> Self {
        Self(Vec::with_capacity(256))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    /// Adds runs of one job that have the same parameters.
    pub(crate) fn insert_runs(&mut self, runs: &mut [Run]) {
        let long = runs.last().filter(|last| {
            last.params.len() > INLINE_PARAMS_BYTES && last.terms.params_under.is_none()
        });
        if let Some(last) = long {
            let under = last.id;
            self.push(Change::Put, &keys::of_run(keys::PARAMS, under), |out| {
                out.extend(keys::job_hash(&last.job).to_be_bytes());
                out.extend_from_slice(last.params.as_bytes());
            });
            for run in &mut *runs {
                run.terms.params_under = Some(under);
            }
        }
        for run in runs {
            self.push(Change::NewRun, &run.id.to_be_bytes(), |out| {
                row::encode(run, out);
            });
        }
    }

    pub(crate) fn update_run(&mut self, run: &Run) {
        self.push(Change::Run, &run.id.to_be_bytes(), |out| {
            row::encode(run, out);
        });
    }

    /// Stores a run's final status, and puts it in the outbox if its trigger asked for that.
    pub(crate) fn end_run(&mut self, run: &Run) {
        self.update_run(run);
        if run.terms.reported {
            let ended_at = run.ended_at.map_or(0, row::stamp);
            self.push(Change::Report, &run.id.to_be_bytes(), |out| {
                out.extend(ended_at.to_be_bytes());
            });
        }
    }

    pub(crate) fn acknowledge(&mut self, id: RunId) {
        self.push(Change::Acknowledge, &id.to_be_bytes(), |_| {});
    }

    /// Has an idempotency key lead to `run`.
    pub(crate) fn claim(&mut self, key: &str, run: &Run) {
        self.push(Change::Put, &keys::once(key), |out| {
            out.extend(keys::job_hash(&run.job).to_be_bytes());
            out.extend(run.id.to_be_bytes());
        });
    }

    pub(super) fn push(&mut self, change: Change, key: &[u8], value: impl FnOnce(&mut Vec<u8>)) {
        let out = &mut self.0;
        out.push(change as u8);
        out.extend((key.len() as u16).to_le_bytes());
        let length_at = out.len();
        out.extend([0; 4]);
        out.extend_from_slice(key);
        let start = out.len();
        value(out);
        let length = (out.len() - start) as u32;
        out[length_at..length_at + 4].copy_from_slice(&length.to_le_bytes());
    }
}

/// The changes in a batch's bytes, each with its key and value.
pub(super) fn changes(mut bytes: &[u8]) -> impl Iterator<Item = (Change, &[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (&[change, k0, k1, v0, v1, v2, v3], rest) = bytes.split_first_chunk()?;
        let (key, rest) = rest.split_at_checked(u16::from_le_bytes([k0, k1]).into())?;
        let (value, rest) = rest.split_at_checked(u32::from_le_bytes([v0, v1, v2, v3]) as usize)?;
        bytes = rest;
        Some((*Change::ALL.get(usize::from(change))?, key, value))
    })
}
