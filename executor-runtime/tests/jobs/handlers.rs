use executor_runtime::{Job, JobContext, Params, State};
use std::error::Error;

#[test]
fn handlers_of_every_shape_register() {
    async fn all(_: Params<u32>, _: JobContext, _: State<u8>) -> anyhow::Result<String> {
        Ok(String::new())
    }
    let jobs = [
        Job::new("j", || {}),
        Job::new("j", || async {}),
        Job::new("j", all),
        Job::new("j", || "done"),
        Job::new("j", || panic!("boom")),
        Job::new("j", || async { panic!("boom") }),
        Job::new("j", || Err::<(), _>("no")),
        Job::new("j", || Ok::<_, std::io::Error>(())),
        Job::new("j", || Ok::<_, Box<dyn Error>>(())),
        Job::new("j", || Ok::<_, Box<dyn Error + Send + Sync>>(())),
    ];
    assert!(jobs.iter().all(|job| job.settings().handler == "j"));
}
