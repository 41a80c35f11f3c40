//! One run's log, capped so that its head and its tail survive.
//!
//! A run that has not ended has its lines in memory. They go to the store in chunks, and a chunk is deleted
//! again once the tail has moved past it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::Level;

use super::batch::Change;
use super::keys::{self, JobHash};
use super::tables::Order;
use super::{Batch, Inner, Run, RunId, StoreError, row};

/// What each of the head and the tail may hold.
const PART_BYTES: usize = 256 * 1024;
const LINE_BYTES: usize = 16 * 1024;
const LEVELS: [Level; 5] = [
    Level::TRACE,
    Level::DEBUG,
    Level::INFO,
    Level::WARN,
    Level::ERROR,
];

/// A line as it is stored: its number, its time, its place in [`LEVELS`] and its text.
type StoredLine<'a> = (u64, u64, usize, &'a str);

/// A line of a run's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogLine {
    /// Its place among all the lines the run wrote, from 0.
    pub number: u64,
    /// When it was written.
    pub time: SystemTime,
    /// Its severity.
    pub level: Level,
    /// Its text.
    pub text: String,
}

impl LogLine {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.text.capacity()
    }
}

/// Consecutive lines of a run's log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LogPage {
    /// The lines. Where the cap dropped some, one line stands for them and says how many.
    pub lines: Vec<LogLine>,
    /// The line number to read from next.
    pub next: u64,
    /// The run has ended and there is nothing more to read.
    pub ended: bool,
}

/// Shortens `text` to about `limit` bytes, keeping both ends, as an error's root cause comes last.
pub(crate) fn clip(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        let cut =
            text.floor_char_boundary(limit / 2)..text.ceil_char_boundary(text.len() - limit / 2);
        text.replace_range(cut.clone(), &format!(" [{} bytes omitted] ", cut.len()));
        text.shrink_to_fit();
    }
    text
}

/// Has a lock of its own, so that runs never wait for each other to log.
#[derive(Debug)]
pub(crate) struct RunLog {
    id: RunId,
    job: JobHash,
    lines: Mutex<Lines>,
    /// It has a new line, or has ended.
    pub(crate) grew: Notify,
}

#[derive(Debug, Default)]
struct Lines {
    head: Vec<LogLine>,
    head_bytes: usize,
    tail: VecDeque<LogLine>,
    tail_bytes: usize,
    written: u64,
    /// The lines before this number have gone to the store.
    stored: u64,
    /// The first and last numbers of each stored chunk of the tail.
    tail_chunks: VecDeque<(u64, u64)>,
    /// It is among the store's `unwritten_logs`.
    is_listed: bool,
    sealed: bool,
}

impl Lines {
    fn push(&mut self, level: Level, text: String) {
        let line = LogLine {
            number: self.written,
            time: SystemTime::now(),
            level,
            text,
        };
        self.written += 1;
        if self.head_bytes < PART_BYTES {
            self.head_bytes += line.bytes();
            self.head.push(line);
            return;
        }
        self.tail_bytes += line.bytes();
        self.tail.push_back(line);
        while self.tail_bytes > PART_BYTES
            && let Some(dropped) = self.tail.pop_front()
        {
            self.tail_bytes -= dropped.bytes();
        }
    }

    fn head_from(&self, from: u64) -> impl Iterator<Item = &LogLine> {
        self.head.iter().skip(from as usize)
    }

    fn tail_from(&self, from: u64) -> impl Iterator<Item = &LogLine> {
        (self.tail).range(self.tail.partition_point(|line| line.number < from)..)
    }
}

impl RunLog {
    pub(crate) fn new(run: &Run) -> Self {
        Self {
            id: run.id,
            job: keys::job_hash(&run.job),
            lines: Mutex::default(),
            grew: Notify::new(),
        }
    }

    /// Ends the log, with `last` as its last line, and adds what is not yet stored to `batch`. Returns about
    /// how many bytes the store has of it. From then on it is read from the store.
    pub(crate) fn seal(&self, last: Option<String>, batch: &mut Batch) -> u32 {
        let lines = &mut *self.lines.lock();
        if let Some(text) = last {
            lines.push(Level::ERROR, clip(text, LINE_BYTES));
        }
        lines.sealed = true;
        self.take_unwritten(lines, batch);
        let kept = lines.head.iter().chain(&lines.tail);
        kept.map(|line| line.text.len() as u32 + 16).sum()
    }

    /// Frees a sealed log's memory, once its batch is staged, and wakes its followers.
    pub(crate) fn release(&self) {
        *self.lines.lock() = Lines {
            sealed: true,
            ..Lines::default()
        };
        self.grew.notify_waiters();
    }

    fn take_unwritten(&self, lines: &mut Lines, batch: &mut Batch) {
        let from = std::mem::replace(&mut lines.stored, lines.written);
        self.put_chunk(lines.head_from(from), batch);
        let chunk = self.put_chunk(lines.tail_from(from), batch);
        lines.tail_chunks.extend(chunk);
        let oldest = lines.tail.front().map_or(0, |line| line.number);
        while let Some((first, _)) = lines.tail_chunks.pop_front_if(|(_, last)| *last < oldest) {
            batch.push(Change::Delete, &keys::log(self.id, first), |_| {});
        }
    }

