use crate::support::{Served, eventually};

const BROKEN: &str = "[jobs.broken]\ncommand = ['false']\n";

#[test]
fn an_alert_is_seen_silenced_and_heard_again() {
    let served = Served::new(BROKEN);
    served.ok(&["status"]).shows(&["No alert is firing"]);
    served.trigger("broken");
    let alert = served.first(&["alerts", "--kind", "failure"]);
    served
        .ok(&["status"])
        .shows(&["Firing alerts (1)"])
        .shows(&["Failing jobs (1)"]);
    served
        .ok(&["alerts"])
        .shows(&["firing", "critical", "failure", "job broken"]);
    served
        .ok(&["alerts", "-v"])
        .shows(&["Fingerprint", alert["fingerprint"].as_str().unwrap()]);
    served
        .ok(&["alerts", "--history"])
        .shows(&["firing", "failure"]);
    served
        .ok(&["alerts", "--all", "--kind", "backlog"])
        .shows(&["no alert"]);

    let id = served.json(&["silence", "2h", "--job", "broken", "-m", "known"])["id"].to_string();
    served
        .ok(&["silences"])
        .shows(&[&id, "job broken", "known"]);
    eventually(|| {
        served
            .ok(&["alerts"])
            .out
            .contains("silenced")
            .then_some(())
    });
    served.ok(&["unsilence", &id]);
    served.ok(&["silences"]).shows(&["No silence"]);
    served
        .call(&["unsilence", &id])
        .with(1)
        .complains("executor silences");
}

#[test]
fn everything_is_silenced_only_when_asked_for() {
    let served = Served::new("");
    served
        .call(&["silence", "2h"])
        .with(2)
        .complains("--everything");
    served.call(&["silence", "2h", "--job", ""]).with(2);
    served
        .ok(&["silence", "2h", "--everything"])
        .shows(&["Silenced until"]);
}

#[test]
fn a_channel_s_test_gives_the_exit_code() {
    let receiver = crate::connection::mock(|head| match head.starts_with("POST /good ") {
        true => "200 OK",
        false => "400 Bad Request",
    });
    let channel = |name| {
        format!(
            "[[alerts.channels]]\nkind = 'webhook'\nname = '{name}'\nurl = '{receiver}/{name}'\n"
        )
    };
    let served = Served::new(&(channel("good") + &channel("bad")));
    served
        .ok(&["channels", "--test", "good"])
        .shows(&["good", "webhook", "ok"]);
    served
        .call(&["channels", "--test"])
        .with(1)
        .shows(&["bad", "failed", "400"]);
    served.ok(&["channels"]).shows(&["good", "webhook"]);
    Served::new("")
        .call(&["channels", "--test"])
        .with(1)
        .complains("[[alerts.channels]]");
}
