//! Feeds the executor's metrics to a service's own `metrics` recorder.

use std::time::Duration;

use executor_runtime::{Config, Executor, Job};
use metrics_exporter_prometheus::PrometheusBuilder;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let prometheus = PrometheusBuilder::new().install_recorder()?;
    metrics::counter!("shop_orders_total").increment(3);

    let mut config = Config::default();
    config.admin.listen = None;
    config.store.in_memory = true;
    let executor = Executor::builder(&config)
        .job(Job::new("ping", || "pong"))
        .start()
        .await?;
    tokio::spawn(executor.metrics().feed(Duration::from_millis(100)));

    executor.trigger("ping").await?.wait().await;
    tokio::time::sleep(Duration::from_millis(250)).await;
    print!("{}", prometheus.render());
    Ok(executor.stop().await?)
}
