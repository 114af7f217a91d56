//! Finds secrets in bytes that may come in pieces. Each character that is no letter or digit may be spelled in
//! any way that a URL, JSON, JavaScript or HTML allows, since no two encoders agree on which to escape.

use std::{borrow::Cow, sync::LazyLock};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD},
};

/// Each spelling of a character starts with one of these, or with the character.
const ESCAPE_STARTS: &[u8] = br"%\&+";

/// A secret, and what stands in its place.
#[derive(Clone, PartialEq)]
pub struct Needle {
    secret: String,
    shown: String,
}

/// What the start of some bytes is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Found {
    Nothing,
    /// The secret, in this many bytes.
    Whole(usize),
    /// More bytes could make it the secret, or a longer spelling of it.
    Open,
}

impl Needle {
    pub fn new(secret: &str, shown: &str) -> Self {
        Self { secret: secret.into(), shown: shown.into() }
    }

    /// Also the part of it that shows in base64, at each of the three offsets that it may have there.
    pub fn with_base64(secret: &str, shown: &str) -> Vec<Self> {
        let mut all = vec![Self::new(secret, shown)];
        for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD].iter().filter(|_| secret.len() >= super::SAFE_LENGTH)
        {
            all.extend((0..3_usize).map(|offset| {
                let inside = |text: &str| {
                    let encoded = engine.encode([&[0; 2][..offset], text.as_bytes()].concat());
                    encoded[(offset * 8).div_ceil(6)..(offset + text.len()) * 8 / 6].to_owned()
                };
                // Of equal length, so that what follows it is still decoded rightly.
                let filled: String = shown.chars().cycle().take(secret.len()).collect();
                Self { secret: inside(secret), shown: inside(&filled) }
            }));
        }
        all
    }

    fn find_at_start(&self, text: &[u8], is_last: bool) -> Found {
        let plain = self
            .secret
            .bytes()
            .zip(text)
            .take_while(|(own, byte)| own == *byte && own.is_ascii_alphanumeric())
            .count();
        if let Some((own, byte)) = self.secret.as_bytes().get(plain).zip(text.get(plain))
            && own != byte
            && (own.is_ascii_alphanumeric() || !ESCAPE_STARTS.contains(byte))
        {
            return Found::Nothing;
        }
        // Each place in `text` at which the characters so far can end.
        let mut ends = vec![plain];
        for symbol in self.secret[plain..].chars() {
            let (mut next, spellings) = (Vec::new(), spellings(symbol));
            for (end, spelling) in
                ends.iter().flat_map(|&end| spellings.iter().map(move |it| (end, it.as_bytes())))
            {
                if text[end..].starts_with(spelling) {
                    next.push(end + spelling.len());
                } else if !is_last && spelling.starts_with(&text[end..]) {
                    return Found::Open;
                }
            }
            next.sort_unstable();
            next.dedup();
            ends = next;
            if ends.is_empty() {
                break;
            }
        }
        ends.last().map_or(Found::Nothing, |&end| Found::Whole(end))
    }
}

fn spellings(symbol: char) -> Cow<'static, [String]> {
    static OF_ASCII: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| ('\0'..='\x7f').map(spell).collect());
    OF_ASCII.get(symbol as usize).map_or_else(|| spell(symbol).into(), Cow::from)
}

