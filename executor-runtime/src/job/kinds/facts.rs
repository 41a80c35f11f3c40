//! What a command or a server is told about the run.

use jiff::Timestamp;

use crate::job::JobContext;

/// Each fact's name, in capitals with `_`, and its value if the run has one.
pub(super) fn of(ctx: &JobContext) -> [(&'static str, Option<String>); 10] {
    let shard = ctx.shard();
    let fire_time = Timestamp::try_from(ctx.fire_time()).ok();
    [
        ("JOB", Some(ctx.job().to_owned())),
        ("RUN_ID", Some(ctx.run_id().to_string())),
        ("SHARD_INDEX", Some(shard.index.to_string())),
        ("SHARD_TOTAL", Some(shard.total.to_string())),
        ("SHARD_PARAM", shard.param),
        ("PARAMS", Some(ctx.params().to_owned())),
        ("FIRE_TIME", fire_time.map(|time| time.to_string())),
        (
            "FIRE_TIME_UNIX",
            fire_time.map(|time| time.as_second().to_string()),
        ),
        ("ATTEMPT", ctx.attempt().map(|count| count.to_string())),
        (
            "FENCING_TOKEN",
            ctx.fencing_token().map(|token| token.to_string()),
        ),
    ]
}
