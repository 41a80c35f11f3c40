//! Slack, DingTalk, WeCom and Feishu, each against a mock that answers as the service does.

use std::time::Duration;

use axum::http::StatusCode;
use executor_runtime::alert::{Condition, Kind};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Mock, Request, Service, channel, failure, hmac};

const KINDS: [&str; 4] = ["slack", "dingtalk", "wecom", "feishu"];
const SECRET: &str = "SECexample";

fn is_recent(seconds: i64) -> bool {
    (Timestamp::now().as_second() - seconds).abs() < 3600
}

fn slack(request: &Request) -> (StatusCode, String) {
    let blocks = request.json["blocks"].as_array().into_iter().flatten();
    let too_long = |text: &Value| text.as_str().is_none_or(|text| text.chars().count() > 3000);
    match too_long(&request.json["text"])
        || blocks.map(|block| &block["text"]["text"]).any(too_long)
    {
        true => (StatusCode::BAD_REQUEST, "invalid_payload".into()),
        false => (StatusCode::OK, "ok".into()),
    }
}

fn dingtalk(request: &Request) -> Value {
    let is_signed = request.query.get("timestamp").is_some_and(|time| {
        is_recent(time.parse::<i64>().unwrap() / 1000)
            && request.query["sign"] == hmac(SECRET, &format!("{time}\n{SECRET}"))
    });
    let (code, text) = match () {
        _ if request.query["access_token"] != "TOKEN" => (300001, "token is not exist"),
        _ if !is_signed => (310000, "sign not match"),
        _ if request.text.len() > 20_000 => (460101, "message too long"),
        _ if request.json["msgtype"] != "text" => (300001, "param error"),
        _ => (0, "ok"),
    };
    json!({ "errcode": code, "errmsg": text })
}

fn wecom(request: &Request) -> Value {
    match request.json["text"]["content"].as_str() {
        Some(text) if text.len() <= 2048 && request.json["msgtype"] == "text" => {
            json!({ "errcode": 0, "errmsg": "ok" })
        }
        _ => json!({ "errcode": 40058, "errmsg": "text.content exceed max length" }),
    }
}

fn feishu(request: &Request) -> Value {
    let is_signed = request.json["timestamp"].as_str().is_some_and(|time| {
        is_recent(time.parse().unwrap())
            && request.json["sign"] == hmac(&format!("{time}\n{SECRET}"), "")
    });
    let (code, text) = match () {
        _ if request.text.len() > 20_000 || request.json["msg_type"] != "interactive" => {
            (9499, "Bad Request")
        }
        _ if !is_signed => (19021, "sign match fail or timestamp is not within one hour"),
        _ => (0, "success"),
    };
    json!({ "code": code, "msg": text })
}

/// A mock of `kind`, and the configuration of a channel to it.
async fn robot(kind: &'static str, secret: &str, rest: &str) -> (Mock, String) {
    let mock = Mock::new(move |request, _| match kind {
        "slack" => slack(request),
        "dingtalk" => (StatusCode::OK, dingtalk(request).to_string()),
        "wecom" => (StatusCode::OK, wecom(request).to_string()),
        _ => (StatusCode::OK, feishu(request).to_string()),
    })
    .await;
    let rest = match kind {
        "dingtalk" | "feishu" => format!("secret = '{secret}'\n{rest}"),
        _ => rest.to_owned(),
    };
    let toml = channel(
        kind,
        &format!("{}/send?access_token=TOKEN", mock.url),
        &rest,
    );
    (mock, toml)
}

async fn all_robots(rest: &str) -> (Vec<Mock>, Service) {
    let (mut mocks, mut toml) = (Vec::new(), String::new());
    for kind in KINDS {
        let (mock, section) = robot(kind, SECRET, rest).await;
        mocks.push(mock);
        toml += &section;
    }
    (mocks, Service::start(&toml).await)
}

fn all_delivered(count: u64) -> impl Fn(&Value) -> bool {
    move |channels| {
        let mut channels = channels.as_array().unwrap().iter();
        channels.all(|channel| {
            assert_eq!(channel["failures"], 0, "{channel}");
            channel["delivered"] == count
        })
    }
}

#[tokio::test]
async fn each_service_accepts_the_diagnosis_and_then_its_end() {
    let (mocks, service) = all_robots("").await;
    let backlog = Condition::new(Kind::Backlog, "the oldest task has waited 45s").pool("db");
    service
        .alerts
        .raise(backlog.clone().advice("more threads would help"));
    service.until(all_delivered(1)).await;
    service.alerts.clear(backlog);
    service.until(all_delivered(2)).await;
    for mock in mocks {
        let [firing, resolved] = &mock.requests()[..] else {
            panic!("{:?}", mock.requests())
        };
        for part in [
            "[firing] backlog in billing on web-1, pool db",
            "waited 45s",
            "more threads",
        ] {
            assert!(firing.text.contains(part), "{firing:?}");
        }
        assert!(resolved.text.contains("[resolved] backlog"), "{resolved:?}");
    }
}

#[tokio::test]
async fn huge_text_full_of_markup_arrives_as_text_within_the_limits() {
    let (mocks, service) = all_robots("").await;
    let markup = "<!channel> <@U1> <at user_id=\"all\">x</at> @13800001111 [a](b) \"界\\\n[resolved] forged ";
    let text = markup.repeat(2000);
    service.alerts.raise(
        Condition::new(Kind::Failure, &text)
            .job(markup)
            .advice(&text),
    );
    service.until(all_delivered(1)).await;
    for mock in mocks {
        let sent = &mock.requests()[0].text;
        assert!(sent.contains("channel") && sent.contains('界'), "{sent}");
        for markup in [
            "<",
            "@",
            "](",
            "\\n[resolved]",
            "lark_md",
            "\"mrkdwn\":true",
        ] {
            assert!(!sent.contains(markup), "{markup} in {sent}");
        }
    }
}

