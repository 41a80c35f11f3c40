//! The mock admin. It shares the cores with the executor, so it does as little as it can.

use std::collections::HashMap;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use executor_runtime::net::Port;
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{interval, timeout};

use crate::{IN_FLIGHT, JOBS, PACE, TOKEN};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Admin {
    pub(crate) address: SocketAddr,
    books: Arc<Books>,
}

#[derive(Default)]
struct Books {
    last_log_id: AtomicU64,
    /// Each is given its run's result code.
    waiting: Mutex<HashMap<u64, oneshot::Sender<i64>>>,
}

impl Admin {
    pub(crate) fn start() -> Result<Self> {
        let port = Port::bind(([127, 0, 0, 1], 0).into(), 1_000)?;
        let (address, books) = (port.address(), Arc::<Books>::default());
        let shared = Arc::clone(&books);
        tokio::spawn(port.serve(move |request, _| answer(Arc::clone(&shared), request))?);
        Ok(Self { address, books })
    }

    pub(crate) async fn each_job_once(&self, executor: SocketAddr) -> Result<()> {
        let mut line = self.connect(executor).await?;
        for job in 0..JOBS {
            timeout(PATIENCE, line.run(job)).await??;
        }
        Ok(())
    }

    /// Keeps `IN_FLIGHT` runs between trigger and callback. Returns how many ended, and in what time.
    pub(crate) async fn flood(
        &self,
        executor: SocketAddr,
        period: Duration,
    ) -> Result<(u64, Duration)> {
        let (mut lines, began) = (JoinSet::new(), Instant::now());
        for job in 0..IN_FLIGHT {
            let mut line = self.connect(executor).await?;
            lines.spawn(async move {
                let mut runs = 0;
                while began.elapsed() < period {
                    line.run(job).await?;
                    runs += 1;
                }
                anyhow::Ok(runs)
            });
        }
        let counts = timeout(period + PATIENCE, lines.join_all()).await?;
        Ok((counts.into_iter().sum::<Result<_>>()?, began.elapsed()))
    }

    /// The microseconds from trigger to callback of runs that start `PACE` apart.
    pub(crate) async fn paced(&self, executor: SocketAddr, period: Duration) -> Result<Vec<f64>> {
        let (mut line, mut ticks) = (self.connect(executor).await?, interval(PACE));
        let mut samples = Vec::new();
        for turn in 0..period.div_duration_f64(PACE) as u64 {
            ticks.tick().await;
            let began = Instant::now();
            timeout(PATIENCE, line.run(turn % IN_FLIGHT)).await??;
            samples.push(began.elapsed().as_secs_f64() * 1e6);
        }
        Ok(samples)
    }

    async fn connect(&self, executor: SocketAddr) -> Result<Line> {
        let stream = TcpStream::connect(executor).await?;
        stream.set_nodelay(true)?;
        Ok(Line {
            books: Arc::clone(&self.books),
            stream,
            buffer: Vec::with_capacity(1024),
        })
    }
}

/// One connection to an executor, with one run at a time.
struct Line {
    books: Arc<Books>,
    stream: TcpStream,
    buffer: Vec<u8>,
}

impl Line {
    async fn run(&mut self, job: u64) -> Result<()> {
        let log_id = self.books.last_log_id.fetch_add(1, Relaxed) + 1;
        let (report, result) = oneshot::channel();
        self.books.waiting.lock().unwrap().insert(log_id, report);
        let now = UNIX_EPOCH.elapsed()?.as_millis();
        let body = format!(
            r#"{{"jobId":{job},"executorHandler":"job{job}","executorParams":"","executorBlockStrategy":"SERIAL_EXECUTION","executorTimeout":0,"logId":{log_id},"logDateTime":{now},"glueType":"BEAN","glueSource":"","glueUpdatetime":0,"broadcastIndex":0,"broadcastTotal":1}}"#
        );
        self.buffer.clear();
        write!(
            self.buffer,
            "POST /run HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json;charset=UTF-8\r\n\
             XXL-JOB-ACCESS-TOKEN: {TOKEN}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )?;
        self.stream.write_all(&self.buffer).await?;
        self.buffer.clear();
        // Every executor's reply is one flat object.
        while !self.buffer.ends_with(b"}") {
            ensure!(
                self.stream.read_buf(&mut self.buffer).await? > 0,
                "the executor hung up"
            );
        }
        let reply = str::from_utf8(&self.buffer)?;
        ensure!(reply.contains(r#""code":200"#), "refused: {reply}");
        let code = result.await.context("no result")?;
        ensure!(code == 200, "a run ended with code {code}");
        Ok(())
    }
}

async fn answer(books: Arc<Books>, request: Request) -> Response {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Outcome {
        log_id: u64,
        handle_code: i64,
    }

    let is_callback = request.uri().path() == "/api/callback";
    let body = axum::body::to_bytes(request.into_body(), usize::MAX).await;
    if let (true, Ok(body)) = (is_callback, body) {
        let outcomes: Vec<Outcome> = serde_json::from_slice(&body).expect("a list of results");
        let mut waiting = books.waiting.lock().unwrap();
        for outcome in outcomes {
            if let Some(report) = waiting.remove(&outcome.log_id) {
                let _ = report.send(outcome.handle_code);
            }
        }
    }
    ([(CONTENT_TYPE, "application/json")], r#"{"code":200}"#).into_response()
}
