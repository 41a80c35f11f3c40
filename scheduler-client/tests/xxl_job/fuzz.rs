//! Garbled messages in both directions, from a fixed seed. `XXL_FUZZ_SEED` chooses another.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::mock::{Admin, Dialect};
use crate::support::{Running, serve, until, usual_pair};

const ROUTES: [&str; 7] = ["run", "run", "trigger", "log", "idleBeat", "kill", "beat"];

fn seeded() -> Rng {
    Rng::with_seed(std::env::var("XXL_FUZZ_SEED").map_or(6, |seed| seed.parse().unwrap()))
}

fn odd_value(rng: &mut Rng) -> Value {
    let values = json!([
        null,
        true,
        0,
        1,
        -1,
        999,
        0.5,
        1e308,
        i32::MAX,
        u32::MAX,
        i64::MIN,
        i64::MAX,
        u64::MAX,
        [],
        {},
        "",
        " ",
        "7",
        "<img src=x>",
        "\0\r\u{2028}😀",
        "é".repeat(5_000),
        "fail",
        "DISCARD_LATER",
        "COVER_EARLY",
        "GLUE_",
        "GLUE_SHELL",
        "accessToken",
        [[[[["deep"]]]]],
    ]);
    rng.choice(values.as_array().unwrap()).unwrap().clone()
}

/// `message` with up to three fields dropped or replaced, and now and then with damaged bytes.
fn garble(rng: &mut Rng, mut message: Value) -> Vec<u8> {
    let fields = message.as_object_mut().unwrap();
    for _ in 0..rng.usize(..4) {
        let Some(name) = rng.choice(fields.keys()).cloned() else {
            break;
        };
        match rng.u8(..4) {
            0 => fields.remove(&name),
            _ => fields.insert(name, odd_value(rng)),
        };
    }
    let mut bytes = message.to_string().into_bytes();
    let at = rng.usize(..bytes.len());
    match rng.u8(..16) {
        0 => bytes.truncate(at),
        1 => bytes[at] = rng.u8(..),
        2 => drop(bytes.splice(at..at, *br"\ud800")),
        3 => drop(bytes.splice(at..at, [b'['; 10_000])),
        _ => {}
    }
    bytes
}

#[track_caller]
fn assert_inert(text: &str) {
    assert!(!text.contains("<img") && !text.contains('\0'), "{text:?}");
}

#[tokio::test]
async fn any_request_gets_a_reply_and_exactly_the_accepted_triggers_get_a_result() {
    let (admin, running, executor) = usual_pair().await;
    let (mut rng, mut accepted, mut refusals) = (seeded(), BTreeSet::new(), 0);
    for case in 1_000..4_000 {
        let route = rng.choice(ROUTES).unwrap();
        let log_id = if route == "log" { case - 5 } else { case };
        let message = json!({
            "jobId": case % 3, "logId": log_id, "logDateTime": 1_800_000_000_000_u64,
            "logDateTim": 1_800_000_000_000_u64, "fromLineNum": 1, "executorHandler": "echo",
            "executorParams": "<img>", "executorBlockStrategy": "SERIAL_EXECUTION",
            "executorTimeout": 0, "glueType": "BEAN", "glueSource": "", "broadcastIndex": 0,
            "broadcastTotal": 1,
        });
        let body = garble(&mut rng, message);
        let reply = executor.post(route, body.clone()).await;
        assert_inert(reply["msg"].as_str().unwrap_or_default());
        assert_inert(reply["data"]["logContent"].as_str().unwrap_or_default());
        match reply["code"].as_u64() {
            Some(200) if matches!(route, "run" | "trigger") => {
                accepted.insert(log_id_in(&body));
            }
            Some(200) => {}
            Some(500) => refusals += 1,
            _ => panic!("case {case}: {reply}"),
        }
    }
    assert!(accepted.len() > 300 && refusals > 300, "too few of a kind");

    let dispatcher = running.executor.dispatcher();
    let is_done = async || dispatcher.unended_runs() == 0 && dispatcher.results().pending() == 0;
    until("every result", is_done).await;
    let results = std::mem::take(&mut admin.books().results);
    assert_eq!(BTreeSet::from_iter(results.keys().copied()), accepted);
    for result in results.values().flatten() {
        assert_inert(&result.message);
    }
}

/// Reads no other field, as one that the executor skips may be damaged.
fn log_id_in(body: &[u8]) -> u64 {
    let body = String::from_utf8_lossy(body);
    let (_, rest) = body.split_once(r#""logId":"#).unwrap();
    let digits = rest.trim_start().split(|c: char| !c.is_ascii_digit());
    digits.into_iter().next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn no_garbled_reply_passes_for_an_admins_acceptance() {
    let rng = Arc::new(Mutex::new(seeded()));
    let garbling = Router::new().fallback(async move || {
        let rng = &mut *rng.lock();
        let status = rng.choice([200, 200, 200, 200, 204, 302, 401, 404, 500, 503]);
        let code = rng.choice([json!(500), json!("200"), json!(-200), json!(2000)]);
        let reply = json!({ "code": code, "msg": odd_value(rng), "data": { "code": 200 } });
        let body = garble(rng, reply);
        let is_acceptance = body.windows(12).any(|part| part == br#"{"code":200,"#);
        let status = StatusCode::from_u16(status.unwrap()).unwrap();
        (status, if is_acceptance { Vec::new() } else { body })
    });
    // A failure moves on to the next address at once, so each call meets all of these before the admin.
    let admin = Admin::start(Dialect::V3_4).await;
    let urls = format!("{},", serve(garbling).await).repeat(500) + &admin.url;
    let running = Running::start(&urls, json!({}), "").await;
    admin.executor().await.beat().await.unwrap();

    let status = running.api("backend").await;
    for garbler in &status["details"]["admins"].as_array().unwrap()[..500] {
        let problem = garbler["problem"].as_str().unwrap();
        assert!(problem.len() < 4_000 && !problem.contains(['\0', '\r']));
    }
}
