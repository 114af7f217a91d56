//! Path patterns. A rule that tightens matches any reading of a path; a rule that loosens matches
//! only if all readings agree.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::{
    Match,
    readings::{Readings, decode, lenient},
};
use crate::body::strict::fold;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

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
    /// `search-*`: the text before, between and after the wildcards.
    Pieces {
        exact: Vec<String>,
        folded: Vec<String>,
    },
    Any,
}

/// How a pattern is held against the segments of a path.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    AnyCase,
    Exact,
    /// Exact, and no wildcard stands for an escaped slash.
    SlashesSpelled,
}

impl Part {
    fn fits(&self, segment: &str, fit: Fit) -> bool {
        let slashes = |text: &str| text.matches('/').count();
        let spelled = match self {
            Self::Literal { exact, .. } => slashes(exact),
            Self::Pieces { exact, .. } => exact.iter().map(|piece| slashes(piece)).sum(),
            _ => 0,
        };
        (fit != Fit::SlashesSpelled || slashes(segment) == spelled)
            && match self {
                Self::One | Self::Any => true,
                Self::Extension(ending) => segment.ends_with(ending),
                Self::Literal { exact, folded } => {
                    segment == if fit == Fit::AnyCase { folded } else { exact }
                }
                Self::Pieces { exact, folded } => {
                    has_in_order(segment, if fit == Fit::AnyCase { folded } else { exact })
                }
            }
    }

    fn of(segment: &str) -> Result<Self, String> {
        let is_extension = |ending: &str| {
            !ending.is_empty()
                && ending.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        };
        if segment == "**" {
            return Ok(Self::Any);
        } else if segment == "." || segment == ".." {
            return Err(format!("a path can't have a {segment:?} segment"));
        } else if segment.contains("**") {
            return Err(format!(
                "{segment:?}: \"**\" stands for whole segments; write \"*\" for part of one"
            ));
        } else if segment.strip_prefix("*.").is_some_and(is_extension) {
            return Ok(Self::Extension(segment[1..].into()));
        }
        let unpaired = || format!("{segment:?}: braces must come in pairs, as in \"{{name}}\"");
        let (mut exact, mut rest) = (Vec::new(), segment);
        while let Some(at) = rest.find(['*', '{', '}']) {
            exact.push(decode(&rest[..at]));
            rest = match rest.as_bytes()[at] {
                b'*' => &rest[at + 1..],
                b'{' => rest[at..].split_once('}').ok_or_else(unpaired)?.1,
                _ => return Err(unpaired()),
            };
        }
        let last = decode(rest);
        Ok(match &exact[..] {
            [] => Self::Literal { folded: lenient(&last), exact: last },
            [only] if only.is_empty() && last.is_empty() => Self::One,
            _ => Self::Pieces {
                folded: exact.iter().map(|piece| fold(piece).into_owned()).chain([lenient(&last)]).collect(),
                exact: exact.into_iter().chain([last]).collect(),
            },
        })
    }
}