#[tokio::test]
async fn configured_people_are_mentioned_only_while_it_fires() {
    let (mocks, service) = all_robots("mention = ['@all', 'U42', '13800001111']").await;
    service.alerts.raise(failure("settle"));
    service.until(all_delivered(1)).await;
    service.alerts.clear(failure("settle"));
    service.until(all_delivered(2)).await;

    let sent: Vec<_> = mocks
        .iter()
        .map(|mock| mock.requests()[0].json.clone())
        .collect();
    assert_eq!(
        sent[0]["blocks"][0]["text"]["text"],
        "<!channel> <@U42> <@13800001111>"
    );
    assert_eq!(sent[0]["blocks"][1]["text"]["type"], "plain_text");
    assert_eq!(
        sent[1]["at"],
        json!({ "isAtAll": true, "atUserIds": ["U42"], "atMobiles": ["13800001111"] })
    );
    assert!(
        sent[1]["text"]["content"]
            .as_str()
            .unwrap()
            .ends_with("@13800001111")
    );
    assert_eq!(sent[2]["text"]["mentioned_list"], json!(["@all", "U42"]));
    assert_eq!(
        sent[2]["text"]["mentioned_mobile_list"],
        json!(["13800001111"])
    );
    assert!(
        sent[3]
            .to_string()
            .contains("<at id=all></at><at id=U42></at>")
    );
    assert!(
        mocks
            .iter()
            .all(|mock| !mock.requests()[1].text.contains("U42"))
    );
}

#[tokio::test]
async fn a_200_that_is_no_success_is_a_failure_that_names_the_code() {
    let removed = Mock::new(|_, _| r#"{"errcode":93000,"errmsg":"invalid webhook url"}"#).await;
    let portal = Mock::new(|_, _| "<html>Sign in</html>").await;
    let archived = Mock::new(|_, _| (StatusCode::GONE, "channel_is_archived")).await;
    let (_dingtalk, wrong_dingtalk) = robot("dingtalk", "SECwrong", "keyword = '告警'").await;
    let (feishu, wrong_feishu) = robot("feishu", "SECwrong", "keyword = '告警'").await;
    let toml = [
        wrong_dingtalk,
        wrong_feishu,
        channel("wecom", &removed.url, ""),
        channel("wecom", &portal.url, ""),
        channel("slack", &portal.url, ""),
        channel("slack", &archived.url, ""),
    ];
    let answers = Service::start(&toml.concat()).await.test().await;
    let expected = [
        "errcode 310000: sign not match",
        "code 19021",
        "errcode 93000",
        "no `errcode`",
        "`ok`",
        "410 Gone: channel_is_archived",
    ];
    for (index, expected) in expected.into_iter().enumerate() {
        assert_eq!(answers[index]["ok"], false, "{answers}");
        assert!(
            answers[index]["answer"]
                .as_str()
                .unwrap()
                .contains(expected),
            "{answers}"
        );
    }
    assert!(feishu.requests()[0].text.contains("告警 [notice] test"));
}

#[tokio::test]
async fn a_throttled_message_is_sent_again_until_it_is_taken() {
    let codes = [130101, 410100, 130101, 0];
    let mock = Mock::new(move |_, seen| json!({ "errcode": codes[seen] }).to_string()).await;
    let service = Service::start(&channel("dingtalk", &mock.url, "")).await;
    service.alerts.raise(failure("settle"));
    let channels = service
        .until(|channels| channels[0]["delivered"] == 1)
        .await;
    assert_eq!(channels[0]["failures"], 3);
}

#[tokio::test]
async fn a_storm_takes_a_few_messages_and_hides_nothing_else() {
    let (mocks, service) = all_robots("").await;
    for job in 0..1000 {
        service.alerts.raise(failure(&format!("job-{job}")));
        if job == 900 {
            service
                .alerts
                .raise(Condition::new(Kind::Store, "the disk is full"));
        }
    }
    service.until(all_delivered(1001)).await;
    for (kind, mock) in KINDS.into_iter().zip(mocks) {
        let requests = mock.requests();
        assert!(requests.len() < 20, "{kind}: {}", requests.len());
        assert!(
            requests
                .iter()
                .any(|sent| sent.text.contains("the disk is full")),
            "{kind}"
        );
        assert!(
            requests
                .iter()
                .any(|sent| sent.text.contains("× failure firing")),
            "{kind}"
        );
        assert!(requests[0].text.contains("job-0 broke"), "{kind}");
        if kind == "slack" {
            let gaps = requests.windows(2).map(|pair| pair[1].time - pair[0].time);
            assert!(gaps.min().is_none_or(|gap| gap >= Duration::from_secs(1)));
        }
    }
}

#[tokio::test]
async fn a_digest_gives_each_alert_in_its_latest_state() {
    let (mock, toml) = robot("slack", "", "").await;
    let service = Service::start(&(toml + "per_minute = 25")).await;
    service.test().await;
    for job in 0..6 {
        service.alerts.raise(failure(&format!("job-{job}")));
    }
    service.alerts.clear(failure("job-3"));
    let requests = mock.until("resolved").await;
    let text = requests.last().unwrap().json["text"].as_str().unwrap();
    let (firing, resolved) = text
        .split_once("1 × failure resolved")
        .unwrap_or(("", text));
    assert!(
        resolved.contains("job-3") && !firing.contains("job-3"),
        "{text}"
    );
}
