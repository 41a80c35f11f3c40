//! `/api/v1/alerts/rules`: the general rules, a pool's and a job's.

use std::convert::identity;

use axum::extract::State;
use serde::Deserialize;

use super::Admin;
use super::change::Change;
use super::extract::Path;
use super::settings::{SettingsView, TaggedReply};
use crate::tuning::{Edit, Subject};

#[derive(Deserialize)]
pub(super) struct RulesPath {
    pool: Option<String>,
    job: Option<String>,
}

impl From<RulesPath> for Subject {
    fn from(RulesPath { pool, job }: RulesPath) -> Self {
        pool.map(Self::PoolAlerts)
            .or(job.map(Self::JobAlerts))
            .unwrap_or(Self::Alerts)
    }
}

pub(super) async fn show(
    State(admin): State<Admin>,
    Path(path): Path<RulesPath>,
) -> TaggedReply<SettingsView> {
    admin.show_settings(path.into(), identity).await
}

pub(super) async fn tune(
    State(admin): State<Admin>,
    Path(path): Path<RulesPath>,
    change: Change,
) -> TaggedReply<SettingsView> {
    admin
        .change_settings(path.into(), change.patch(), identity)
        .await
}

pub(super) async fn reset(
    State(admin): State<Admin>,
    Path(path): Path<RulesPath>,
    change: Change,
) -> TaggedReply<SettingsView> {
    admin
        .change_settings(path.into(), change.dropping(Edit::ResetAll)?, identity)
        .await
}
