//! What a backend that reports results and owns reruns relies on.

use std::sync::Arc;

use executor_runtime::job::{
    BackendError, BackendHooks, Command, Duties, Fire, HookFuture, Refused, Writes,
};
use executor_runtime::{
    Dispatcher, Executor, Job, Overlap, Run, RunStatus, SchedulerBackend, Trigger,
};
use tokio::sync::Notify;

use crate::home::*;
use crate::support::*;

#[derive(Clone, Default)]
struct Cluster {
    deregistered: Arc<Notify>,
}

impl SchedulerBackend for Cluster {
    fn hooks(&mut self, _: &Dispatcher) -> Result<Option<Arc<dyn BackendHooks>>, BackendError> {
        Ok(Some(Arc::new(self.clone())))
    }

    async fn run(self, dispatcher: Dispatcher) -> Result<(), BackendError> {
        dispatcher.draining().await;
        Ok(())
    }
}

impl BackendHooks for Cluster {
    fn duties(&self) -> Duties {
        Duties::BACKEND
    }

    fn gate(&self, run: &Run) -> Result<(), String> {
        (run.fencing_token != Some(0))
            .then_some(())
            .ok_or("the session is gone".into())
    }

    fn command(&self, command: &Command) -> Option<HookFuture<Result<Fire, Refused>>> {
        let refused = async { Err(Refused::Backend("no quorum".into())) };
        matches!(command, Command::Trigger { .. }).then(|| Box::pin(refused) as _)
    }

    fn before_drain(&self) -> Option<HookFuture<()>> {
        let deregistered = Arc::clone(&self.deregistered);
        Some(Box::pin(async move { deregistered.notified().await }))
    }
}

async fn start_node(home: &tempfile::TempDir, job: Job) -> (Executor, Cluster) {
    let cluster = Cluster::default();
    let builder = builder_in(home, "drain = '5m'")
        .job(job)
        .backend(cluster.clone());
    (builder.start().await.unwrap(), cluster)
}

fn reported(tag: &str) -> Trigger {
    Trigger::new("job")
        .tag(tag)
        .key("7")
        .overlap(Overlap::Queue)
        .report()
}

fn outcomes(runs: &[Run]) -> Vec<String> {
    let line = |run: &Run| format!("{} {}", run.tag.as_deref().unwrap(), run.status);
    runs.iter().map(line).collect()
}

#[tokio::test]
async fn results_wait_until_acknowledged_and_a_crash_only_yields_more() {
    let (home, gate) = (home(), Gate::default());
    let (first, _) = start_node(&home, gate.passing_job().retries(3)).await;
    let (dispatcher, mut results) = (first.dispatcher(), first.dispatcher().results());
    let triggers = [
        reported("a").skipped("why not"),
        reported("b").fencing_token(0),
        reported("c"),
        reported("d"),
    ];
    assert!(
        dispatcher
            .dispatch_all(triggers)
            .await
            .iter()
            .all(Result::is_ok)
    );
    gate.reached(1).await;
    let ended = in_time(results.next(10)).await;
    assert_eq!(outcomes(&ended), ["a skipped", "b cancelled"]);
    assert!(ended[1].drained && ended[1].message.contains("the session is gone"));
    assert!(results.take(10).is_empty() && results.pending() == 2);
    results.acknowledge([ended[0].id]);
    let crashed = copy_of(&home);

    assert!(dispatcher.is_busy("7") && !dispatcher.is_busy("job"));
    assert_eq!(dispatcher.cancel_all("7", "killed by the admin"), 2);
    eventually(|| !dispatcher.is_busy("7")).await;
    assert!(
        results
            .take(10)
            .iter()
            .all(|run| run.message.starts_with("killed by the admin"))
    );

    let (second, _) = start_node(&crashed, Job::new("job", || {})).await;
    let owed = second.dispatcher().results().take(10);
    assert_eq!(outcomes(&owed), ["b cancelled", "c lost", "d cancelled"]);
    assert!(owed.iter().all(|run| run.drained && run.next.is_none()));
}

#[tokio::test]
async fn a_refused_trigger_stores_none_of_its_writes() {
    let executor = start("", [Job::new("job", || {})]).await;
    let (dispatcher, records) = (executor.dispatcher(), executor.dispatcher().records("test"));
    let numbered = |number: u32| {
        let mut writes = Writes::new();
        writes.put(&records, "last", &number);
        Trigger::new("job").idempotency_key("same").writes(writes)
    };
    let answers = dispatcher.dispatch_all([numbered(1), numbered(2)]).await;
    let first = id(answers[0].as_ref().unwrap());
    assert_eq!(answers[1].as_ref().unwrap_err(), &Refused::Duplicate(first));
    assert_eq!(records.get("last"), Ok(Some(1)));
}

#[tokio::test]
async fn a_backend_takes_commands_over_and_holds_off_the_drain() {
    let home = home();
    let (executor, cluster) =
        start_node(&home, Job::new("job", || Err::<(), _>("no")).retries(3)).await;
    let dispatcher = executor.dispatcher();
    assert_eq!(
        executor.trigger("job").await.unwrap_err(),
        Refused::Backend("no quorum".into())
    );
    let late_trigger = async {
        assert!(!dispatcher.is_ready());
        let run = ended(&dispatcher.dispatch(reported("late")).await.unwrap()).await;
        assert_eq!((run.status, run.next), (RunStatus::Failed, None));
        cluster.deregistered.notify_one();
    };
    in_time(async { tokio::join!(biased; executor.stop(), late_trigger) })
        .await
        .0
        .unwrap();
    assert_eq!(
        dispatcher.dispatch(reported("later")).await.unwrap_err(),
        Refused::Draining
    );
}
