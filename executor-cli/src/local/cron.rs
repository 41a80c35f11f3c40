//! `cron`.

use executor_cron::Cron;
use executor_runtime::config::parse_zone;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::failure::{Failure, Result};
use crate::moment;
use crate::output::{self, Report};

#[derive(clap::Args)]
pub(crate) struct Preview {
    /// A Quartz or Unix expression in quotes, such as '0 30 2 * * ?'
    expression: String,
    /// An IANA time zone [default: the system's]
    #[arg(long, short, value_parser = parse_zone)]
    zone: Option<TimeZone>,
    /// Start after this time [default: now]
    #[arg(long, value_name = "TIME")]
    after: Option<String>,
    /// How many times to print
    #[arg(long, short = 'n', default_value = "5", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    count: u32,
}

impl Preview {
    pub(super) fn report(self) -> Result<Report> {
        let cron: Cron = self.expression.parse().map_err(Failure::new)?;
        let zone = self.zone.unwrap_or_else(TimeZone::system);
        let after = match &self.after {
            Some(written) => moment::parse(written, &zone)
                .map_err(|error| Failure::usage(format_args!("--after: {error}")))?,
            None => Timestamp::now(),
        };
        cron.warnings().iter().for_each(output::note);
        let times = Vec::from_iter(cron.iter_after(after, &zone).take(self.count as usize));
        let items = times.iter().map(|&time| with_offset(time, &zone));
        let reply = json!({ "items": Vec::from_iter(items), "warnings": cron.warnings() });
        Ok(Report::new(reply, move |page, _| {
            if times.is_empty() {
                page.line("It never fires after that time.");
            }
            for time in times {
                let (day, info) = (
                    zone.to_datetime(time).strftime("%a"),
                    zone.to_offset_info(time),
                );
                page.line(format!(
                    "{}  {day}  {}",
                    with_offset(time, &zone),
                    info.abbreviation()
                ));
            }
        }))
    }
}

fn with_offset(time: Timestamp, zone: &TimeZone) -> String {
    time.display_with_offset(zone.to_offset(time)).to_string()
}
