//! Prometheus's text format, version 0.0.4.

use std::fmt::Write;

use tokio::sync::mpsc;

use super::{Kind, Label, Sink, Value};

/// The least that is in each piece but the last.
pub(super) const PIECE_BYTES: usize = 128 * 1024;

#[derive(Default)]
pub(super) struct Text {
    text: String,
    /// Takes the text piece by piece, if it is not wanted whole.
    reader: Option<mpsc::Sender<String>>,
}

impl Text {
    pub(super) fn for_reader(reader: mpsc::Sender<String>) -> Self {
        Self {
            text: String::new(),
            reader: Some(reader),
        }
    }

    /// What has not gone to a reader.
    pub(super) fn finish(self) -> String {
        self.text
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
        let _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
    }

    fn sample(
        &mut self,
        name: &'static str,
        suffix: &'static str,
        labels: &[Label<'_>],
        value: Value,
    ) {
        let text = &mut self.text;
        text.push_str(name);
        text.push_str(suffix);
        for (index, (label, value)) in labels.iter().enumerate() {
            text.push(if index == 0 { '{' } else { ',' });
            text.push_str(label);
            text.push_str("=\"");
            push_escaped(text, value);
            text.push('"');
        }
        text.push_str(if labels.is_empty() { " " } else { "} " });
        match value {
            Value::Count(count) => text.push_str(itoa::Buffer::new().format(count)),
            // Most are whole, and those are far cheaper to write.
            Value::Measure(measure) if measure == f64::from(measure as u32) => {
                text.push_str(itoa::Buffer::new().format(measure as u32));
            }
            Value::Measure(measure) => drop(write!(text, "{measure}")),
        }
        text.push('\n');
    }

    async fn pass_on(&mut self) {
        if let Some(reader) = self
            .reader
            .as_ref()
            .filter(|_| self.text.len() >= PIECE_BYTES)
        {
            let room = String::with_capacity(self.text.capacity());
            // If the reader has gone, the rest is written for nobody.
            let _ = reader.send(std::mem::replace(&mut self.text, room)).await;
        }
    }
}

fn push_escaped(text: &mut String, value: &str) {
    if !value
        .bytes()
        .any(|byte| matches!(byte, b'\\' | b'"' | b'\n'))
    {
        return text.push_str(value);
    }
    for c in value.chars() {
        match c {
            '\\' | '"' => text.extend(['\\', c]),
            '\n' => text.push_str("\\n"),
            _ => text.push(c),
        }
    }
}
