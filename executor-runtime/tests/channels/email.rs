//! E-mail, against a small SMTP server.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use executor_runtime::alert::{Condition, Kind};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::{Service, channel, listen};

const ADDRESSES: &str =
    "from = 'Billing <billing@example.com>'\nto = ['ops@example.com', 'gone@example.com']";

/// Gives its URL and all that it is told. The first messages get `verdicts`, and the rest are taken.
async fn smtp(verdicts: &'static [&'static str]) -> (String, Arc<Mutex<String>>) {
    let (listener, url) = listen().await;
    let transcript = Arc::new(Mutex::new(String::new()));
    let log = Arc::clone(&transcript);
    tokio::spawn(async move {
        let mut verdicts = verdicts.iter();
        while let Ok((stream, _)) = listener.accept().await {
            let (read, mut write) = stream.into_split();
            let (mut lines, mut in_data) = (BufReader::new(read).lines(), false);
            let _ = write.write_all(b"220 mock\r\n").await;
            while let Ok(Some(line)) = lines.next_line().await {
                log.lock().extend([&line, "\n"]);
                let reply = match line.as_str() {
                    "." => *verdicts.next().unwrap_or(&"250 queued"),
                    _ if in_data => continue,
                    "DATA" => "354 go on",
                    "QUIT" => "221 bye",
                    "RCPT TO:<gone@example.com>" => "550 no such user",
                    _ if line.starts_with("EHLO") => "250-mock\r\n250 AUTH PLAIN",
                    _ if line.starts_with("AUTH") => "235 welcome",
                    _ => "250 ok",
                };
                in_data = line == "DATA";
                let _ = write.write_all(format!("{reply}\r\n").as_bytes()).await;
            }
        }
    });
    (url.replace("http", "smtp"), transcript)
}

#[tokio::test]
async fn a_message_is_plain_text_and_survives_greylisting_and_a_bad_address() {
    let (url, transcript) = smtp(&["451 try later"]).await;
    let keys = format!("{ADDRESSES}\nusername = 'billing'\npassword = 'p@ss#'");
    let service = Service::start(&channel("email", &url, &keys)).await;
    let forged = "x\r\nBcc: other@example.com\r\n.\r\nQUIT";
    service
        .alerts
        .raise(Condition::new(Kind::Failure, forged).job(forged));
    let channels = service.until(|all| all[0]["delivered"] == 1).await;
    assert_eq!(channels[0]["failures"], 1);

    let transcript = transcript.lock();
    let login = format!("AUTH PLAIN {}", BASE64_STANDARD.encode("\0billing\0p@ss#"));
    for line in [
        &login,
        "RCPT TO:<ops@example.com>",
        "Content-Type: text/plain; charset=utf-8",
    ] {
        assert!(
            transcript.lines().any(|told| told == line),
            "no {line} in\n{transcript}"
        );
    }
    assert!(
        transcript.contains("Subject: [firing] failure in billing on web-1"),
        "{transcript}"
    );
    assert!(!transcript.contains("\nBcc"), "{transcript}");
    assert_eq!(transcript.lines().filter(|line| *line == ".").count(), 2);
}

#[tokio::test]
async fn a_refusal_is_reported_in_the_servers_words() {
    let (url, _) = smtp(&["554 looks like spam"]).await;
    let answers = Service::start(&channel("email", &url, ADDRESSES))
        .await
        .test()
        .await;
    assert_eq!(answers[0]["ok"], false);
    assert!(
        answers[0]["answer"]
            .as_str()
            .unwrap()
            .contains("looks like spam"),
        "{answers}"
    );
}

#[tokio::test]
async fn mistakes_are_refused_at_start() {
    let (url, _) = smtp(&[]).await;
    for (url, keys, expected) in [
        (
            url.clone(),
            "to = 'a@example.com'".to_owned(),
            "from: must be set",
        ),
        (
            url.clone(),
            "from = 'a@example.com'\nto = 'ops'".into(),
            "to: \"ops\" is not",
        ),
        (
            url.clone(),
            format!("{ADDRESSES}\nusername = 'a'"),
            "password: must be set",
        ),
        (
            url.replace("//", "//a:HUSH@"),
            ADDRESSES.into(),
            "url: must be smtp://",
        ),
        (
            url.replace("smtp", "http"),
            ADDRESSES.into(),
            "url: must be smtp://",
        ),
    ] {
        let error = Service::with(&channel("email", &url, &keys), |builder| builder)
            .await
            .err()
            .unwrap();
        assert!(
            error.contains(expected) && !error.contains("HUSH"),
            "{error}"
        );
    }
}
