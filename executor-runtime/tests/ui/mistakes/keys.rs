use executor_runtime::job_handler;

#[job_handler(shard = 8)]
fn misspelt() {}

#[job_handler(threads = 8)]
fn unknown() {}

#[job_handler(shards = 2, shards = 4)]
fn repeated() {}

#[job_handler("a", name = "b")]
fn named_twice() {}

#[job_handler(cron = "@daily", every = "1h")]
fn two_schedules() {}

#[job_handler(timeout)]
fn no_value() {}

#[job_handler("a" shards = 2)]
fn no_comma() {}

#[job_handler(settle)]
fn bare_name() {}

#[job_handler(shards = 2, "settle")]
fn late_name() {}

#[job_handler(cron = 0 0 2 * * ?)]
fn bare_cron() {}

#[job_handler(overlap = queue)]
fn bare_word() {}

fn main() {}
