//! xxljob-sdk-rs with no-op handlers, for `xxl-bench`. It listens on every address.

use std::sync::Arc;

use anyhow::{Result, bail};
use xxljob_sdk_rs::{AsyncJobHandler, JobContext, JobHandler, SyncJobHandler, XxlClientBuilder};

struct NoOp;

impl SyncJobHandler for NoOp {
    fn process(&self, context: JobContext) -> Result<JobContext> {
        Ok(context)
    }
}

#[async_trait::async_trait]
impl AsyncJobHandler for NoOp {
    async fn process(&self, context: JobContext) -> Result<JobContext> {
        Ok(context)
    }
}

fn main() -> Result<()> {
    let Ok([kind, admin, token, port, jobs]) =
        <[_; 5]>::try_from(Vec::from_iter(std::env::args().skip(1)))
    else {
        bail!("usage: xxl-peer sync|async ADMIN TOKEN PORT JOBS");
    };
    let client = XxlClientBuilder::new(admin)
        .set_access_token(token)
        .set_app_name("benchmark".into())
        .set_ip("127.0.0.1".into())
        .set_port(port.parse()?)
        .build()?;
    for job in 0..jobs.parse::<u64>()? {
        let handler = match kind.as_str() {
            "sync" => JobHandler::Sync(Arc::new(NoOp)),
            _ => JobHandler::Async(Arc::new(NoOp)),
        };
        client.register(Arc::new(format!("job{job}")), handler)?;
    }
    std::io::stdin().lines().for_each(drop);
    Ok(())
}
