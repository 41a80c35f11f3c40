//! A make-believe billing run that goes wrong, for trying the console. A trigger of `import` starts it:
//!
//! ```text
//! import ─┬─ settle (one shard fails at first) ─┬─ report
//!         └─ invoice (jams the `mail` pool) ────┘
//! ```

use std::io::Read;
use std::net::TcpListener;
use std::time::Duration;

use anyhow::ensure;
use executor_runtime::{JobContext, Pool, interrupt, job_handler};

const MAIL_POOL: &str = "mail";
const INVOICES: u32 = 600;
/// The mail server never answers for this one.
const CURSED_INVOICE: u32 = 3;
const SENDING_TAKES: Duration = Duration::from_millis(400);
const BATCHES: u64 = 20;
const BATCH_TAKES: Duration = Duration::from_millis(150);

/// Far too small for the invoices.
pub(crate) fn mail_pool() -> anyhow::Result<Pool> {
    let pool = Pool::builder(MAIL_POOL).core_threads(1).max_threads(2);
    Ok(pool.build()?)
}

#[job_handler("import")]
fn import() -> String {
    format!("{INVOICES} accounts imported")
}

/// Leaves the sending to plain pool tasks, as a service's request handlers would.
#[job_handler("invoice", after = ["import"])]
fn invoice(ctx: JobContext) -> anyhow::Result<String> {
    let mail = ctx.pool(MAIL_POOL)?;
    for number in 1..=INVOICES {
        let task = mail.task().name(format!("invoice {number}"));
        task.execute_fallible(move || send(number))?;
    }
    Ok(format!("{INVOICES} invoices queued"))
}

fn send(invoice: u32) -> anyhow::Result<()> {
    if invoice == CURSED_INVOICE {
        let never_answers = TcpListener::bind("127.0.0.1:0")?;
        let mut stream = interrupt::connect(never_answers.local_addr()?)?;
        interrupt::checkpoint("waiting for the mail server");
        stream.read_exact(&mut [0])?;
    }
    Ok(interrupt::sleep(SENDING_TAKES)?)
}

#[job_handler("settle", after = ["import"], shards = 4)]
fn settle(ctx: JobContext) -> anyhow::Result<String> {
    let meets_a_lock = ctx.shard().index == 2 && ctx.attempt() == Some(1);
    for batch in 1..=BATCHES {
        interrupt::sleep(BATCH_TAKES)?;
        ensure!(
            !(meets_a_lock && batch == BATCHES / 2),
            "batch {batch}: the ledger is locked by another transaction"
        );
        ctx.log(format!("settled batch {batch} of {BATCHES}"));
        ctx.progress(batch, BATCHES);
    }
    Ok(format!("{BATCHES} batches settled"))
}

#[job_handler("report", after = ["settle", "invoice"])]
fn report() -> &'static str {
    "the books balance"
}
