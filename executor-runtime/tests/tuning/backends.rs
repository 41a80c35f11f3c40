use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use executor_runtime::job::{BackendError, EditPolicy, JobSettings};
use executor_runtime::{Dispatcher, SchedulerBackend};
use serde_json::json;

use crate::support::{Home, Service};

/// A backend under which a job's parameters, if it has any, must name another job.
#[derive(Clone, Copy, Default)]
struct Strict {
    owner: Option<&'static str>,
    shares: bool,
}

impl SchedulerBackend for Strict {
    fn edit_policy(&self) -> Option<Box<dyn EditPolicy>> {
        Some(Box::new(*self))
    }

    async fn run(self, _: Dispatcher) -> Result<(), BackendError> {
        Ok(())
    }
}

impl EditPolicy for Strict {
    fn validate(&self, jobs: &[&JobSettings], _: &[&JobSettings]) -> Result<(), BackendError> {
        let is_known = |name: &str| name.is_empty() || jobs.iter().any(|job| job.name == name);
        match jobs.iter().find(|job| !is_known(&job.params)) {
            Some(job) => Err(format!("{} needs {}", job.name, job.params).into()),
            None => Ok(()),
        }
    }

    fn schedule_owner(&self) -> Option<&str> {
        self.owner
    }

    fn shares_edits(&self) -> bool {
        self.shares
    }
}

#[tokio::test]
async fn a_backend_hears_of_edits_and_can_refuse_them() {
    let home = Home::new("");
    let backend = Strict {
        owner: Some("XXL-JOB"),
        ..Strict::default()
    };
    let service = Service::start(home.builder().backend(backend)).await;
    let mut changes = service.executor.dispatcher().job_changes();
    assert_eq!(service.get("jobs/echo").await["schedule_owner"], "XXL-JOB");
    service
        .patch("jobs/echo", json!({"every": "1s"}))
        .await
        .problem(409);
    service
        .patch("jobs/echo", json!({"params": "eu"}))
        .await
        .problem(400);
    assert!(changes.take().is_empty());

    service
        .create(json!({"name": "eu", "handler": "echo"}))
        .await
        .json(201);
    service
        .patch("jobs/echo", json!({"params": "eu"}))
        .await
        .json(200);
    service.api("POST", "jobs/echo/pause", "").await.json(200);
    service.api("DELETE", "jobs/eu", "").await.problem(400);
    let [echo, eu] = <[_; 2]>::try_from(changes.next().await).unwrap();
    let (before, now) = (echo.before.unwrap(), echo.now.unwrap());
    assert_eq!(
        (
            before.paused,
            now.paused,
            &*before.settings.params,
            &*now.settings.params
        ),
        (false, true, "", "eu")
    );
    assert!(eu.before.is_none() && eu.now.is_some());
}

#[tokio::test]
async fn only_the_stored_jobs_that_a_backend_refuses_are_set_aside() {
    let home = Home::new("");
    let service = home.start().await;
    for (name, needs) in [
        ("a", "d"),
        ("b", "nobody"),
        ("c", "a"),
        ("d", ""),
        ("e", "b"),
    ] {
        service
            .create(json!({"name": name, "handler": "echo", "params": needs}))
            .await
            .json(201);
    }
    service.stop().await;
    let service = Service::start(home.builder().backend(Strict::default())).await;
    let jobs = service.executor.dispatcher().jobs();
    assert_eq!(
        jobs.iter()
            .map(|job| &job.settings.name)
            .collect::<Vec<_>>(),
        ["a", "c", "d", "echo"]
    );
}

#[tokio::test]
async fn edits_reach_another_node_in_any_order_and_without_echo() {
    let (homes, backend) = (
        [Home::new(""), Home::new("")],
        Strict {
            shares: true,
            ..Strict::default()
        },
    );
    let here = Service::start(homes[0].builder().backend(backend)).await;
    let there = Service::start(homes[1].builder().backend(backend)).await;
    let (from, to) = (here.executor.dispatcher(), there.executor.dispatcher());
    here.create(json!({"name": "parent", "handler": "echo"}))
        .await
        .json(201);
    here.create(json!({"name": "child", "handler": "echo", "params": "parent"}))
        .await
        .json(201);
    for name in ["child", "parent"] {
        let edit = from.next_job_edit().await;
        assert_eq!(edit.job, name);
        to.apply_job_edit(edit).await.unwrap();
    }
    assert_eq!(there.get("jobs/child").await["params"], "parent");

    there
        .patch("jobs/echo", json!({"shards": 2}))
        .await
        .json(200);
    assert_eq!(to.next_job_edit().await.job, "echo");
    here.api("DELETE", "jobs/child", "").await.json(200);
    to.apply_job_edit(from.next_job_edit().await).await.unwrap();
    assert!(to.job("child").is_err());
}

#[tokio::test]
async fn an_edit_is_in_force_before_the_backend_hears_of_it() {
    let home = Home::new("");
    let backend = Strict {
        shares: true,
        ..Strict::default()
    };
    let service = Service::start(home.builder().backend(backend)).await;
    let dispatcher = service.executor.dispatcher();
    for n in 0..20 {
        let heard = async { dispatcher.job(&dispatcher.next_job_edit().await.job) };
        let made = service.create(json!({"name": format!("job-{n}"), "handler": "echo"}));
        assert!(tokio::join!(heard, made).0.is_ok());
    }
}

/// Notes the most jobs that it is shown at once.
#[derive(Clone, Default)]
struct Counting(Arc<AtomicUsize>);

impl SchedulerBackend for Counting {
    fn edit_policy(&self) -> Option<Box<dyn EditPolicy>> {
        Some(Box::new(self.clone()))
    }

    async fn run(self, _: Dispatcher) -> Result<(), BackendError> {
        Ok(())
    }
}

impl EditPolicy for Counting {
    fn validate(&self, jobs: &[&JobSettings], _: &[&JobSettings]) -> Result<(), BackendError> {
        self.0.fetch_max(jobs.len(), Relaxed);
        let is_known = |name: &String| jobs.iter().any(|job| job.name == *name);
        match jobs.iter().flat_map(|job| &job.after).all(is_known) {
            true => Ok(()),
            false => Err("a parent is missing".into()),
        }
    }

    fn judges_alone(&self) -> bool {
        true
    }
}

#[tokio::test]
async fn only_an_edit_that_bears_on_other_jobs_is_checked_against_them_all() {
    const MANY: usize = 1_100;
    let (home, backend) = (Home::new(""), Counting::default());
    let shown = || backend.0.swap(0, Relaxed);
    let start = async || Service::start(home.builder().backend(backend.clone())).await;
    let service = start().await;
    for job in 0..MANY {
        let job = json!({"name": format!("z{job}"), "handler": "echo"});
        service.create(job).await.json(201);
    }
    assert_eq!(shown(), 1);
    let child = json!({"name": "child", "handler": "echo", "after": ["z0", "z999"]});
    service.create(child).await.json(201);
    assert_eq!(shown(), MANY + 2);
    service.api("DELETE", "jobs/z0", "").await.problem(400);

    service.stop().await;
    let service = start().await;
    assert_eq!(service.executor.dispatcher().jobs().len(), MANY + 2);
    assert_eq!(service.last_entry().await["action"], "create");
    shown();
    let freed = service.patch("jobs/child", json!({"after": []})).await;
    assert_eq!((&freed.json(200)["after"], shown()), (&json!([]), MANY + 2));
}
