//! A service's own `metrics` recorder.

use metrics::{Key, Level, Metadata, Recorder};

use super::{Kind, Label, Sink, Value};

const METADATA: Metadata<'static> = Metadata::new("executor_runtime", Level::INFO, None);

/// Writes to the recorder that its function lends, which is the only way to reach the global one.
pub(super) struct Feed<F>(pub(super) F);

impl<F: Fn(&mut dyn FnMut(&dyn Recorder))> Sink for Feed<F> {
    fn describe(&mut self, name: &'static str, kind: Kind, help: &'static str) {
        (self.0)(&mut |recorder| match kind {
            Kind::Counter => recorder.describe_counter(name.into(), None, help.into()),
            Kind::Gauge => recorder.describe_gauge(name.into(), None, help.into()),
            Kind::Histogram => {
                recorder.describe_counter(format!("{name}_bucket").into(), None, help.into());
                recorder.describe_counter(format!("{name}_count").into(), None, help.into());
                recorder.describe_gauge(format!("{name}_sum").into(), None, help.into());
            }
        });
    }

    fn sample(
        &mut self,
        name: &'static str,
        suffix: &'static str,
        labels: &[Label<'_>],
        value: Value,
    ) {
        let labels = labels
            .iter()
            .map(|&(label, value)| metrics::Label::new(label, value.to_owned()));
        let key = Key::from_parts([name, suffix].concat(), labels.collect::<Vec<_>>());
        (self.0)(&mut |recorder| match value {
            Value::Count(count) => recorder.register_counter(&key, &METADATA).absolute(count),
            Value::Measure(measure) => recorder.register_gauge(&key, &METADATA).set(measure),
        });
    }
}
