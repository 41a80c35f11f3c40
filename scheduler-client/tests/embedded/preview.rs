use serde_json::json;

use crate::support::Service;

#[tokio::test]
async fn a_schedule_is_previewed_with_its_zone_dates_and_excluded_days() {
    let dir = tempfile::tempdir().unwrap();
    let service = Service::start(dir.path(), []).await;
    let week = "zone=Asia/Shanghai&start=2099-01-02&end=2099-01-05&exclude=SAT,SUN";
    let request = format!("GET /schedule?cron=0+0+9+*+*+%3F&{week}");
    let times = json!({"items": ["2099-01-02T01:00:00Z", "2099-01-05T01:00:00Z"]});
    assert_eq!(service.call(&request, "").await, (200, times));

    for (query, field) in [
        ("cron=61+*+*+*+*", "cron"),
        ("every=1m&at=2099-01-01", "cron"),
        ("every=0s", "every"),
        ("cron=@daily&zone=Mars", "zone"),
        ("every=1m&exclude=someday", "exclude"),
    ] {
        let (status, problem) = service.call(&format!("GET /schedule?{query}"), "").await;
        assert_eq!((status, &problem["field"]), (400, &json!(field)), "{query}");
    }
}
