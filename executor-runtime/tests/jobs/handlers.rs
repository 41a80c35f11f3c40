use std::error::Error;
use std::io;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use executor_runtime::job::Handler;
use executor_runtime::{Job, JobContext, Params, State, TestRun};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
struct Batch {
    size: u32,
}

fn outcome(test: TestRun) -> Result<String, String> {
    test.run()
        .unwrap()
        .result()
        .map(String::from)
        .map_err(String::from)
}

fn result<M>(handler: impl Handler<M>) -> Result<String, String> {
    outcome(TestRun::new(handler))
}

#[test]
fn arguments_come_in_any_order_to_sync_and_async_handlers() {
    fn plain(State(unit): State<char>, ctx: JobContext, Params(batch): Params<Batch>) -> String {
        format!(
            "{}/{} {}{unit}",
            ctx.shard().index,
            ctx.shard().total,
            batch.size
        )
    }
    async fn awaiting(
        batch: Params<Batch>,
        unit: State<char>,
        ctx: JobContext,
    ) -> anyhow::Result<String> {
        let not_send = Rc::new(Duration::from_millis(1));
        tokio::time::sleep(*not_send).await;
        Ok(tokio::spawn(async move { plain(unit, ctx, batch) }).await?)
    }
    for test in [TestRun::new(plain), TestRun::new(awaiting)] {
        let test = test.shard(1, 3).state('k').params(r#"{"size": 7}"#);
        assert_eq!(outcome(test).unwrap(), "1/3 7k");
    }
}

#[test]
fn every_kind_of_result_becomes_a_status_and_a_message() {
    assert_eq!(result(|| {}), Ok(String::new()));
    assert_eq!(result(|| async {}), Ok(String::new()));
    assert_eq!(result(|| "done"), Ok("done".into()));
    assert_eq!(
        result(|| Ok::<_, io::Error>("done".to_owned())),
        Ok("done".into())
    );
    assert_eq!(result(|| Err::<(), _>("no")), Err("no".into()));
    assert_eq!(
        result(|| Err::<(), Box<dyn Error>>("no".into())),
        Err("no".into())
    );
    assert_eq!(
        result(|| Err::<(), Box<dyn Error + Send + Sync>>("no".into())),
        Err("no".into())
    );
    assert_eq!(
        result(|| panic!("boom")),
        Err("the handler panicked: boom".into())
    );
    assert_eq!(
        result(|| async { panic!("boom") }),
        Err("the handler panicked: boom".into())
    );
}

#[test]
fn an_errors_causes_are_kept_once_each() {
    #[derive(Debug, thiserror::Error)]
    enum Load {
        #[error("cannot load")]
        Quiet(#[source] io::Error),
        #[error("cannot load: {0}")]
        Telling(#[source] io::Error),
    }
    let disk = || io::Error::other("disk full");
    let chained = move || {
        Err::<(), _>(disk())
            .context("cannot save")
            .context("cannot settle")
    };
    assert_eq!(
        result(chained).unwrap_err(),
        "cannot settle: cannot save: disk full"
    );
    assert_eq!(
        result(move || Err::<(), _>(Load::Quiet(disk()))).unwrap_err(),
        "cannot load: disk full"
    );
    assert_eq!(
        result(move || Err::<(), _>(Load::Telling(disk()))).unwrap_err(),
        "cannot load: disk full"
    );
}

#[test]
fn parameters_that_do_not_parse_fail_the_run_and_name_the_field() {
    let with = |params| {
        outcome(TestRun::new(|batch: Params<Batch>| batch.size.to_string()).params(params))
    };
    assert!(
        with(r#"{"size": "big"}"#)
            .unwrap_err()
            .contains("size: invalid type")
    );
    assert!(
        with(r#"{"size": 1} and more"#)
            .unwrap_err()
            .contains("trailing characters")
    );
    assert!(with(" ").unwrap_err().contains("no parameters were given"));
}

#[test]
fn blank_parameters_suit_an_option_and_a_struct_of_defaults() {
    #[derive(Deserialize)]
    struct Optional {
        size: Option<u32>,
    }
    assert_eq!(
        result(|batch: Params<Option<Batch>>| format!("{:?}", batch.0)).unwrap(),
        "None"
    );
    assert_eq!(
        result(|batch: Params<Optional>| format!("{:?}", batch.size)).unwrap(),
        "None"
    );
}

#[tokio::test]
async fn a_test_run_has_the_jobs_settings_and_gives_the_log() {
    let job = Job::new("cities", |ctx: JobContext| {
        assert_eq!(ctx.fire_time(), SystemTime::UNIX_EPOCH);
        ctx.log(format_args!("{:?}", ctx.shard().param));
    });
    let test =
        TestRun::of(job.shards(2).shard_params(["Oslo", "Lima"])).fire_time(SystemTime::UNIX_EPOCH);
    let report = test.shard(1, 2).run_async().await.unwrap();
    assert_eq!(
        (report.result(), &report.log[..]),
        (Ok(""), &[r#"Some("Lima")"#.to_owned()][..])
    );
}

#[tokio::test]
async fn a_sync_handler_can_block_on_the_services_runtime() {
    let handler =
        || tokio::runtime::Handle::current().block_on(tokio::time::sleep(Duration::from_millis(1)));
    assert_eq!(
        TestRun::new(handler).run_async().await.unwrap().result(),
        Ok("")
    );
}
