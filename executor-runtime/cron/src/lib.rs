//! Quartz and Unix cron expressions.
