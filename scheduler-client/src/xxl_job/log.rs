//! A run's log as the admin's page reads it: from a line number on, and only once if the run has ended.

use std::fmt::Write;

use executor_runtime::job::{Dispatcher, LogLine};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::wire::{LogRequest, LogText};
use super::{markup, trigger};

/// More than the store keeps of a log, unless it was read as it grew.
const MAX_REPLY_BYTES: usize = 2 * 1024 * 1024;
const LINES_PER_READ: usize = 256;

/// One entry of the log counts as one line, even if it has several.
pub(super) async fn read(dispatcher: &Dispatcher, request: &LogRequest) -> LogText {
    let first = request.from_line_num.max(1) - 1;
    let mut reply = LogText {
        from_line_num: request.from_line_num,
        to_line_num: first,
        log_content: String::new(),
        is_end: true,
    };
    let time = request.log_date_time.or(request.log_date_tim);
    let Some(run) = trigger::find(dispatcher, request.log_id, time) else {
        return or_notice(
            reply,
            "this executor has no such run, or no longer keeps it",
        );
    };
    let zone = TimeZone::system();
    while let Some(page) = dispatcher.log(run.id, reply.to_line_num as u64, LINES_PER_READ) {
        for line in &page.lines {
            push_line(&mut reply.log_content, line, &zone);
        }
        (reply.to_line_num, reply.is_end) = (page.next as i64, page.ended);
        if page.ended || page.lines.len() < LINES_PER_READ {
            break;
        }
        if reply.log_content.len() >= MAX_REPLY_BYTES {
            let rest = format!("/api/v1/runs/{}/log", run.id);
            let _ = writeln!(
                reply.log_content,
                "[cut here; the executor's {rest} has the rest]"
            );
            break;
        }
        // Triggers share this thread.
        tokio::task::yield_now().await;
    }
    or_notice(reply, "the run has no log")
}

/// A page with no line at all would not say why.
fn or_notice(mut reply: LogText, notice: &str) -> LogText {
    if reply.is_end && reply.to_line_num == 0 {
        (reply.to_line_num, reply.log_content) = (1, format!("[{notice}]\n"));
    }
    reply
}

fn push_line(out: &mut String, line: &LogLine, zone: &TimeZone) {
    let time = zone.to_datetime(Timestamp::try_from(line.time).unwrap_or_default());
    let _ = write!(out, "{} {:5} ", time.strftime("%F %T%.3f"), line.level);
    markup::push_inert(out, line.text.trim_end_matches(['\r', '\n']));
    out.push('\n');
}