fn spell(symbol: char) -> Vec<String> {
    let mut all = vec![symbol.to_string()];
    if symbol.is_ascii_alphanumeric() {
        return all;
    }
    let (number, bytes) = (u32::from(symbol), all[0].clone().into_bytes());
    let units = symbol.encode_utf16(&mut [0; 2]).to_vec();
    let in_hex: [String; 4] = [
        bytes.iter().map(|byte| format!("%{byte:02x}")).collect(),
        units.iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        format!("\\x{number:02x}"),
        format!("&#x{number:x};"),
    ];
    let in_upper = |text: &String| text.to_uppercase().replace('U', "u").replace('X', "x");
    all.extend(in_hex.iter().map(in_upper).chain(in_hex.clone()));
    all.extend([format!("\\{symbol}"), format!("&#{number};"), format!("&#{number:03};")]);
    let names = [(' ', "+"), ('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&apos;")];
    all.extend(names.iter().filter(|it| it.0 == symbol).map(|it| it.1.to_owned()));
    // A URL inside a URL, and JSON inside JSON.
    let twice = |text: &String| {
        [text.replace('%', "%25").replace('+', "%2B"), text.replace('\\', r"\\").replace('"', "\\\"")]
    };
    all.extend(Vec::from_iter(all.iter().flat_map(twice)));
    all
}

#[derive(Default)]
pub struct Scrubber {
    needles: Vec<Needle>,
    /// For each byte, the needles of which a spelling starts with it.
    by_first_byte: Vec<Vec<usize>>,
}

impl Scrubber {
    pub fn new(needles: impl IntoIterator<Item = Needle>) -> Self {
        let (needles, mut by_first_byte) = (Vec::from_iter(needles), vec![Vec::new(); 256]);
        for (at, needle) in needles.iter().enumerate() {
            for spelling in needle.secret.chars().next().map(spellings).unwrap_or_default().iter() {
                let list = &mut by_first_byte[usize::from(spelling.as_bytes()[0])];
                list.extend((list.last() != Some(&at)).then_some(at));
            }
        }
        Self { needles, by_first_byte }
    }

    /// Returns the start of `text` with each secret replaced, and how many bytes of `text` that stands for. The
    /// rest may begin a secret, and must be given again with what follows it.
    pub fn scrub_start(&self, text: &[u8], is_last: bool) -> (Vec<u8>, usize) {
        let (mut clean, mut copied, mut at) = (Vec::with_capacity(text.len()), 0, 0);
        while let Some(&byte) = text.get(at) {
            let Some(starting) = self.by_first_byte.get(usize::from(byte)).filter(|it| !it.is_empty()) else {
                at += 1;
                continue;
            };
            let needles = starting.iter().map(|&it| &self.needles[it]);
            match needles.map(|it| (it.find_at_start(&text[at..], is_last), &it.shown)).max() {
                Some((Found::Open, _)) => break,
                Some((Found::Whole(length), shown)) => {
                    clean.extend_from_slice(&text[copied..at]);
                    clean.extend_from_slice(shown.as_bytes());
                    at += length;
                    copied = at;
                }
                _ => at += 1,
            }
        }
        clean.extend(&text[copied..at]);
        (clean, at)
    }

    pub fn scrub(&self, text: &[u8]) -> Vec<u8> {
        self.scrub_start(text, true).0
    }

    /// Text stays valid, since a secret and its placeholder are whole characters.
    pub fn scrub_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.scrub(text.as_bytes())).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    #[test]
    fn each_usual_spelling_is_found() {
        let scrubber = Scrubber::new([Needle::new("a/b \"c\"&ü😀", "X")]);
        for text in [
            "a/b \"c\"&ü😀",
            "a%2Fb+%22c%22%26%C3%BC%F0%9F%98%80",
            "a/b%20%22c%22%26%c3%bc%f0%9f%98%80",
            "a%252Fb%2B%2522c%2522%2526%25C3%25BC%25F0%259F%2598%2580",
            r#"a\/b \"c\"\u0026\u00fc\ud83d\ude00"#,
            r#"a/b \\\"c\\\"&\\u00FC😀"#,
            "a&#x2F;b &quot;c&#034;&amp;&#252;😀",
        ] {
            assert_eq!(scrubber.scrub_text(&format!("<a{text}>")), "<aX>", "{text}");
        }
        assert_eq!(scrubber.scrub_text("a/b \"c\"&ü"), "a/b \"c\"&ü");
    }

    #[test]
    fn each_spelling_of_each_sign_is_found() {
        for symbol in (' '..='~').chain(['ü', '😀']) {
            let scrubber = Scrubber::new([Needle::new(&format!("ab{symbol}cd"), "X")]);
            for spelling in spell(symbol) {
                assert_eq!(scrubber.scrub_text(&format!("ab{spelling}cd")), "X", "{spelling}");
            }
        }
    }

    #[test]
    fn it_is_found_at_any_offset_in_base64() {
        let scrubber = Scrubber::new(Needle::with_base64("open?sesame>>", "aaaaaaaaaaaaa"));
        for before in ["", "u:", "ann:"] {
            let clean = scrubber.scrub(STANDARD.encode(format!("{before}open?sesame>>!")).as_bytes());
            let decoded = STANDARD.decode(clean).unwrap();
            assert!(
                decoded.starts_with(before.as_bytes())
                    && decoded[before.len() + 1..].starts_with(b"aaaaaaaaaaa")
            );
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..Config::default() })]

        #[test]
        fn pieces_of_any_size_give_what_the_whole_gives(
            secret in r#"[ab%&\\" ü]{4,7}"#,
            around in r#"[ab%&\\25; ]{0,12}"#,
            size in 1..9_usize,
        ) {
            let encoded = String::from_iter(form_urlencoded::byte_serialize(secret.as_bytes()));
            let text = format!("{around}|{secret}|{encoded}|{}{around}", serde_json::json!(secret));
            let (scrubber, mut held, mut clean) = (Scrubber::new([Needle::new(&secret, "X")]), Vec::new(), Vec::new());
            for piece in text.as_bytes().chunks(size) {
                held.extend(piece);
                let (start, taken) = scrubber.scrub_start(&held, false);
                clean.extend(start);
                held.drain(..taken);
            }
            clean.extend(scrubber.scrub(&held));
            prop_assert_eq!(&clean, &scrubber.scrub(text.as_bytes()));
            let clean = String::from_utf8(clean).unwrap();
            prop_assert!(clean.contains("|X|X|") && !clean.contains(&secret), "{}", clean);
        }
    }
}
