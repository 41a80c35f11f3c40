use executor_runtime::job_handler;

#[job_handler(cron = "0 60 * * * ?")]
fn bad_cron() {}

#[job_handler(cron = "0 0 9 * * 1-5")]
fn spring_weekday() {}

#[job_handler(every = "soon")]
fn bad_duration() {}

#[job_handler(timeout = "30")]
fn no_unit() {}

#[job_handler(timeout = "20M")]
fn months_or_minutes() {}

#[job_handler(every = 30s)]
fn no_quotes() {}

#[job_handler(every = "0s")]
fn no_interval() {}

#[job_handler(zone = "Europe/Berln")]
fn bad_zone() {}

#[job_handler(shards = 0)]
fn no_shards() {}

#[job_handler(shards = -1)]
fn negative_shards() {}

#[job_handler(shards = 1, shard_params = ["eu", "us"])]
fn too_many_params() {}

#[job_handler(shard_params = "0=eu,0=us")]
fn repeated_index() {}

#[job_handler(misfire = "ignore")]
fn bad_choice() {}

#[job_handler(" ")]
fn blank_name() {}

#[job_handler("0 0 2 * * ?")]
fn schedule_as_name() {}

#[job_handler(cron = "")]
fn still_callable() {}

const _: fn() = still_callable;

fn main() {}
