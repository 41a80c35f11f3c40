//! `/api/v1/config`: how the file and the config centre stand, and every override.

use axum::Json;
use axum::extract::State;
use serde::Serialize;

use super::Admin;
use super::reply::Time;
use super::settings::OverrideView;
use crate::tuning::{Source, SourceStatus};

#[derive(Serialize)]
pub(super) struct ConfigView {
    precedence: [Source; 6],
    file: Option<SourceView>,
    config_centre: Option<SourceView>,
    overrides: Vec<OverrideView>,
}

#[derive(Serialize)]
struct SourceView {
    name: String,
    loaded_at: Time,
    error: Option<String>,
    restart_required: Vec<String>,
}

pub(super) async fn show(State(admin): State<Admin>) -> Json<ConfigView> {
    use Source::{Api, Code, ConfigCentre, Default, Environment, File};

    let overview = admin.0.tuner.overview().await;
    let source = |status: SourceStatus| SourceView {
        name: status.name,
        loaded_at: Time(status.loaded_at),
        error: status.error,
        restart_required: status.restart_required,
    };
    let overrides = overview
        .overrides
        .into_iter()
        .map(|(subject, layer)| OverrideView::new(&subject, layer));
    Json(ConfigView {
        precedence: [Default, Code, File, Environment, ConfigCentre, Api],
        file: overview.file.map(source),
        config_centre: overview.centre.map(source),
        overrides: overrides.collect(),
    })
}
