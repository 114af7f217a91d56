//! How things are put to people, the same on a page and on a terminal.

use std::borrow::Cow;

use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{DefaultIgnorableCodePoint, GeneralCategory, JoinControl, VariationSelector},
};

use super::{Body, Call, Field, Judgement};

/// Spells out the characters that would move the cursor, hide text or turn it round. One joiner or
/// variation selector stays after visible text that is not ASCII, since emoji and Persian need them.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let (mut shown, mut may_join) = (String::with_capacity(text.len()), false);
    for symbol in text.chars() {
        let hides = is_hidden(symbol);
        if hides && !(may_join && shapes_its_neighbour(symbol)) {
            shown.extend(symbol.escape_default());
        } else {
            shown.push(symbol);
        }
        may_join = !hides && !symbol.is_ascii() && !symbol.is_whitespace();
    }
    shown.into()
}

fn is_hidden(symbol: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    if symbol.is_ascii() {
        return symbol.is_control();
    }
    let category = CodePointMapData::<GeneralCategory>::new().get(symbol);
    matches!(category, Control | Format | LineSeparator | ParagraphSeparator)
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(symbol)
}

fn shapes_its_neighbour(symbol: char) -> bool {
    CodePointSetData::new::<JoinControl>().contains(symbol)
        || CodePointSetData::new::<VariationSelector>().contains(symbol)
}

pub fn size(bytes: u64) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0).min(4) {
        0 => format!("{bytes} byte{}", if bytes == 1 { "" } else { "s" }),
        power => format!(
            "{:.1} {}",
            bytes as f64 / 1024_f64.powi(power.cast_signed()),
            ["KiB", "MiB", "GiB", "TiB"][power as usize - 1]
        ),
    }
}

/// A body's size, with what is missing from the account of it.
pub fn body(body: &Body) -> String {
    if body.size == 0 && body.complete {
        return "no body".into();
    }
    let caveats = [
        (!body.complete, ", incomplete"),
        (body.text.is_none() && body.fields.is_empty(), ", not text"),
        (body.cut && body.text.is_some() && body.fields.is_empty(), ", only the start is shown"),
        (body.fields_cut && !body.fields.is_empty(), ", not every field is listed"),
    ];
    caveats.iter().filter(|(applies, _)| *applies).fold(size(body.size), |words, (_, caveat)| words + caveat)
}

/// Why a field's value is not shown as it was sent.
pub fn tags(field: &Field) -> Vec<String> {
    let file = field.file.as_ref().map(|file| match (file.name.as_str(), file.size) {
        ("", 0) => "no file".into(),
        (_, bytes) => format!("file, {}", size(bytes)),
    });
    file.into_iter()
        .chain(field.masked.then(|| "masked".into()))
        .chain(field.cut.then(|| "cut".into()))
        .collect()
}

pub fn caller(call: &Call) -> String {
    call.session
        .as_ref()
        .map_or_else(|| call.caller.clone(), |session| format!("{} in {session}", call.caller))
}

pub fn judgement(
    Judgement { outcome, provider, host, model, score, threshold, detail, .. }: &Judgement,
) -> String {
    let who = model.as_ref().zip(provider.as_ref()).zip(host.as_ref());
    let parts = [
        score.map(|score| format!("score {}", probability(score))),
        threshold.map(|threshold| format!("threshold {}", probability(threshold))),
        detail.clone(),
        who.map(|((model, provider), host)| format!("{model} over {provider} at {host}")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() {
        outcome.explain().into()
    } else {
        format!("{} ({})", outcome.explain(), parts.join("; "))
    }
}

pub fn probability(value: f64) -> String {
    if value > 0.0 && value < 0.001 { format!("{value:.2e}") } else { format!("{value:.4}") }
}

/// As one word of a shell's command line.
pub fn quoted(word: &str) -> String {
    // Only a NUL can make it fail.
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into()
}

pub fn percent(share: f64) -> String {
    format!("{}%", (share * 10_000.0).round() / 100.0)
}

#[cfg(test)]
mod tests {
    use super::visible;

    #[test]
    fn what_hides_text_is_spelled_out() {
        for symbol in "\u{e0041}\u{ad}\u{34f}\u{2060}\u{3164}\u{fff9}\u{202e}\u{2028}\u{9b}".chars() {
            assert_eq!(visible(&format!("é{symbol}")), format!("é{}", symbol.escape_unicode()));
        }
    }

    #[test]
    fn one_joiner_or_selector_stays_after_visible_text_that_is_not_ascii() {
        for text in ["👩\u{200d}💻", "❤\u{fe0f}", "می\u{200c}روم"] {
            assert_eq!(visible(text), text);
        }
        assert_eq!(visible("\u{200d}a\u{200d}"), r"\u{200d}a\u{200d}");
        assert_eq!(visible("❤\u{fe0f}\u{fe01}\u{e0100}"), "❤\u{fe0f}\\u{fe01}\\u{e0100}");
    }
}
