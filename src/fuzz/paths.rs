//! A rule that tightens matches what any origin makes of a path. One that loosens matches only a
//! path that they all read alike.

use http::uri::PathAndQuery;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use crate::policy::{PathMatch as Match, PathPattern, Readings};

/// The input is a path, and perhaps a line with a pattern.
pub fn paths(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    let (path, typed) = text.split_once('\n').unwrap_or((text, "/**"));
    // Only what hyper lets through reaches a rule.
    let Ok(uri) = PathAndQuery::try_from(format!("/{path}")) else { return };
    let path = uri.path();
    let readings = Readings::of(path);
    let origins = origins(path);

    for segments in &origins {
        let spelled = segments.iter().map(|segment| utf8_percent_encode(segment, NON_ALPHANUMERIC));
        let text = format!("/{}", spelled.map(|segment| segment.to_string()).collect::<Vec<_>>().join("/"));
        let pattern = PathPattern::try_from(text).expect("escaped segments make a pattern");
        assert_ne!(pattern.matches(&readings), Match::No, "{path} can be read as {segments:?}");
    }

    let Ok(pattern) = PathPattern::try_from(typed.to_owned()) else { return };
    // The oracle tries each way of filling the wildcards.
    if typed.matches(['*', '{']).count() > 4 {
        return;
    }
    let parts: Vec<_> = pattern.text.split('/').filter(|part| !part.is_empty()).collect();
    match pattern.matches(&readings) {
        Match::No => assert!(!origins.iter().any(|segments| fits(&parts, segments)), "{typed} misses {path}"),
        Match::Maybe => {}
        Match::Yes => {
            // Origins that part a path at `%2F` part the pattern's own there too.
            let parted = decode_slashes(&pattern.text);
            let parted: Vec<_> = parted.split('/').filter(|part| !part.is_empty()).collect();
            assert!(fits(&parts, &origins[0]), "{typed} lets {path} through");
            assert!(origins[1..].iter().all(|segments| fits(&parted, segments)), "{path} is {origins:?}");
        }
    }
    pattern.template(path);
}

/// The segments by the URL standard, and by decoding first, with and without merging slashes.
fn origins(path: &str) -> [Vec<String>; 3] {
    let url = Url::parse(&format!("http://shop.test{path}")).expect("any path makes a URL");
    let decoded = decode(path);
    let mut all = [
        url.path().split('/').map(decode).collect(),
        resolve(decoded.split('/')),
        resolve(decoded.split('/').filter(|segment| !segment.is_empty())),
    ];
    all.iter_mut().for_each(|segments| segments.retain(|segment| !segment.is_empty()));
    all
}

fn resolve<'a>(segments: impl Iterator<Item = &'a str>) -> Vec<String> {
    segments.fold(Vec::new(), |mut kept, segment| {
        if segment == ".." {
            kept.pop();
        } else if segment != "." {
            kept.push(segment.to_owned());
        }
        kept
    })
}

/// Tracks every number of segments that the parts so far can cover.
fn fits(parts: &[&str], segments: &[String]) -> bool {
    let mut covered = vec![0];
    for &part in parts {
        covered = match (part, covered.first()) {
            ("**", Some(&least)) => (least..=segments.len()).collect(),
            _ => (covered.iter())
                .filter(|&&at| segments.get(at).is_some_and(|segment| fits_segment(part, segment)))
                .map(|at| at + 1)
                .collect(),
        };
    }
    covered.contains(&segments.len())
}

fn fits_segment(part: &str, segment: &str) -> bool {
    let Some(at) = part.find(['*', '{']) else { return decode(part) == segment };
    let after = if part[at..].starts_with('*') {
        &part[at + 1..]
    } else {
        part[at..].split_once('}').unwrap_or_default().1
    };
    segment.strip_prefix(&decode(&part[..at])).is_some_and(|rest| {
        (0..=rest.len()).filter_map(|skipped| rest.get(skipped..)).any(|rest| fits_segment(after, rest))
    })
}

/// Not in the name of a wildcard, which matches nothing.
fn decode_slashes(text: &str) -> String {
    let decoded = |part: &str| match part.ends_with('}') {
        true => part.to_owned(),
        false => part.replace("%2F", "/").replace("%2f", "/"),
    };
    text.split_inclusive(['{', '}']).map(decoded).collect()
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
