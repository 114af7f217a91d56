//! Finds the values of secret names in text of any syntax: `name=value`, `name: "value"`,
//! `<name>value</name>`, `name="password" value="…"`, `<name>password</name><value>…</value>`,
//! `Bearer …`, `/name/9f2c…` and `scheme://user:password@`. Keys of a known form need no name.
//!
//! The scan never goes back and looks only a bounded way ahead, so it takes linear time.

use std::ops::Range;

use memchr::memmem;

use super::{
    keys, labels,
    names::{Names, is_link, is_phrase, is_secret_in_url},
    prose,
};

/// How far a `value` may stand from the `name` that it belongs to.
const REACH: usize = 160;
/// What closes the name of a member in XML-RPC and in a property list.
const MEMBER_ENDS: [&[u8]; 2] = [b"</name>", b"</key>"];

pub(super) fn find(text: &[u8], names: &Names) -> Vec<Range<usize>> {
    let mut scan = Scan { text, names, depth: 0, in_query: false };
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        if text[at..].starts_with(b"://") {
            // The authority is skipped, since a host and port would pass for a pair.
            let start = at + 3;
            at = scan.until(start, |byte| b"/?#\"<>\\".contains(&byte) || byte.is_ascii_whitespace());
            let user = memchr::memrchr(b'@', &text[start..at]).map(|length| start..start + length);
            at = scan.until(user.as_ref().map_or(start, |user| user.end + 1), |b| !is_name(b) && b != b':');
            found.extend(user);
        } else if is_name(byte) {
            let name = at..scan.until(at, |byte| !is_name(byte));
            let value = scan.key(name.clone()).or_else(|| scan.value_of(name.clone()));
            at = value.as_ref().map_or(name.end, |value| value.end.max(name.end));
            found.extend(value.filter(|value| !value.is_empty()));
        } else {
            match byte {
                b'{' | b'(' => scan.depth += 1,
                b'}' | b')' => scan.depth = scan.depth.saturating_sub(1),
                b'?' | b'#' => scan.in_query = true,
                _ => scan.in_query &= !byte.is_ascii_whitespace(),
            }
            at += 1;
        }
    }
    found
}

struct Scan<'a> {
    text: &'a [u8],
    names: &'a Names,
    /// Inside braces or parentheses, a comma ends a bare value.
    depth: usize,
    /// In a URL's query, a space does too.
    in_query: bool,
}

