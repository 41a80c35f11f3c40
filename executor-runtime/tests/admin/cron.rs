use serde_json::json;

use crate::support::start;

#[tokio::test]
async fn fire_times_are_given_in_the_zone_asked_for_or_else_the_executors() {
    let (_executor, client) = start("zone = 'Asia/Shanghai'").await;
    let across_a_gap =
        "cron?expr=0+30+2+*+*+?&zone=Europe/Berlin&after=2027-03-27T00:00:00Z&count=2";
    let expected = json!({"items": ["2027-03-27T02:30:00+01:00", "2027-03-28T03:00:00+02:00"]});
    assert_eq!(client.get(across_a_gap).await, expected);

    for after in [
        "2030-01-01T00:00:00%2B08:00",
        "2030-01-01T00:00:00+08:00",
        "2029-12-31+16:00:00Z",
    ] {
        let preview = client
            .get(&format!("cron?expr=@daily&zone=&count=1&after={after}"))
            .await;
        assert_eq!(preview["items"], json!(["2030-01-02T00:00:00+08:00"]));
    }
    assert_eq!(
        client.get("cron?expr=@hourly").await["items"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
    assert_eq!(
        client.get("cron?expr=0+0+0+30+2+?").await["items"],
        json!([])
    );
}

#[tokio::test]
async fn a_bad_question_names_its_field() {
    let (_executor, client) = start("").await;
    for (query, field) in [
        ("", "expr"),
        ("expr=0+0+25+*+*+?", "expr"),
        ("expr=@daily&expr=@hourly", "expr"),
        ("expr=@daily&zone=Mars/Base", "zone"),
        ("expr=@daily&after=2030-01-01", "after"),
        ("expr=@daily&count=1000000000", "count"),
        ("expr=@daily&cuont=1", "cuont"),
    ] {
        assert_eq!(
            client
                .api("GET", &format!("cron?{query}"), "")
                .await
                .problem(400)["field"],
            field
        );
    }
}
