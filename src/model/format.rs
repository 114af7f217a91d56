//! How things are put to people, the same on a page and on a terminal.

use std::borrow::Cow;

use super::{Body, Call, Field, Judgement};

/// Spells out the characters that would move the cursor, hide text or turn it round.
pub fn visible(text: &str) -> Cow<'_, str> {
    let is_unsafe = |symbol: char| {
        symbol.is_control()
            || matches!(symbol, '\u{61c}' | '\u{200b}' | '\u{200e}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|symbol| if is_unsafe(symbol) { symbol.escape_default().to_string() } else { symbol.into() })
        .collect::<String>()
        .into()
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
    let is_plain = !word.is_empty()
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=:/.,+@".contains(&byte));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

pub fn percent(share: f64) -> String {
    format!("{}%", (share * 10_000.0).round() / 100.0)
}
