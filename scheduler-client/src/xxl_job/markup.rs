//! Text that stays text in the admin's pages.
//!
//! Every admin inserts messages into its pages as HTML. Logs it escapes wholly, partly or not at all,
//! by version, so entities would show doubled on some. A `<` that could open a tag is therefore
//! replaced by its full-width twin, which looks the same everywhere and opens nothing.

/// Appends `text` with no markup and no control characters but newline and tab.
pub(super) fn push_inert(out: &mut String, text: &str) {
    let mut rest = text.chars().peekable();
    while let Some(next) = rest.next() {
        match next {
            '<' if !matches!(rest.peek(), Some(' ' | '=' | '0'..='9')) => out.push('＜'),
            '\r' if rest.peek() == Some(&'\n') => {}
            '\r' => out.push('\n'),
            '\n' | '\t' => out.push(next),
            _ if next.is_control() => out.push(char::REPLACEMENT_CHARACTER),
            _ => out.push(next),
        }
    }
}

/// `text` as a message that the admin can store and show, of about `limit` characters at most.
pub(super) fn message(text: &str, limit: usize) -> String {
    let mut inert = String::with_capacity(text.len());
    push_inert(&mut inert, text);
    if !inert.is_ascii() {
        // Old schemas are MySQL's three-byte `utf8`, where an emoji makes the admin drop the result.
        let narrow = |c: char| match c.len_utf8() {
            4 => format!("&#{};", u32::from(c)),
            _ => c.into(),
        };
        inert = inert.chars().map(narrow).collect();
    }
    if inert.len() > limit && inert.chars().count() > limit {
        // An error's root cause comes last, so both ends are kept.
        let offsets: Vec<_> = inert.char_indices().map(|(at, _)| at).collect();
        let cut = offsets[limit / 2]..offsets[offsets.len() - limit / 2];
        inert.replace_range(cut, " … ");
    }
    inert
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ordinary_text_is_unchanged() {
        let text = "结算 {\"a\": 1} & 2 < 3, x <= y, n<5\n\tdone";
        assert_eq!(message(text, 100), text);
    }

    #[test]
    fn a_long_message_keeps_both_ends() {
        assert_eq!(message("一二三四五六七八九十", 4), "一二 … 九十");
    }

    proptest! {
        #[test]
        fn no_tag_can_open(text in "[<>/!?a =1\r\n\0é😀]{0,40}", limit in 2..50_usize) {
            let inert = message(&text, limit);
            for (at, _) in inert.match_indices('<') {
                prop_assert!(inert[at + 1..].starts_with([' ', '=', '1']), "{inert:?}");
            }
            prop_assert!(inert.chars().all(|c| c.len_utf8() < 4 && c != '\0' && c != '\r'));
        }
    }
}
