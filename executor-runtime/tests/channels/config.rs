//! `[[alerts.channels]]` from files, the environment and a reload.

use executor_runtime::Config;
use executor_runtime::config::ChannelKind;

use crate::support::{Mock, Service, channel, failure};

#[tokio::test]
async fn a_mistake_is_refused_with_its_key_and_without_the_url() {
    let url = "http://127.0.0.1/HUSH";
    let twice = channel("slack", url, "name = 'ops'").repeat(2);
    for (toml, expected) in [
        (
            channel("slak", url, ""),
            "0.kind: unknown choice \"slak\"; did you mean `slack`?",
        ),
        (
            "[[alerts.channels]]\nkind = 'slack'".into(),
            "0.url: must be set",
        ),
        (
            channel("slack", "hooks.example/HUSH", ""),
            ":8: alerts.channels.0.url: is not a URL",
        ),
        (
            channel("slack", "http://[HUSH", ""),
            "0.url: is not a valid URL",
        ),
        (
            channel("wecom", url, "secret = 'HUSH'"),
            "0.secret: is only for kind `webhook`",
        ),
        (
            channel("dingtalk", url, "secret = ' '"),
            "0.secret: is empty",
        ),
        (
            channel("webhook", url, "headers.'a b' = 'HUSH'"),
            "0.headers: has a key",
        ),
        (channel("slack", url, "mention = '<!all>'"), "0.mention:"),
        (
            channel("slack", url, "per_minute = 0"),
            "0.per_minute: must be 1 to",
        ),
        (
            channel("slack", url, "timeout = '0s'"),
            "0.timeout: must be more than 0",
        ),
        (
            channel("slack", url, "jobs = '*-eu'"),
            "0.jobs: \"*-eu\" may have `*` only at its end",
        ),
        (
            channel("slack", url, "pools = 'defalt'"),
            "0.pools: there is no pool `defalt`",
        ),
        (
            channel("alertmanager", url, "labels.a-b = 'c'"),
            "0.labels:",
        ),
        (
            "[[alerts.channels]]\nkind = 'custom'\nname = 'pager'".into(),
            "0.name: no channel of this name",
        ),
        (twice, "1.name: another channel is called `ops`"),
    ] {
        let error = Service::with(&toml, |builder| builder)
            .await
            .err()
            .expect(&toml);
        assert!(
            error.contains(expected) && !error.contains("HUSH"),
            "{error}"
        );
    }
}

#[test]
fn the_environment_completes_a_channel_by_name_or_number_and_adds_whole_ones() {
    let dir = tempfile::tempdir().unwrap();
    let load = |toml, variables: &[(&str, &str)]| {
        let named = |(key, value): &(_, _)| (format!("EXECUTOR_ALERTS__CHANNELS__{key}"), *value);
        Config::load_with_env(Service::write(&dir, toml), variables.iter().map(named))
    };
    let file = "[[alerts.channels]]\nkind = 'Lark'\nname = 'on-call'";
    let whole = [("1__KIND", "we-com"), ("1__URL", "http://127.0.0.1/b")];
    let config = load(
        file,
        &[
            ("ON_CALL__URL", "http://127.0.0.1/a\n"),
            ("0__SECRET", "s"),
            whole[0],
            whole[1],
        ],
    );
    let channels = config.unwrap().alerts.channels;
    assert_eq!(
        channels[0].url.as_ref().unwrap().expose(),
        "http://127.0.0.1/a"
    );
    assert_eq!(channels[0].secret.as_ref().unwrap().expose(), "s");
    assert_eq!(
        [channels[0].kind, channels[1].kind],
        [ChannelKind::Feishu, ChannelKind::WeCom]
    );

    let alone = load(
        "",
        &[("0__KIND", "slack"), ("0__URL", "http://127.0.0.1/c")],
    )
    .unwrap();
    assert_eq!(alone.alerts.channels[0].kind, ChannelKind::Slack);
    let error = load(file, &[("OFF_CALL__URL", "http://127.0.0.1/a")]).unwrap_err();
    assert!(error.to_string().contains("no item OFF_CALL"), "{error}");
}

#[tokio::test]
async fn a_reload_sends_what_waits_to_the_corrected_url_and_adds_and_removes_channels() {
    let down = Mock::new(|_, _| axum::http::StatusCode::BAD_GATEWAY).await;
    let (fixed, other) = (Mock::ok().await, Mock::ok().await);
    let file = |ops: &Mock, name| {
        channel("webhook", &ops.url, "name = 'ops'")
            + &channel("webhook", &other.url, &format!("name = '{name}'"))
    };
    let service = Service::start(&file(&down, "old")).await;
    service.alerts.raise(failure("waiting"));
    service.until(|all| all[0]["state"] == "failing").await;

    Service::write(&service.dir, &file(&fixed, "new"));
    assert_eq!(fixed.at_least(1).await[0].json["job"], "waiting");
    let all = service.until(|all| all[1]["name"] == "new").await;
    assert!(all[0]["failures"] != 0 && all[2].is_null(), "{all}");
    assert_eq!(service.test().await[1]["ok"], true);
    let change = fixed.until("channels").await.pop().unwrap();
    assert!(!change.text.contains("127.0.0.1"), "{change:?}");
}

#[tokio::test]
async fn a_reload_with_a_bad_channel_keeps_the_good_ones_which_report_it() {
    let mock = Mock::ok().await;
    let service = Service::start(&channel("webhook", &mock.url, "")).await;
    Service::write(
        &service.dir,
        &channel("webhook", &mock.url, "pools = 'nope'"),
    );
    let alert = mock.until("there is no pool `nope`").await.remove(0);
    assert_eq!(alert.json["kind"], "config");
}

#[tokio::test]
async fn a_reload_cannot_remove_a_pool_that_a_route_names() {
    let mock = Mock::ok().await;
    let routed = channel("webhook", &mock.url, "pools = 'db'");
    let general = channel("webhook", &mock.url, "name = 'general'");
    let service = Service::start(&format!("{routed}{general}[pools.db]")).await;
    Service::write(&service.dir, &(routed + &general));
    mock.until("there is no pool `db`").await;
}

#[tokio::test]
async fn a_channel_that_is_mended_or_added_is_told_once_what_is_firing() {
    let refusing = Mock::new(|_, _| axum::http::StatusCode::FORBIDDEN).await;
    let (mended, added, widened) = (Mock::ok().await, Mock::ok().await, Mock::ok().await);
    let named = |name, mock: &Mock, jobs| {
        channel(
            "webhook",
            &mock.url,
            &format!("name = '{name}'\njobs = [{jobs}]"),
        )
    };
    let before = named("ops", &refusing, "'a'") + &named("team", &widened, "'a'");
    let service = Service::start(&before).await;
    service.alerts.raise(failure("a"));
    service.until(|all| all[0]["dropped"]["refused"] == 1).await;

    let after = named("ops", &mended, "'a'")
        + &named("team", &widened, "'a', 'b'")
        + &named("new", &added, "'a'");
    Service::write(&service.dir, &after);
    added.at_least(1).await;
    service.alerts.clear(failure("a"));
    for mock in [mended, added, widened] {
        let requests = mock.until("resolved").await;
        let states: Vec<_> = requests
            .iter()
            .map(|request| &request.json["state"])
            .collect();
        assert_eq!(states, ["firing", "resolved"]);
    }
}
