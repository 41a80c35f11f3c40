//! The Rust pools behind one generic interface, each used the fastest way its users commonly would.

use std::ops::Range;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use executor_runtime::Pool;
use executor_runtime::pool::Rejection;

use crate::observed::Observed;

/// Far enough away that no task meets it.
const DEADLINE: Duration = Duration::from_secs(30);

pub(crate) trait TimedPool: Sized + Sync {
    /// A pool of exactly `workers` threads. If it has a bound, submitters wait at `capacity`.
    fn start(workers: usize, capacity: usize) -> Result<Self>;

    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Submits one task and waits for its result. A crossbeam channel spins before it parks, which
    /// suits a single trip best.
    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        self.execute(move || sender.send(task()).expect("the caller waits"));
        receiver.recv().expect("the task ran")
    }

    /// Submits a task that returns each number, then joins them all and adds up the results. A
    /// one-shot channel is the cheapest handle to create.
    fn sum(&self, numbers: Range<u64>) -> u64 {
        let submit = |number| {
            let (sender, receiver) = oneshot::channel();
            self.execute(move || sender.send(number).expect("the caller waits"));
            receiver
        };
        submit_then_join(numbers, submit, |receiver| {
            receiver.recv().expect("the task ran")
        })
    }

    /// Like [`sum`](Self::sum) with a time-out on each task, if the pool has time-outs.
    fn sum_with_deadlines(&self, _numbers: Range<u64>) -> Option<u64> {
        None
    }
}

fn submit_then_join<H>(
    numbers: Range<u64>,
    submit: impl FnMut(u64) -> H,
    join: impl FnMut(H) -> u64,
) -> u64 {
    let handles: Vec<H> = numbers.map(submit).collect();
    handles.into_iter().map(join).sum()
}

pub(crate) struct Ours(pub(crate) Pool, Observed);

impl TimedPool for Ours {
    fn start(workers: usize, capacity: usize) -> Result<Self> {
        let pool = Pool::builder("bench")
            .core_threads(workers)
            .max_threads(workers)
            .queue_capacity(capacity)
            .rejection(Rejection::Wait(Duration::MAX))
            .build()?;
        // The peers start all their threads too.
        pool.prestart();
        let observed = Observed::new(&pool);
        Ok(Self(pool, observed))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.execute(task).expect("the pool waits for room");
    }

    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        let task = self.0.submit(task).expect("the pool waits for room");
        task.join().expect("the task ran")
    }

    fn sum(&self, numbers: Range<u64>) -> u64 {
        submit_then_join(
            numbers,
            |number| self.0.submit(move || number).expect("the pool waits"),
            |task| task.join().expect("the task ran"),
        )
    }

    fn sum_with_deadlines(&self, numbers: Range<u64>) -> Option<u64> {
        let submit = |number| {
            let task = self.0.task().timeout(DEADLINE).submit(move || number);
            task.expect("the pool waits for room")
        };
        Some(submit_then_join(numbers, submit, |task| {
            task.join().expect("the task ran in time")
        }))
    }
}

pub(crate) type Boxed = Box<dyn FnOnce() + Send>;

pub(crate) struct Crossbeam {
    pub(crate) sender: crossbeam_channel::Sender<Boxed>,
    pub(crate) receiver: crossbeam_channel::Receiver<Boxed>,
}

impl TimedPool for Crossbeam {
    fn start(workers: usize, capacity: usize) -> Result<Self> {
        let (sender, receiver) = crossbeam_channel::bounded::<Boxed>(capacity);
        for _ in 0..workers {
            let receiver = receiver.clone();
            thread::Builder::new().spawn(move || receiver.iter().for_each(|task| task()))?;
        }
        Ok(Self { sender, receiver })
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.sender
            .send(Box::new(task))
            .expect("the workers are alive");
    }
}

pub(crate) struct Tokio(pub(crate) tokio::runtime::Runtime);

impl Tokio {
    pub(crate) fn sum_of<F: Future>(
        &self,
        numbers: Range<u64>,
        submit: impl FnMut(u64) -> F,
        unwrap: impl Fn(F::Output) -> u64,
    ) -> u64 {
        self.0.block_on(async {
            let handles: Vec<F> = numbers.map(submit).collect();
            let mut sum = 0;
            for handle in handles {
                sum += unwrap(handle.await);
            }
            sum
        })
    }
}

impl TimedPool for Tokio {
    fn start(workers: usize, _capacity: usize) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(workers)
            .enable_time()
            .build()?;
        Ok(Self(runtime))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn_blocking(task);
    }

    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        let handle = self.0.spawn_blocking(task);
        self.0.block_on(handle).expect("the task ran")
    }

    fn sum(&self, numbers: Range<u64>) -> u64 {
        self.sum_of(
            numbers,
            |number| self.0.spawn_blocking(move || number),
            |result| result.expect("the task ran"),
        )
    }

    /// tokio's cheapest form: a timer is armed only for a handle that is awaited before it is ready.
    fn sum_with_deadlines(&self, numbers: Range<u64>) -> Option<u64> {
        Some(self.sum_of(
            numbers,
            |number| tokio::time::timeout(DEADLINE, self.0.spawn_blocking(move || number)),
            |result| result.expect("in time").expect("the task ran"),
        ))
    }
}

impl TimedPool for rayon::ThreadPool {
    fn start(workers: usize, _capacity: usize) -> Result<Self> {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(workers);
        Ok(builder.build()?)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

impl TimedPool for rusty_pool::ThreadPool {
    fn start(workers: usize, _capacity: usize) -> Result<Self> {
        let pool = Self::new(workers, workers, Duration::from_secs(60));
        pool.start_core_threads();
        Ok(pool)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        Self::execute(self, task);
    }
}

impl TimedPool for threadpool::ThreadPool {
    fn start(workers: usize, _capacity: usize) -> Result<Self> {
        Ok(Self::new(workers))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        Self::execute(self, task);
    }
}
