//! Stops a PostgreSQL query, on the server too, when its task times out.
//!
//! Pass a connection string: `"host=/run/postgresql user=postgres"`.

use std::error::Error;
use std::time::Duration;

use executor_runtime::{Pool, interrupt};
use postgres::error::SqlState;
use postgres::{Client, NoTls};

fn slow_report(client: &mut Client) -> Result<(), postgres::Error> {
    let token = client.cancel_token();
    let hook = interrupt::on_interrupt(move || {
        if let Err(error) = token.cancel_query(NoTls) {
            eprintln!("the query could not be cancelled: {error}");
        }
    });
    let result = client.batch_execute("SELECT pg_sleep(600)");
    // PostgreSQL does not acknowledge a cancel, so after an interrupt one could still hit this
    // connection's next query: close it then, instead of returning it to a connection pool.
    hook.disarm();
    result
}

fn main() -> Result<(), Box<dyn Error>> {
    let database = std::env::args().nth(1).ok_or("pass a connection string")?;
    let mut client = Client::connect(&database, NoTls)?;

    let pool = Pool::builder("db").build()?;
    let (report, reported) = std::sync::mpsc::channel();
    let task = pool.task().timeout(Duration::from_secs(1));
    let task = task.submit(move || report.send(slow_report(&mut client)))?;
    let error = task.join().unwrap_err();

    println!("{error}");
    assert!(error.is_timeout());
    assert!(!error.is_abandoned(), "the query gave its worker back");
    let from_server = reported.recv()?.unwrap_err();
    assert_eq!(from_server.code(), Some(&SqlState::QUERY_CANCELED));
    Ok(())
}
