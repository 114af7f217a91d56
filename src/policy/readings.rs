//! Origins normalise a path in different ways, and each result is a "reading".

use percent_encoding::percent_decode_str;

use crate::body::strict::fold;

/// The ways in which origins might split one path into segments.
pub struct Readings {
    /// The reading that all origins share, if there is one. Some origins also split its segments at `%2F`.
    pub(super) only: Option<Vec<String>>,
    /// Every reading, with letter case folded.
    pub(super) all: Vec<Vec<String>>,
    pub(super) ends_with_slash: bool,
}

impl Readings {
    pub fn segments(&self) -> impl Iterator<Item = &str> {
        self.all.iter().flatten().map(String::as_str)
    }

    pub fn of(path: &str) -> Self {
        let split = |text: &str| text.split('/').map(str::to_owned).collect::<Vec<_>>();
        let unescaped = path.replace("%2F", "/").replace("%2f", "/");
        let only = (is_plain(&unescaped) && unescaped.ends_with('/') == path.ends_with('/'))
            .then(|| path.split('/').filter(|segment| !segment.is_empty()).map(decode).collect());
        let mut all: Vec<Vec<String>> = vec![path.split('/').map(decode).collect()];
        if only.is_none() || unescaped != path {
            let once = decode(path);
            all.extend([split(path), split(&once), split(&decode(&once))]);
            // The URL standard splits a path at a backslash, but not at an escaped one.
            all.push(path.split(['/', '\\']).map(decode).collect());
            // The `url` crate never lets `..` remove what looks like a drive, such as `c:`.
            let parsed = url::Url::parse(&format!("http://host{path}"));
            all.extend(parsed.map(|url| url.path().split('/').map(decode).collect()));
            // In the order in which servers apply them, with dot segments both before and after.
            let steps =
                [end_at_nul, split_at_backslashes, resolve_dots, drop_params, drop_empty, resolve_dots];
            for step in steps {
                all.extend(all.iter().map(|reading| step(reading)).collect::<Vec<_>>());
                all.sort_unstable();
                all.dedup();
            }
        }
        for reading in &mut all {
            *reading = reading
                .iter()
                .filter(|segment| !segment.is_empty())
                .map(|segment| lenient(segment))
                .collect();
        }
        Self { only, all, ends_with_slash: path.ends_with('/') }
    }
}

fn is_plain(path: &str) -> bool {
    // An escape is harmless only if the character needs escaping and is no path separator.
    let is_harmless = |escape: &str| {
        let byte = escape
            .get(..2)
            .filter(|hex| !hex.starts_with('+'))
            .and_then(|hex| u8::from_str_radix(hex, 16).ok());
        byte.is_some_and(|byte| {
            !byte.is_ascii_alphanumeric() && !byte.is_ascii_control() && !b"-._~/\\%;?#".contains(&byte)
        })
    };
    path.starts_with('/')
        && !path.contains([';', '\\', '#'])
        && !path.contains("//")
        && path
            .split('/')
            .all(|segment| segment.is_empty() || !decode(segment).trim_matches(['.', ' ']).is_empty())
        && path.split('%').skip(1).all(is_harmless)
        && percent_decode_str(path).decode_utf8().is_ok()
}

pub(super) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Windows servers also ignore dots and spaces at the end of a segment.
pub(super) fn lenient(segment: &str) -> String {
    fold(segment.trim_end_matches(['.', ' '])).into_owned()
}

fn end_at_nul(segments: &[String]) -> Vec<String> {
    let path = segments.join("/");
    path.split(['\0', '?', '#']).next().unwrap_or_default().split('/').map(str::to_owned).collect()
}

fn split_at_backslashes(segments: &[String]) -> Vec<String> {
    segments.iter().flat_map(|segment| segment.split('\\')).map(str::to_owned).collect()
}

fn drop_params(segments: &[String]) -> Vec<String> {
    segments.iter().filter_map(|segment| segment.split(';').next()).map(str::to_owned).collect()
}

fn drop_empty(segments: &[String]) -> Vec<String> {
    segments.iter().filter(|segment| !segment.is_empty()).cloned().collect()
}

fn resolve_dots(segments: &[String]) -> Vec<String> {
    let mut resolved = Vec::new();
    for segment in segments {
        match segment.as_str() {
            "." => {}
            ".." => drop(resolved.pop()),
            _ => resolved.push(segment.clone()),
        }
    }
    resolved
}
