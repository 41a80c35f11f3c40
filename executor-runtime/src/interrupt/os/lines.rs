//! Cutting a stream of bytes into lines of bounded length.

/// A longer line is handed over in pieces.
const LONGEST_LINE: usize = 64 * 1024;

pub(crate) struct Lines {
    unfinished: Vec<u8>,
    longest: usize,
}

impl Default for Lines {
    fn default() -> Self {
        Self::up_to(LONGEST_LINE)
    }
}

impl Lines {
    pub(crate) fn up_to(longest: usize) -> Self {
        Self {
            unfinished: Vec::new(),
            longest,
        }
    }

    /// Calls `emit` with each line that `bytes` completes, without its line ending.
    pub(crate) fn feed(&mut self, bytes: &[u8], mut emit: impl FnMut(&str)) {
        for &byte in bytes {
            if byte == b'\n' {
                self.unfinished.pop_if(|last| *last == b'\r');
                self.emit(&mut emit);
                continue;
            }
            // A UTF-8 character, of up to four bytes, is kept whole.
            let continues_character = byte & 0xC0 == 0x80;
            if self.unfinished.len() >= self.longest - if continues_character { 0 } else { 3 } {
                self.emit(&mut emit);
            }
            self.unfinished.push(byte);
        }
    }

    /// Hands over a last line that had no line ending.
    pub(crate) fn finish(mut self, emit: impl FnMut(&str)) {
        if !self.unfinished.is_empty() {
            self.emit(emit);
        }
    }

    fn emit(&mut self, mut emit: impl FnMut(&str)) {
        emit(&String::from_utf8_lossy(&self.unfinished));
        self.unfinished.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(text: &str, chunk: usize) -> Vec<String> {
        let mut seen = Vec::new();
        let mut lines = Lines::default();
        for bytes in text.as_bytes().chunks(chunk) {
            lines.feed(bytes, |line| seen.push(line.to_owned()));
        }
        lines.finish(|line| seen.push(line.to_owned()));
        seen
    }

    #[test]
    fn lines_do_not_depend_on_how_the_bytes_arrive() {
        for chunk in 1..12 {
            assert_eq!(lines_of("é\r\n\nlast", chunk), ["é", "", "last"]);
        }
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let text = "a€😀".repeat(LONGEST_LINE);
        let pieces = lines_of(&text, 1000);
        assert!(pieces.iter().all(|piece| piece.len() <= LONGEST_LINE));
        assert_eq!(pieces.concat(), text);
    }
}