    /// Returns the numbers of the first and the last line, if there are any.
    fn put_chunk<'a>(
        &self,
        lines: impl Iterator<Item = &'a LogLine>,
        batch: &mut Batch,
    ) -> Option<(u64, u64)> {
        let mut lines = lines.peekable();
        let first = lines.peek()?.number;
        let mut last = first;
        batch.push(Change::Put, &keys::log(self.id, first), |out| {
            out.extend(self.job.to_be_bytes());
            for line in lines {
                let level = LEVELS.iter().position(|level| *level == line.level);
                let time = row::stamp(line.time);
                let stored: StoredLine<'_> = (line.number, time, level.unwrap_or(0), &line.text);
                row::append(&stored, out);
                last = line.number;
            }
        });
        Some((first, last))
    }

    /// `None` once the log is sealed.
    pub(crate) fn read(&self, from: u64, limit: usize) -> Option<LogPage> {
        let lines = self.lines.lock();
        let kept = lines.head_from(from).chain(lines.tail_from(from));
        (!lines.sealed).then(|| page(kept.cloned(), from, limit, false))
    }
}

/// Makes a page of the lines that are kept from number `from` on, and marks where some are missing.
fn page(kept: impl Iterator<Item = LogLine>, from: u64, limit: usize, sealed: bool) -> LogPage {
    let mut expected = from;
    let mut marked = kept.flat_map(|line| {
        let missing = line.number - std::mem::replace(&mut expected, line.number + 1);
        let gap = (missing > 0).then(|| LogLine {
            number: line.number - 1,
            time: line.time,
            level: Level::WARN,
            text: format!("[{missing} lines omitted]"),
        });
        gap.into_iter().chain([line])
    });
    let lines: Vec<_> = marked.by_ref().take(limit).collect();
    LogPage {
        next: lines.last().map_or(from, |line| line.number + 1),
        ended: sealed && marked.next().is_none(),
        lines,
    }
}

impl Inner {
    /// Adds a line to a log, unless its run has ended.
    pub(crate) fn append_line(&self, log: &Arc<RunLog>, level: Level, text: String) {
        let text = clip(text, LINE_BYTES);
        let mut lines = log.lines.lock();
        if lines.sealed {
            return;
        }
        lines.push(level, text);
        let is_prompt = self.prompt_lines.load(Relaxed) > 0
            && self.prompt_lines.fetch_sub(1, Relaxed) > 0
            && self.check_writable().is_ok();
        if is_prompt {
            self.stage_lines(log, &mut lines);
        }
        let is_new = !is_prompt && !std::mem::replace(&mut lines.is_listed, true);
        drop(lines);
        if is_prompt {
            self.flush();
        } else if is_new {
            self.unwritten_logs.lock().push(Arc::downgrade(log));
        }
        log.grew.notify_waiters();
    }

    /// Under the log's lock, so that chunks and their deletions are staged in order.
    fn stage_lines(&self, log: &RunLog, lines: &mut Lines) {
        let mut batch = Batch::new();
        log.take_unwritten(lines, &mut batch);
        if !batch.is_empty() {
            self.stage(&batch);
        }
    }

    /// Writes the lines that are in memory alone.
    pub(super) fn write_logs(&self) {
        let logs = std::mem::take(&mut *self.unwritten_logs.lock());
        for log in logs.iter().filter_map(std::sync::Weak::upgrade) {
            let lines = &mut *log.lines.lock();
            lines.is_listed = false;
            self.stage_lines(&log, lines);
        }
        self.flush();
    }

    /// Ends the stored log of a run that a crash cut off. Like [`RunLog::seal`].
    pub(crate) fn seal_stored_log(
        &self,
        run: &Run,
        last: String,
        batch: &mut Batch,
    ) -> Result<u32, StoreError> {
        let (log, kept) = (RunLog::new(run), self.stored_lines(run.id, 0)?);
        let next = kept.last().map_or(0, |line| line.number + 1);
        let line = LogLine {
            number: next,
            time: SystemTime::now(),
            level: Level::ERROR,
            text: last,
        };
        log.put_chunk([&line].into_iter(), batch);
        Ok(kept.iter().map(|line| line.text.len() as u32 + 16).sum())
    }

    /// The log of a run that is not in memory.
    pub(crate) fn log(
        &self,
        id: RunId,
        from: u64,
        limit: usize,
    ) -> Result<Option<LogPage>, StoreError> {
        let Some(run) = self.run(id)? else {
            return Ok(None);
        };
        let kept = self.stored_lines(id, from)?.into_iter();
        Ok(Some(page(kept, from, limit, run.status.is_final())))
    }

    fn stored_lines(&self, id: RunId, from: u64) -> Result<Vec<LogLine>, StoreError> {
        let garbled =
            |_| StoreError::damaged(&self.path(), format_args!("run {id}'s log is garbled"));
        let range = (&keys::log(id, 0)[..], &keys::log(id, u64::MAX)[..]);
        let mut lines = Vec::new();
        for (_, chunk) in self.scan(range, Order::Ascending, usize::MAX)? {
            let mut rest = chunk.get(size_of::<JobHash>()..).unwrap_or_default();
            while !rest.is_empty() {
                let (number, time, level, text): StoredLine<'_>;
                ((number, time, level, text), rest) =
                    postcard::take_from_bytes(rest).map_err(garbled)?;
                lines.extend((number >= from).then(|| LogLine {
                    number,
                    time: row::time(time.into()),
                    level: LEVELS.get(level).copied().unwrap_or(Level::INFO),
                    text: text.to_owned(),
                }));
            }
        }
        Ok(lines)
    }
}
