//! Scripts from the admin.

use executor_runtime::RunStatus;
use serde_json::{Value, json};

use crate::mock::Dialect;
use crate::support::{assert_says, pair, until, usual_pair};

fn shell(source: &str) -> Value {
    json!({ "glueType": "GLUE_SHELL", "glueSource": source })
}

#[tokio::test]
async fn scripts_are_off_by_default() {
    let (_admin, running, executor) = usual_pair().await;
    let refusal = executor.run(1, "", shell("true")).await.unwrap_err();
    assert_says(refusal, &["turned off", r#"scheduler.glue = ["shell"]"#]);
    assert!(running.executor.dispatcher().job("glue-shell").is_err());
}

#[tokio::test]
async fn an_allowed_language_runs_and_no_other() {
    let (admin, running, executor) = pair(Dialect::V3_4, json!({ "glue": ["Shell"] }), "").await;
    let mut fields = shell("#!/bin/bash\r\necho \"[$1] $2 of $3\"\r\nexit 0\r\n");
    fields["executorParams"] = json!("a b; $(echo c)");
    executor.run(1, "", fields).await.unwrap();
    executor
        .run(2, "", shell("echo oops >&2; exit 3"))
        .await
        .unwrap();
    assert_eq!(admin.result(1).await.code, 200);
    assert_says(
        executor.log(1, 1).await.text,
        &["[a b; $(echo c)] 0 of 1\n"],
    );
    assert_says(admin.result(2).await.message, &["code 3", "oops"]);

    for (glue_type, reason) in [
        ("GLUE_PYTHON", "turned off"),
        ("GLUE_GROOVY", "JVM"),
        ("GLUE_RUBY", "not valid"),
    ] {
        let refusal = executor
            .run(3, "", json!({ "glueType": glue_type }))
            .await
            .unwrap_err();
        assert_says(refusal, &[glue_type, reason]);
    }
    assert_eq!(
        running.data.path().join("glue").read_dir().unwrap().count(),
        0
    );
}

#[tokio::test]
async fn a_script_can_be_killed() {
    let (admin, _running, executor) = pair(Dialect::V3_4, json!({ "glue": ["shell"] }), "").await;
    executor
        .run(1, "", shell("echo begun; sleep 600"))
        .await
        .unwrap();
    until("its output", async || {
        executor.log(1, 1).await.text.contains("begun")
    })
    .await;
    executor.kill(1).await.unwrap();
    assert_says(admin.result(1).await.message, &["killed"]);
}

#[tokio::test]
async fn the_admin_port_cannot_bring_a_script() {
    let (_admin, running, _executor) = pair(Dialect::V3_4, json!({ "glue": ["shell"] }), "").await;
    let fire = running
        .executor
        .dispatcher()
        .trigger("glue-shell", Some("true"))
        .await;
    let run = fire.unwrap().wait().await.remove(0);
    assert_eq!(run.status, RunStatus::Failed);
    assert_says(run.message, &["only when the XXL-JOB admin sends it"]);
}
