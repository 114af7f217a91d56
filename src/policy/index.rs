//! Finds the few rules that could match a request, so that a thousand cost no more than ten.
//!
//! Each rule is filed under one word that a request must have for it to match: a segment of its path,
//! or its host's name. Of its words, it is the one that the fewest other rules share.

use std::collections::HashMap;

use super::{Request, Rule};
use crate::model::Host;

#[derive(Default)]
pub struct Index {
    by_segment: HashMap<String, Vec<usize>>,
    by_host: HashMap<String, Vec<usize>>,
    unfiled: Vec<usize>,
}

/// A word under which a rule can be filed. The flag is true for a host's name, and false for a path segment.
type Word<'a> = (bool, &'a str);

fn words(rule: &Rule) -> impl Iterator<Item = Word<'_>> {
    let host = rule.matcher.host.iter().filter_map(|host| Some((true, host.name()?)));
    let segments = rule.matcher.path.iter().flat_map(|path| path.literals()).map(|segment| (false, segment));
    host.chain(segments).filter(|_| rule.matcher.tools.is_empty())
}

impl Index {
    pub fn of(rules: &[Rule]) -> Self {
        let (mut index, mut counts) = (Self::default(), HashMap::<Word, usize>::new());
        rules.iter().flat_map(words).for_each(|word| *counts.entry(word).or_default() += 1);
        for (number, rule) in rules.iter().enumerate() {
            match words(rule).min_by_key(|word| (counts[word], word.0)) {
                Some((true, name)) => index.by_host.entry(name.into()).or_default().push(number),
                Some((false, segment)) => index.by_segment.entry(segment.into()).or_default().push(number),
                None => index.unfiled.push(number),
            }
        }
        index
    }

    /// The numbers of all rules that may match, and perhaps of others, in order.
    pub fn candidates(&self, request: &Request) -> Vec<usize> {
        let mut found = self.unfiled.clone();
        if let (Host::Name(name), false) = (&request.action.target.host, self.by_host.is_empty()) {
            let domains = std::iter::successors(Some(&**name), |name| Some(name.split_once('.')?.1));
            found.extend(domains.filter_map(|domain| self.by_host.get(domain)).flatten());
        }
        if !self.by_segment.is_empty() {
            let mut lists: Vec<&Vec<usize>> = Vec::new();
            request.each_segment(|segment| {
                let new = self.by_segment.get(segment).filter(|list| !lists.contains(list));
                lists.extend(new);
            });
            found.extend(lists.into_iter().flatten());
        }
        found.sort_unstable();
        found
    }
}

#[cfg(test)]
mod tests {
    use http::HeaderMap;

    use super::*;
    use crate::{
        model::{Action, Channel, Scheme, Target},
        policy::{Match, Policy, Text},
    };

    #[test]
    fn no_rule_that_could_match_is_passed_over_and_few_others_are_tried() {
        let mut text =
            "deny = [{}, { host = '*.shop.test' }, { host = '127.0.0.1' }, { path = '/*/café/**' },"
                .to_owned();
        text.extend(
            (0..1000).map(|number| format!("{{ host = 'a.shop.test', path = '/api/Item{number}/*' }},")),
        );
        let policy = Policy::compile(&Text { name: "p".into(), text: text + "]" }, &|_| None).unwrap();
        let paths = [
            "/",
            "/api/item7/1",
            "/api/item7./1",
            "/API/%49tem7/1",
            "/x/../api;v/item7//1",
            "/api%2Fitem7\\1",
            "/a/CAF%C3%89",
        ];

        for (host, path) in ["a.shop.test", "b.a.shop.test", "127.0.0.1"]
            .into_iter()
            .flat_map(|host| paths.map(|path| (host, path)))
        {
            let (target, headers) = (&Target::parse(Scheme::Https, host).unwrap(), &HeaderMap::new());
            let request = Request::new(
                Action {
                    channel: Channel::Http,
                    method: "GET",
                    target,
                    path,
                    query: None,
                    headers,
                    has_body: false,
                },
                None,
            );
            let candidates = policy.index.candidates(&request);

            for (number, rule) in policy.rules.iter().enumerate() {
                assert!(
                    candidates.contains(&number) || rule.matcher.place(&request) == Match::No,
                    "{host}{path}: {number}"
                );
            }
            assert!(candidates.len() <= 5, "{host}{path}: {candidates:?}");
        }
    }
}
