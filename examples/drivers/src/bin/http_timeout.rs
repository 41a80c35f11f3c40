//! Stops a request of a blocking HTTP client that has no time-out of its own.
//!
//! The server here accepts the connection and never answers.

use std::error::Error;
use std::net::TcpListener;
use std::time::Duration;

use executor_runtime::{Pool, interrupt};

fn fetch(url: &str) -> Result<String, Box<dyn Error + Send + Sync>> {
    // Shutting an agent down fails all its requests, so each task makes its own.
    let agent = ureq::Agent::new_with_config(ureq::config::Config::builder().proxy(None).build());
    let stoppable = agent.clone();
    let hook = interrupt::on_interrupt(move || stoppable.shutdown());
    let body = agent.get(url).call()?.body_mut().read_to_string()?;
    hook.disarm();
    // A body that ends when the connection closes looks whole even if it was cut off.
    interrupt::check()?;
    Ok(body)
}

fn main() -> Result<(), Box<dyn Error>> {
    let server = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/report", server.local_addr()?);

    let pool = Pool::builder("http").build()?;
    let task = pool.task().timeout(Duration::from_millis(500));
    let error = task
        .submit_fallible(move || fetch(&url))?
        .join()
        .unwrap_err();

    println!("{error}");
    assert!(error.is_timeout());
    assert!(!error.is_abandoned(), "the request gave its worker back");
    Ok(())
}

#[test]
fn the_request_is_stopped() -> Result<(), Box<dyn Error>> {
    main()
}
