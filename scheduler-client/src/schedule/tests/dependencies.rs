use std::collections::BTreeSet;
use std::time::Duration;

use executor_runtime::Job;
use jiff::Timestamp;
use proptest::prelude::*;

use crate::schedule::{Action, Execution, Gate, Graph, ShardResult, State, Verdict};

const DIAMOND: &str = "a b:a c:a d:b,c";

/// Each word is a job, with its parents after `:`. One with `@` has a schedule.
fn graph(text: &str) -> Result<Graph, String> {
    let job = |word: &str| {
        let (name, parents) = word.split_once(':').unwrap_or((word, ""));
        let job = Job::new(name.trim_end_matches('@'), || ()).after(parents.split_terminator(','));
        match name.ends_with('@') {
            true => job.cron("@daily"),
            false => job,
        }
    };
    let jobs: Vec<_> = text.split(' ').map(job).collect();
    let settings: Vec<_> = jobs.iter().map(Job::settings).collect();
    Graph::new(&settings).map_err(|error| error.to_string())
}

fn execution(text: &str, origin: &str) -> Execution {
    Execution::new(&graph(text).unwrap(), origin, Timestamp::UNIX_EPOCH)
}

/// Records a result for one of two shards, and gives the starts and skips. Every step passes through JSON.
fn end(execution: &mut Execution, job: &str, index: u32, failure: Option<&str>) -> Vec<String> {
    execution.record(ShardResult {
        job,
        index,
        total: 2,
        run: None,
        failure,
    });
    let actions = std::iter::from_fn(|| {
        *execution = serde_json::from_value(serde_json::to_value(&execution).unwrap()).unwrap();
        execution.next_action()
    });
    let shown = actions.filter_map(|action| match action {
        Action::Start(job) => Some(job),
        Action::Skip { job, cause } => Some(format!("skip {job}: {cause}")),
        Action::Succeeded(_) => None,
    });
    shown.collect()
}

fn succeed(execution: &mut Execution, job: &str) -> Vec<String> {
    assert_eq!(end(execution, job, 1, None), [""; 0]);
    end(execution, job, 0, None)
}

#[test]
fn a_bad_graph_is_refused_with_the_path() {
    for (text, expected) in [
        ("a:a", "a -> a"),
        ("a:x x:z y:x z@:y,r r", "x -> y -> z -> x"),
        ("a b:imprt", "job `b`: after: there is no job `imprt`"),
        ("a@ b@ c:a,b", "`a` and `b` share no root"),
        ("a@ g@:a f:a,g", "Give `f` a `cron`"),
    ] {
        let refusal = graph(text).unwrap_err();
        assert!(refusal.contains(expected), "{refusal}");
    }
    graph("a@ b@ c@:a,b d:c e:c,d").unwrap();
}

#[test]
fn a_diamond_runs_its_last_job_once_when_every_shard_has_succeeded() {
    let mut diamond = execution(DIAMOND, "a");
    assert_eq!(succeed(&mut diamond, "a"), ["b", "c"]);
    assert_eq!(succeed(&mut diamond, "c"), [""; 0]);
    assert_eq!(succeed(&mut diamond, "b"), ["d"]);
    assert_eq!(succeed(&mut diamond, "b"), [""; 0]);
    assert_eq!(diamond.state(), State::Running);
    succeed(&mut diamond, "d");
    assert_eq!(diamond.state(), State::Succeeded);
}

#[test]
fn a_failure_skips_descendants_and_a_rerun_resumes() {
    let mut chain = execution("a b:a c:b", "a");
    end(&mut chain, "a", 0, None);
    assert_eq!(
        end(&mut chain, "a", 1, Some("failed: no disk")),
        ["b", "c"].map(|job| format!("skip {job}: shard 1 of `a` failed: no disk"))
    );
    assert_eq!(end(&mut chain, "a", 1, Some("failed again")), [""; 0]);
    assert_eq!(chain.state(), State::Failed);

    assert_eq!(end(&mut chain, "a", 1, None), ["b"]);
    assert_eq!(chain.steps()[2].state, State::Waiting);
    assert_eq!(succeed(&mut chain, "b"), ["c"]);
}

#[test]
fn a_fire_from_the_middle_takes_in_only_what_it_can_complete() {
    let middle = execution("a b:a c:a d:b,c e:b g@:b", "b");
    let jobs: Vec<_> = middle.steps().iter().map(|step| &step.job).collect();
    assert_eq!(jobs, ["b", "e"]);
}

#[test]
fn a_gate_needs_a_new_success_of_each_parent_for_each_time() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let decide = |gate: &mut Gate, now| gate.decide(["a", "b"].into_iter(), at(now));
    let mut gate = Gate::default();
    gate.parent_succeeded("a");
    gate.time_came(at(0), Some(at(100)), None, at(0));
    assert_eq!(decide(&mut gate, 49), None);
    gate.parent_succeeded("b");
    assert_eq!(decide(&mut gate, 49), Some(Verdict::Start(at(0))));

    gate.parent_succeeded("a");
    assert_eq!(decide(&mut gate, 60), None);
    gate.time_came(at(100), Some(at(200)), None, at(100));
    let skipped = decide(&mut gate, 150);
    assert!(matches!(skipped, Some(Verdict::Skip { cause, .. }) if cause.ends_with("of `b`")));

    gate.parent_succeeded("b");
    gate.time_came(at(200), Some(at(300)), Some(Duration::MAX), at(200));
    assert_eq!(decide(&mut gate, 299), None);
    assert!(matches!(decide(&mut gate, 300), Some(Verdict::Skip { .. })));
}

proptest! {
    #[test]
    fn whatever_is_repeated_or_fails_each_job_starts_once_and_after_its_parents(
        events in prop::collection::vec((any::<prop::sample::Index>(), 0..2u32, any::<bool>()), 0..80),
    ) {
        let text = "a b:a c:a d:b,c e:a,d f:c";
        let (graph, mut execution) = (graph(text).unwrap(), execution(text, "a"));
        let (mut started, mut succeeded) = (vec!["a".to_owned()], BTreeSet::new());
        for (pick, shard, fails) in events {
            let job = pick.get(&started).clone();
            if !fails {
                succeeded.insert((job.clone(), shard));
            }
            let actions = end(&mut execution, &job, shard, fails.then_some("failed"));
            started.extend(actions.into_iter().filter(|action| !action.starts_with("skip")));
            let is_done = |job: &str| (0..2).all(|shard| succeeded.contains(&(job.to_owned(), shard)));
            for job in graph.jobs() {
                let starts = started.iter().filter(|started| *started == job).count();
                prop_assert_eq!(starts, usize::from(graph.parents(job).all(is_done)));
            }
        }
    }
}

#[test]
fn too_many_followers_or_links_are_refused() {
    let below = |count, parents: &str| -> String {
        (0..count)
            .map(|number| format!(" job{number}:{parents}"))
            .collect()
    };
    assert!(graph(&format!("root{}", below(2_000, "root"))).is_ok());
    let middle: Vec<_> = (0..20).map(|number| format!("m{number}")).collect();
    let dense = format!(
        "root {}:root{}",
        middle.join(":root "),
        below(1_000, &middle.join(","))
    );
    for text in [format!("root{}", below(2_001, "root")), dense] {
        let error = graph(&text).unwrap_err();
        assert!(
            error.contains("at most 2000 jobs may follow `root`"),
            "{error}"
        );
    }
}
