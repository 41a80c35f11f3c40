//! One run's log, capped so that its head and its tail survive.

use std::collections::VecDeque;
use std::time::SystemTime;

use parking_lot::Mutex;
use tracing::Level;

/// What each of the head and the tail may hold.
const PART_BYTES: usize = 256 * 1024;
const LINE_BYTES: usize = 16 * 1024;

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
#[derive(Debug, Default)]
pub(crate) struct RunLog(Mutex<Lines>);

#[derive(Debug, Default)]
struct Lines {
    head: Vec<LogLine>,
    head_bytes: usize,
    tail: VecDeque<LogLine>,
    tail_bytes: usize,
    written: u64,
    sealed: bool,
}

impl RunLog {
    /// Does nothing once the run has ended.
    pub(crate) fn append(&self, level: Level, text: String) {
        let text = clip(text, LINE_BYTES);
        let lines = &mut *self.0.lock();
        if lines.sealed {
            return;
        }
        let line = LogLine {
            number: lines.written,
            time: SystemTime::now(),
            level,
            text,
        };
        lines.written += 1;
        if lines.head_bytes < PART_BYTES {
            lines.head_bytes += line.bytes();
            lines.head.push(line);
            return;
        }
        lines.tail_bytes += line.bytes();
        lines.tail.push_back(line);
        while lines.tail_bytes > PART_BYTES
            && let Some(dropped) = lines.tail.pop_front()
        {
            lines.tail_bytes -= dropped.bytes();
        }
    }

    /// Ends the log and returns the memory it holds.
    pub(super) fn seal(&self) -> usize {
        let mut lines = self.0.lock();
        lines.sealed = true;
        lines.head.shrink_to_fit();
        lines.tail.shrink_to_fit();
        lines.head_bytes + lines.tail_bytes
    }

    pub(super) fn read(&self, from: u64, limit: usize) -> LogPage {
        let lines = self.0.lock();
        let head = &lines.head[lines.head.partition_point(|line| line.number < from)..];
        let tail = lines
            .tail
            .range(lines.tail.partition_point(|line| line.number < from)..);
        let gap_start = from.max(lines.head.len() as u64);
        let gap = lines.tail.front().filter(|first| first.number > gap_start);
        let gap = gap.map(|first| LogLine {
            number: first.number - 1,
            time: first.time,
            level: Level::WARN,
            text: format!("[{} lines omitted]", first.number - gap_start),
        });
        let page: Vec<_> = head
            .iter()
            .cloned()
            .chain(gap)
            .chain(tail.cloned())
            .take(limit)
            .collect();
        let next = page.last().map_or(from, |line| line.number + 1);
        LogPage {
            lines: page,
            next,
            ended: lines.sealed && next >= lines.written,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capped_log_keeps_head_and_tail_and_counts_the_rest() {
        let log = RunLog::default();
        for number in 0..100_000 {
            log.append(Level::INFO, number.to_string());
        }
        assert!(log.seal() < 2 * PART_BYTES + LINE_BYTES);

        let (mut lines, mut page) = (Vec::new(), log.read(0, 1_000));
        while !page.ended {
            lines.append(&mut page.lines);
            page = log.read(page.next, 1_000);
        }
        lines.append(&mut page.lines);
        let (gap, kept): (Vec<_>, Vec<_>) =
            lines.iter().partition(|line| line.level == Level::WARN);
        assert!(kept.iter().all(|line| line.text == line.number.to_string()));
        assert_eq!((kept[0].number, kept[kept.len() - 1].number), (0, 99_999));
        assert_eq!(gap.len(), 1);
        assert_eq!(
            gap[0].text,
            format!("[{} lines omitted]", 100_000 - kept.len())
        );
    }

    #[test]
    fn a_log_ends_only_when_sealed_and_then_takes_no_more() {
        let log = RunLog::default();
        log.append(Level::INFO, "first".into());
        assert!(!log.read(0, 10).ended);
        log.seal();
        log.append(Level::INFO, "late".into());
        let page = log.read(0, 10);
        assert_eq!((page.lines.len(), page.next, page.ended), (1, 1, true));
    }

    #[test]
    fn clipping_keeps_both_ends_and_whole_characters() {
        assert_eq!(clip("aé€€€€éz".into(), 8), "aé [12 bytes omitted] éz");
        assert_eq!(clip("short".into(), 8), "short");
    }
}