/// Whether `text` starts with the first piece, ends with the last, and has the others between.
fn has_in_order(text: &str, pieces: &[String]) -> bool {
    let [first, middle @ .., last] = pieces else { return false };
    let between = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    between
        .and_then(|rest| middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}

impl PathPattern {
    /// Origins differ on whether `%2F` separates segments. So a match is certain only if the pattern spells
    /// out the `%2F`, or fits both ways.
    pub fn matches(&self, path: &Readings) -> Match {
        self.matches_if(path, |segments| {
            let has_slash = segments.iter().any(|segment| segment.contains('/'));
            let parted = || Vec::from_iter(segments.iter().flat_map(|it| it.split('/')).map(str::to_owned));
            self.fits(segments, Fit::SlashesSpelled)
                || (has_slash && self.fits(segments, Fit::Exact) && self.fits(&parted(), Fit::Exact))
        })
    }

    /// For a rule that sends nothing, where a wildcard may stand for `%2F`.
    pub fn matches_as_written(&self, path: &Readings) -> Match {
        self.matches_if(path, |segments| self.fits(segments, Fit::Exact))
    }

    fn matches_if(&self, path: &Readings, is_certain: impl Fn(&[String]) -> bool) -> Match {
        let slash_agrees =
            self.parts.last() == Some(&Part::Any) || self.text.ends_with('/') == path.ends_with_slash;
        if slash_agrees && path.only.as_deref().is_some_and(is_certain) {
            Match::Yes
        } else if path.all.iter().any(|segments| self.fits(segments, Fit::AnyCase)) {
            Match::Maybe
        } else {
            Match::No
        }
    }

    /// Whether any path could match for certain.
    pub fn can_be_certain(&self) -> bool {
        let spell = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        let segments = self.parts.iter().map(|part| match part {
            Part::Literal { exact, .. } => spell(exact),
            Part::Pieces { exact, .. } => Vec::from_iter(exact.iter().map(|piece| spell(piece))).join("x"),
            Part::Extension(ending) => format!("x{ending}"),
            Part::One | Part::Any => "x".into(),
        });
        Readings::of(&format!("/{}", Vec::from_iter(segments).join("/"))).only.is_some()
    }

    /// Rewrites a matching path so that its variable segments have the pattern's names for them. `None` if
    /// the pattern has no such segments.
    pub fn template(&self, path: &str) -> Option<String> {
        let written: Vec<_> = self.text.split('/').filter(|segment| !segment.is_empty()).collect();
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        // The segments that `**` matched tell actions apart, so they are kept, with ids replaced.
        let (first, last) =
            (written.iter().position(|part| *part == "**"), written.iter().rposition(|part| *part == "**"));
        let named = written.iter().any(|part| *part == "*" || part.contains('{'));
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
    fn fits(&self, segments: &[String], fit: Fit) -> bool {
        let (mut part, mut at, mut retry) = (0, 0, None);
        while let Some(segment) = segments.get(at) {
            match self.parts.get(part) {
                Some(Part::Any) => (part, retry) = (part + 1, Some((part + 1, at))),
                Some(next) if next.fits(segment, fit) => (part, at) = (part + 1, at + 1),
                _ => match retry {
                    Some((after, from)) if Part::Any.fits(&segments[from], fit) => {
                        (part, at, retry) = (after, from + 1, Some((after, from + 1)));
                    }
                    _ => return false,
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
                "a path can't have a scheme or a host: give the host as `host`, and start the path with \"/\"".into(),
            );
        }
        if !text.starts_with('/') {
            return Err(format!("a path must start with \"/\": write {:?}", format!("/{text}")));
        }
        if text.contains(['?', '#']) {
            return Err(
                "a path can't contain \"?\" or \"#\": match a query with `query = { name = \"value\" }`"
                    .into(),
            );
        }
        let parts =
            text.split('/').filter(|segment| !segment.is_empty()).map(Part::of).collect::<Result<_, _>>()?;
        Ok(Self { text: text.to_owned(), parts })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(pattern: &str, path: &str) -> Match {
        PathPattern::try_from(pattern.to_owned()).unwrap().matches(&Readings::of(path))
    }

    #[test]
    fn wildcards_stand_for_segments_and_for_parts_of_one() {
        for (pattern, path, expected) in [
            ("/", "/", Match::Yes),
            ("/a/*", "/a/b", Match::Yes),
            ("/a/*", "/a/", Match::No),
            ("/a/{id}", "/a/b/c", Match::No),
            ("/a/**", "/a", Match::Yes),
            ("/a/**", "/ab", Match::No),
            ("/**/x/y", "/x/x/x/y", Match::Yes),
            ("/a/search-*", "/a/search-runs", Match::Yes),
            ("/a/search-*", "/a/SEARCH-runs", Match::Maybe),
            ("/a/search-*", "/a/search-runs/delete", Match::No),
            ("/Notes({id})/*:list", "/Notes(7)/tags:list", Match::Yes),
            ("/a*a", "/a", Match::No),
            ("/t/$:%2FList", "/t/%24%3A%2FList", Match::Yes),
            ("/t/*%2F*/search", "/t/a%2fb/search", Match::Yes),
            ("/t/*%2F*/search", "/t/a%2Fb%2Fdelete/search", Match::Maybe),
            ("/t/*%2F*/search", "/t/..%2Fb/search", Match::Maybe),
            ("/t/*/search", "/t/a%2Fb/search", Match::Maybe),
            ("/t/**", "/t/a%2Fb", Match::Yes),
            ("/t/**", "/t/a%2F..%2F..%2Fb", Match::Maybe),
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
