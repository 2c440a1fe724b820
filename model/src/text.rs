//! Words that came from a person or a build.

use std::fmt::Write;

/// The known word that `typed` most likely stands for.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .map(|word| (strsim::jaro_winkler(&typed, &word.to_lowercase()), word))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| word)
}

/// One line that a terminal shows rather than obeys: control and direction characters are spelled out.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => line.push(' '),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => line.extend(character.escape_unicode()),
            _ if character.is_control() => line.extend(character.escape_default()),
            _ => line.push(character),
        }
    }
    line
}

/// A file name as text. Bytes that are not UTF-8 become `\xNN` and a backslash is doubled, so two names never merge.
pub fn name(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(&chunk.valid().replace('\\', r"\\"));
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// One word of a shell command.
pub fn quoted(word: &str) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "%+,-./:=@_".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// `1 build`, `2 builds`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b and 3 more`.
pub fn list(items: &[String], most: usize) -> String {
    let shown = items[..items.len().min(most)].join(", ");
    if items.len() > most { format!("{shown} and {} more", items.len() - most) } else { shown }
}

/// `line`, cut to `width` characters and an ellipsis if it is longer.
pub fn truncate(line: &str, width: usize) -> String {
    line.char_indices().nth(width).map_or_else(|| line.to_owned(), |(end, _)| format!("{} ...", &line[..end]))
}

/// A size as people say it, such as "3.4 MB".
pub fn bytes(size: u64) -> String {
    match [(12, "TB"), (9, "GB"), (6, "MB"), (3, "kB")].into_iter().find(|(power, _)| size >= 10_u64.pow(*power)) {
        Some((power, unit)) => format!("{:.1} {unit}", size as f64 / 10_u64.pow(power) as f64),
        None => count(size as usize, "byte"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_stay_text() {
        assert_eq!(printable("a\x1b[2Jb\n\u{202e}é"), r"a\u{1b}[2Jb\n\u{202e}é");
    }

    #[test]
    fn different_names_stay_different() {
        assert_ne!(name(b"a\xff"), name(br"a\xff"));
        assert_eq!(name("out/é".as_bytes()), "out/é");
    }
}
