//! The messages, each in a form that every admin from 2.2.0 on understands.
//!
//! The admins' parser skips unknown fields and zeroes missing ones, so a field that was renamed is
//! simply sent under both names. Only the top level of a callback has no form common to all.

use std::borrow::Cow;
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub(super) const TOKEN_HEADER: &str = "xxl-job-access-token";
pub(super) const APP_HEADER: &str = "xxl-job-appname";
pub(super) const JSON: &str = "application/json;charset=UTF-8";

pub(super) const SUCCESS: i64 = 200;
pub(super) const FAILURE: i64 = 500;
pub(super) const TIMEOUT: i64 = 502;

/// The body of `/run` and `/trigger`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TriggerRequest {
    pub(super) job_id: u64,
    pub(super) log_id: u64,
    /// The admin's clock when it sent the trigger, in milliseconds.
    pub(super) log_date_time: Option<i64>,
    pub(super) executor_handler: Option<SmolStr>,
    pub(super) executor_params: Option<String>,
    pub(super) executor_block_strategy: Option<SmolStr>,
    /// In seconds; none if not positive.
    pub(super) executor_timeout: Option<i64>,
    pub(super) glue_type: Option<SmolStr>,
    pub(super) glue_source: Option<String>,
    pub(super) broadcast_index: Option<u32>,
    pub(super) broadcast_total: Option<u32>,
}

/// The body of `/idleBeat` and `/kill`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct JobRequest {
    pub(super) job_id: u64,
}

/// The body of `/log`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct LogRequest {
    pub(super) log_id: u64,
    pub(super) log_date_time: Option<i64>,
    /// The same, up to 3.4.2.
    pub(super) log_date_tim: Option<i64>,
    #[serde(default)]
    pub(super) from_line_num: i64,
}

/// Lines of a log, counted from 1, both ends included.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct LogText {
    pub(super) from_line_num: i64,
    pub(super) to_line_num: i64,
    pub(super) log_content: String,
    pub(super) is_end: bool,
}

/// The reply to `/log`. 3.3.0 renamed `content` to `data`.
#[derive(Serialize)]
pub(super) struct LogReply<'a> {
    pub(super) code: i64,
    pub(super) content: &'a LogText,
    pub(super) data: &'a LogText,
}

/// Any other reply, in either direction.
#[derive(Deserialize, Serialize)]
pub(super) struct Reply<'a> {
    pub(super) code: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) msg: Option<Cow<'a, str>>,
}

/// The body of `/api/registry` and `/api/registryRemove`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Registration<'a> {
    pub(super) registry_group: &'static str,
    pub(super) registry_key: &'a str,
    pub(super) registry_value: &'a str,
}

/// How one run ended.
#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) log_id: u64,
    pub(super) log_time: i64,
    pub(super) code: i64,
    pub(super) message: String,
}

impl Serialize for Outcome {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Item<'a> {
            log_id: u64,
            log_date_tim: i64,
            log_date_time: i64,
            handle_code: i64,
            handle_msg: &'a str,
            /// All that 2.2.0 reads.
            execute_result: Reply<'a>,
        }
        let item = Item {
            log_id: self.log_id,
            log_date_tim: self.log_time,
            log_date_time: self.log_time,
            handle_code: self.code,
            handle_msg: &self.message,
            execute_result: Reply {
                code: self.code,
                msg: Some(self.message.as_str().into()),
            },
        };
        item.serialize(serializer)
    }
}

/// The body of `/api/callback`: a bare array up to 3.4.2, and `wrapped` after it.
pub(super) fn callback(outcomes: &[Outcome], wrapped: bool) -> String {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Wrapped<'a> {
        callback_list: &'a [Outcome],
    }
    match wrapped {
        true => encode(&Wrapped {
            callback_list: outcomes,
        }),
        false => encode(&outcomes),
    }
}

/// JSON in ASCII, as 2.2.0 decodes with its platform's character set.
pub(super) fn encode(message: &impl Serialize) -> String {
    let json = serde_json::to_string(message).expect("every message is a plain struct");
    if json.is_ascii() {
        return json;
    }
    let mut ascii = String::with_capacity(2 * json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(byte.into()),
            _ => write!(ascii, "\\u{unit:04x}").expect("a string takes any text"),
        }
    }
    ascii
}
