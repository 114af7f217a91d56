//! Path patterns. Origins normalise a path in different ways, and each result is a "reading". A
//! rule that tightens matches any reading; a rule that loosens matches only if all readings agree.

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::Match;
use crate::body::strict::fold;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PathPattern {
    pub text: String,
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Literal {
        exact: String,
        folded: String,
    },
    One,
    /// `*.php`: any segment with this ending, which is kept in lower case.
    Extension(String),
    Any,
}

impl PathPattern {
    pub fn matches(&self, path: &Readings) -> Match {
        let slash_agrees =
            self.parts.last() == Some(&Part::Any) || self.text.ends_with('/') == path.ends_with_slash;
        if !path.all.iter().any(|segments| self.fits(segments, true)) {
            Match::No
        } else if slash_agrees && path.only.as_ref().is_some_and(|segments| self.fits(segments, false)) {
            Match::Yes
        } else {
            Match::Maybe
        }
    }

    /// A path that this matches, with the segments that vary named as the pattern names them.
    /// `None` if the pattern names none.
    pub fn template(&self, path: &str) -> Option<String> {
        let written: Vec<_> = self.text.split('/').filter(|segment| !segment.is_empty()).collect();
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        // The segments that `**` matched tell actions apart, so they are kept, with ids replaced.
        let (first, last) =
            (written.iter().position(|part| *part == "**"), written.iter().rposition(|part| *part == "**"));
        let named = written.iter().any(|part| *part == "*" || part.starts_with('{'));
        let Some((first, last)) = first.zip(last) else { return named.then(|| self.text.clone()) };
        let middle = segments.get(first..segments.len().checked_sub(written.len() - last - 1)?)?;
        let middle = crate::redact::template_path(
            &middle.iter().flat_map(|segment| ["/", segment]).collect::<String>(),
        );
        let spell = |parts: &[&str]| parts.iter().flat_map(|part| ["/", part]).collect::<String>();
        named.then(|| format!("{}{middle}{}", spell(&written[..first]), spell(&written[last + 1..])))
    }

    /// The segments that some reading of a path must have.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Literal { folded, .. } = part { Some(&**folded) } else { None })
    }

    /// Backtracks to the last `**` alone, so the time is at most parts × segments.
    fn fits(&self, segments: &[String], any_case: bool) -> bool {
        let (mut part, mut at, mut retry) = (0, 0, None);
        while let Some(segment) = segments.get(at) {
            match self.parts.get(part) {
                Some(Part::Any) => (part, retry) = (part + 1, Some((part + 1, at))),
                Some(Part::One) => (part, at) = (part + 1, at + 1),
                Some(Part::Extension(ending)) if segment.ends_with(ending) => (part, at) = (part + 1, at + 1),
                Some(Part::Literal { exact, folded }) if segment == if any_case { folded } else { exact } => {
                    (part, at) = (part + 1, at + 1);
                }
                _ => match retry {
                    Some((after, from)) => (part, at, retry) = (after, from + 1, Some((after, from + 1))),
                    None => return false,
                },
            }
        }
        self.parts[part..].iter().all(|part| *part == Part::Any)
    }
}

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        let text = typed.trim();
        if text.contains("://") {
            return Err(
                "a path has no scheme or host: give the host as `host`, and start the path with \"/\"".into(),
            );
        }
        if !text.starts_with('/') {
            return Err(format!("a path starts with \"/\": write {:?}", format!("/{text}")));
        }
        if text.contains(['?', '#']) {
            return Err(
                "a path has no \"?\" or \"#\": match a query with `query = { name = \"value\" }`".into()
            );
        }
        let part = |segment: &str| match segment {
            "**" => Ok(Part::Any),
            "*" => Ok(Part::One),
            _ if segment.starts_with('{') && segment.find('}') == Some(segment.len() - 1) => Ok(Part::One),
            _ if segment.strip_prefix("*.").is_some_and(|ending| {
                !ending.is_empty()
                    && ending.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
            }) =>
            {
                Ok(Part::Extension(segment[1..].into()))
            }
            _ if segment.contains(['*', '{', '}']) => Err(format!(
                "{segment:?}: \"*\", \"**\" and \"{{name}}\" stand for whole segments, never for part of one, except in the form \"*.php\""
            )),
            "." | ".." => Err(format!("a path has no {segment:?} segment")),
            _ => {
                let exact = decode(segment);
                Ok(Part::Literal { folded: lenient(&exact), exact })
            }
        };
        let parts =
            text.split('/').filter(|segment| !segment.is_empty()).map(part).collect::<Result<_, _>>()?;
        Ok(Self { text: text.to_owned(), parts })
    }
}

/// The ways in which origins might split one path into segments.
pub struct Readings {
    /// The reading that all origins share, if there is one.
    only: Option<Vec<String>>,
    /// Every reading, with letter case folded.
    all: Vec<Vec<String>>,
    ends_with_slash: bool,
}

impl Readings {
    pub fn segments(&self) -> impl Iterator<Item = &str> {
        self.all.iter().flatten().map(String::as_str)
    }

    pub fn of(path: &str) -> Self {
        let split = |text: &str| text.split('/').map(str::to_owned).collect::<Vec<_>>();
        let only = is_plain(path)
            .then(|| path.split('/').filter(|segment| !segment.is_empty()).map(decode).collect());
        let mut all: Vec<Vec<String>> = vec![path.split('/').map(decode).collect()];
        if only.is_none() {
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

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Windows servers also ignore dots and spaces at the end of a segment.
fn lenient(segment: &str) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(pattern: &str, path: &str) -> Match {
        PathPattern::try_from(pattern.to_owned()).unwrap().matches(&Readings::of(path))
    }

    #[test]
    fn wildcards_stand_for_whole_segments() {
        for (pattern, path, expected) in [
            ("/", "/", Match::Yes),
            ("/a/*", "/a/b", Match::Yes),
            ("/a/*", "/a/", Match::No),
            ("/a/{id}", "/a/b/c", Match::No),
            ("/a/**", "/a", Match::Yes),
            ("/a/**", "/ab", Match::No),
            ("/**/x/y", "/x/x/x/y", Match::Yes),
            ("/café menu", "/caf%C3%A9%20menu", Match::Yes),
        ] {
            assert_eq!(matched(pattern, path), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn an_odd_spelling_tightens_and_never_loosens() {
        for path in [
            "/ADMIN/users",
            "/admin/users/",
            "/%61dmin/users",
            "/%2561dmin/users",
            "//admin//users",
            "/admin%2Fusers",
            "/admin\\users",
            "/admin;v=1/users",
            "/x/../admin/./users",
            "/x/%2e%2e/admin/users",
            "/x/..;/admin/users",
            "/x//../admin/users",
            "/admin./users%20",
            "/admin/users%00.png",
        ] {
            assert_eq!(matched("/admin/users", path), Match::Maybe, "{path}");
        }
        assert_eq!(matched("/public/**", "/public/../admin"), Match::Maybe);
    }

    #[test]
    fn a_backslash_may_part_a_path_where_an_escaped_one_does_not() {
        let path = r"/x%5Cy\..\%61dmin";
        assert_eq!(url::Url::parse(&format!("http://a.test{path}")).unwrap().path(), "/%61dmin");
        assert_eq!(matched("/admin", path), Match::Maybe);
    }

    #[test]
    fn dots_may_spare_a_segment_that_looks_like_a_drive() {
        let path = "/repos/c:/../delete";
        assert_eq!(url::Url::parse(&format!("http://a.test{path}")).unwrap().path(), "/repos/c:/delete");
        assert_eq!(matched("/repos/*/delete", path), Match::Maybe);
    }
}