impl Scan<'_> {
    /// The key that this word is or opens. A full stop or a bracket beside it is no part of it.
    fn key(&self, word: Range<usize>) -> Option<Range<usize>> {
        let is_edge = |byte: &&u8| b".[]".contains(byte);
        let start = word.start + self.text[word.clone()].iter().take_while(is_edge).count();
        let end = word.end - self.text[start..word.end].iter().rev().take_while(is_edge).count();
        keys::is_key(&self.text[start..end])
            .then_some(start..end)
            .or_else(|| keys::private_key(self.text, word.start))
    }

    fn value_of(&self, name: Range<usize>) -> Option<Range<usize>> {
        let word = String::from_utf8_lossy(&self.text[name.clone()]);
        let before = name.start.checked_sub(1).map_or(b'\n', |at| self.byte(at));
        let quoted = is_quote(self.byte(name.end));
        let next = self.skip_space(name.end + usize::from(quoted));
        let secret = || self.names.is_secret(&word);
        let assigned =
            |in_url| secret().then(|| self.unless_harmless(&word, self.assigned(next + 1, in_url)));
        match self.byte(next) {
            _ if self.in_tag(name.start) && self.byte(next) != b':' => {
                secret().then(|| self.element(name))?
            }
            b'=' if b"?&#".contains(&before) && next == name.end => {
                self.parameter(&word, next + 1).or_else(|| assigned(self.in_query))
            }
            b'=' if before == b';' && word.eq_ignore_ascii_case("jsessionid") => {
                Some(next + 1..self.until(next + 1, |byte| ends_parameter(byte) || b"?;".contains(&byte)))
            }
            b'/' if before == b'/' && next == name.end => self.segment(&word, next + 1),
            b':' if word.starts_with('$') && self.depth > 0 && !quoted => {
                secret().then(|| self.variable_default(next))?
            }
            b':' | b'=' if self.text[next..].starts_with(b"://") || before == b'<' => None,
            b':' if !quoted && secret() && !self.names.is_listed(&word) && !is_phrase(&word) => {
                self.sentence(next + 1).or_else(|| assigned(false))
            }
            b':' | b'=' => assigned(false),
            b'<' if MEMBER_ENDS.iter().any(|end| self.text[next..].starts_with(end)) => {
                secret().then(|| self.member(next))?
            }
            _ if word.eq_ignore_ascii_case("bearer") => {
                Some(next..self.until(next, |byte| !is_name(byte) && !b"+/=~".contains(&byte)))
                    .filter(|token| token.len() >= 12)
            }
            _ if quoted && self.is_label(name.start) && secret() => {
                self.labelled(name.end).map(|value| self.unless_harmless(&word, value))
            }
            _ => None,
        }
    }

    /// A harmless value leaves an empty range at its end, so that the scan passes it.
    fn unless_harmless(&self, name: &str, value: Range<usize>) -> Range<usize> {
        let text = &self.text[value.clone()];
        if self.names.hides(name, text.trim_ascii_end()) { value } else { value.end..value.end }
    }

    /// The value of a name that is a secret's only in a URL.
    fn parameter(&self, name: &str, start: usize) -> Option<Range<usize>> {
        let length = self.ahead(start).iter().take_while(|&&byte| !ends_parameter(byte)).count();
        is_secret_in_url(name, &self.text[start..start + length])
            .then(|| start..self.until(start, ends_parameter))
    }

    /// The segment of a URL's path that follows a secret's name.
    fn segment(&self, name: &str, start: usize) -> Option<Range<usize>> {
        let ends = |byte| ends_parameter(byte) || b"/?<>'\\".contains(&byte);
        let length = self.ahead(start).iter().take_while(|&&byte| !ends(byte)).count();
        let segment = String::from_utf8_lossy(&self.text[start..start + length]);
        if self.names.is_secret_segment(name, &segment) {
            return Some(start..self.until(start, ends));
        }
        // A link may name the account first, as in `/reset/MQ/…`.
        let second = start + length + 1;
        if self.byte(second - 1) != b'/' || !is_link(name) {
            return None;
        }
        let length = self.ahead(second).iter().take_while(|&&byte| !ends(byte)).count();
        let segment = String::from_utf8_lossy(&self.text[second..second + length]);
        self.names.is_secret_segment(name, &segment).then(|| second..self.until(second, ends))
    }

    /// What may be a password in the text after a colon, if that is a sentence.
    fn sentence(&self, after: usize) -> Option<Range<usize>> {
        let start = self.skip_space(after);
        if self.depth > 0 || !self.byte(start).is_ascii_alphanumeric() {
            return None;
        }
        let length = self.ahead(start).iter().take_while(|byte| !b"\r\n\"\\<".contains(byte)).count();
        // Something in quotes is coming, which may well be the password.
        if self.byte(start + length - 1) == b' ' && b"\"\\".contains(&self.byte(start + length)) {
            return None;
        }
        let part = prose::password_in(&self.text[start..start + length])?;
        // The last word may go on past what was looked at.
        let is_open = !part.is_empty() && part.end == length;
        let end = if is_open {
            self.until(start + length, |byte| byte.is_ascii_whitespace())
        } else {
            start + part.end
        };
        Some(start + part.start..end)
    }

    /// The content of the element after a member's name, which ends at `end`.
    fn member(&self, end: usize) -> Option<Range<usize>> {
        let open = self.skip_space(self.until(end, |byte| byte == b'>') + 1);
        let tag = [&b"<value>"[..], b"<string>", b"<data>"]
            .into_iter()
            .find(|tag| self.text[open..].starts_with(tag))?;
        let start = open + tag.len();
        let inner = self.skip_space(start);
        Some(match &self.text[inner..] {
            rest if rest.starts_with(b"<boolean>") => inner..inner,
            rest if rest.starts_with(b"<string>") => inner + 8..self.find(inner, b"</string>"),
            rest if rest.starts_with(b"<struct>") || rest.starts_with(b"<array>") => {
                inner..self.values_end(inner)
            }
            _ => start..self.find(start, &[b"</", &tag[1..]].concat()),
        })
    }

    /// Where the `<value>` that is open at `at` closes.
    fn values_end(&self, at: usize) -> usize {
        let mut depth = 0_usize;
        for end in memmem::find_iter(&self.text[at..], b"value>").map(|offset| at + offset) {
            match (self.text[..end].ends_with(b"</"), depth) {
                (true, 0) => return end - 2,
                (true, _) => depth -= 1,
                (false, _) => depth += 1,
            }
        }
        self.text.len()
    }

    fn assigned(&self, after: usize, in_url: bool) -> Range<usize> {
        let arrow = !in_url && self.byte(after) == b'>';
        let start = if in_url { after } else { self.skip_space(after + usize::from(arrow)) };
        let equals = self.byte(after - 1) == b'=' && !arrow;
        match self.byte(start) {
            b'"' if self.text[start..].starts_with(b"\"\"\"") => start + 3..self.find(start + 3, b"\"\"\""),
            b'"' | b'\'' | b'`' => start + 1..self.string_end(start),
            b'{' | b'[' => start..self.container_end(start),
            // An escaped quote: the next decoding layer unescapes it, and finds where the string ends.
            b'\\' if is_quote(self.byte(start + 1)) => start..start,
            _ if in_url => start..self.until(start, ends_parameter),
            _ if equals => start..self.until(start, |byte| b"&\r\n".contains(&byte)),
            _ if self.depth > 0 => start..self.until(start, |byte| b",)}\r\n".contains(&byte)),
            _ => start..self.until(start, |byte| b"\r\n".contains(&byte)),
        }
    }

    /// A GraphQL variable's declaration holds a value only as a default: `$pin: String = "…"`.
    fn variable_default(&self, colon: usize) -> Option<Range<usize>> {
        let in_type = |&byte: &u8| byte != b'$' && is_name(byte) || b"! ".contains(&byte);
        let end = colon + 1 + self.ahead(colon + 1).iter().take_while(|byte| in_type(byte)).count();
        match self.byte(end) {
            b'=' => Some(self.assigned(self.skip_space(end + 1), false)),
            b'"' | b'\'' => Some(self.assigned(end, false)),
            _ => None,
        }
    }

    /// Whether the name that starts here is an opening tag's, with or without a namespace.
    fn in_tag(&self, start: usize) -> bool {
        let before = &self.text[start.saturating_sub(32)..start];
        match before.strip_suffix(b":") {
            Some(prefix) => prefix.iter().rfind(|&&byte| !is_name(byte)) == Some(&b'<'),
            None => before.ends_with(b"<"),
        }
    }

    /// The content of an element, with any elements inside it.
    fn element(&self, name: Range<usize>) -> Option<Range<usize>> {
        let tag_end = self.until(name.end, |byte| byte == b'>');
        if tag_end == self.text.len() || self.byte(tag_end - 1) == b'/' {
            return Some(name.end..tag_end);
        }
        let open = memchr::memrchr(b'<', &self.text[..name.start])?;
        let close = [b"</", &self.text[open + 1..name.end]].concat();
        Some(tag_end + 1..self.find(tag_end + 1, &close))
    }

    /// Whether the quoted word that starts here ends what a `name`, an `id` or a `path` is set to.
    fn is_label(&self, start: usize) -> bool {
        let before = &self.text[start.saturating_sub(REACH)..start];
        let Some(quote) = before.iter().rposition(|&byte| is_quote(byte)) else { return false };
        let end = before[..quote].iter().rposition(u8::is_ascii_alphabetic).map_or(0, |at| at + 1);
        let word = before[..end].rsplit(|byte| !byte.is_ascii_alphabetic()).next().unwrap_or_default();
        before[end..quote].iter().any(|byte| b":=".contains(byte))
            && (word.ends_with(b"name")
                || word.ends_with(b"key")
                || labels::is_label(&String::from_utf8_lossy(word)))
    }

    /// What goes with a label: a `value` or `content`, an element's text, or a multipart part.
    fn labelled(&self, end: usize) -> Option<Range<usize>> {
        let ahead = self.ahead(end);
        for (at, &byte) in ahead.iter().enumerate() {
            let (rest, at) = (&ahead[at..], end + at);
            if let Some(word) = ["value", "content"].iter().find(|word| rest.starts_with(word.as_bytes())) {
                let after = at + word.len();
                let sign = self.skip_space(after + usize::from(is_quote(self.byte(after))));
                if b":=".contains(&self.byte(sign)) {
                    return Some(self.assigned(sign + 1, false));
                }
            } else if rest.starts_with(b"\n\r\n") || rest.starts_with(b"\n\n") {
                return Some(at + 1..self.find(at + 1, b"\n--"));
            } else if byte == b'>' {
                return Some(at + 1..self.find(at + 1, b"</"));
            } else if byte == b'}' {
                break;
            }
        }
        None
    }

    /// The offset of the quote that closes the one at `open`.
    fn string_end(&self, open: usize) -> usize {
        let mut at = open + 1;
        while at < self.text.len() && self.text[at] != self.text[open] {
            at += 1 + usize::from(self.text[at] == b'\\');
        }
        at.min(self.text.len())
    }

    fn container_end(&self, mut at: usize) -> usize {
        let mut depth = 0_usize;
        while let Some(byte) = self.text.get(at) {
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return at + 1,
                b'}' | b']' => depth -= 1,
                b'"' | b'\'' => at = self.string_end(at),
                b'\\' => at += 1,
                _ => {}
            }
            at += 1;
        }
        self.text.len()
    }

    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    fn ahead(&self, from: usize) -> &[u8] {
        &self.text[from..self.text.len().min(from + REACH)]
    }

    fn until(&self, from: usize, ends: impl Fn(u8) -> bool) -> usize {
        self.text[from..].iter().position(|&byte| ends(byte)).map_or(self.text.len(), |at| from + at)
    }

    fn find(&self, from: usize, end: &[u8]) -> usize {
        memmem::find(&self.text[from..], end).map_or(self.text.len(), |at| from + at)
    }

    fn skip_space(&self, from: usize) -> usize {
        self.until(from, |byte| !byte.is_ascii_whitespace())
    }
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'$' | b'[' | b']' | 0x80..)
}

fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'')
}

fn ends_parameter(byte: u8) -> bool {
    matches!(byte, b'&' | b'#' | b'"') || byte.is_ascii_whitespace()
}
