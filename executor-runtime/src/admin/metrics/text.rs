//! Prometheus's text format, version 0.0.4.

use std::fmt::Write;

use super::{Kind, Label, Sink, Value};

#[derive(Default)]
pub(super) struct Text(String);

impl Text {
    pub(super) fn finish(self) -> String {
        self.0
    }
}

// Writing to a `String` cannot fail.
impl Sink for Text {
    fn describe(&mut self, name: &'static str, kind: Kind, help: &'static str) {
        let kind = match kind {
            Kind::Counter => "counter",
            Kind::Gauge => "gauge",
            Kind::Histogram => "histogram",
        };
        let _ = writeln!(self.0, "# HELP {name} {help}\n# TYPE {name} {kind}");
    }

    fn sample(
        &mut self,
        name: &'static str,
        suffix: &'static str,
        labels: &[Label<'_>],
        value: Value,
    ) {
        let text = &mut self.0;
        text.extend([name, suffix]);
        for (index, (label, value)) in labels.iter().enumerate() {
            text.extend([if index == 0 { "{" } else { "," }, label, "=\""]);
            for c in value.chars() {
                match c {
                    '\\' | '"' => text.extend(['\\', c]),
                    '\n' => text.push_str("\\n"),
                    _ => text.push(c),
                }
            }
            text.push('"');
        }
        text.extend(labels.first().map(|_| '}'));
        let _ = match value {
            Value::Count(count) => writeln!(text, " {count}"),
            Value::Measure(measure) => writeln!(text, " {measure}"),
        };
    }
}
