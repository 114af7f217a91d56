//! Evidence that a POST signs in, or renews a sign-in.

use super::{Case, Guess};
use crate::{
    body::names::{is_token, segments},
    model::Field,
    policy::{
        advice::draft::literal,
        signs::{self, Place},
        vocabulary::{self, among},
    },
    redact::{is_password_name, words},
};

const GRANTS: &[&str] = &["authorization_code", "client_credentials", "password", "refresh_token"];
const RENEWALS: &[&str] =
    &["authrefresh", "refreshsession", "refreshtoken", "sessionrefresh", "sessionrenew", "tokenrefresh"];
/// A sign-in asks for little. A larger form creates something.
const MAX_FIELDS: usize = 12;

impl Case<'_> {
    pub(super) fn sign_in(&self) -> Option<Guess> {
        (self.request.action.method == "POST").then_some(())?;
        self.by_grant().or_else(|| self.by_renewal()).or_else(|| self.by_password())
    }

    fn by_grant(&self) -> Option<Guess> {
        let (_, grant) = self.request.fields()?.iter().find(|(name, _)| name == "grant_type")?;
        let is_its_place =
            self.places().last().is_some_and(|last| words(last).last().is_some_and(|word| word == "token"));
        among(GRANTS, grant).then_some(())?;
        let draft = self.narrow("sign_in").needing(Place::Body, "grant_type", grant);
        Some(
            self.prove(draft, format!("It asks for an OAuth token, by the grant {grant}."))?
                .doubted_if(!is_its_place),
        )
    }

    fn by_renewal(&self) -> Option<Guess> {
        let places = self.places();
        let words: Vec<_> = places
            .iter()
            .flat_map(|place| if place.is_empty() { vec![String::new()] } else { words(place) })
            .collect();
        let [.., before, last] = &words[..] else { return None };
        among(RENEWALS, &format!("{before}{last}")).then_some(())?;
        let guess = self.prove(self.narrow("sign_in").cautious(), "By its path, it renews a sign-in.")?;
        // Below an id, it may replace the key of some account.
        Some(guess.doubted_if(places.iter().any(String::is_empty)))
    }

    /// The fields that hold a password, known by their names or because they were typed into a password
    /// input.
    pub(super) fn passwords(&self) -> Vec<&Field> {
        let fields = &self.write.request.body.fields;
        let named: Vec<_> = fields.iter().filter(|field| is_password_name(&field.name)).collect();
        let is_typed = |field: &&Field| {
            field.masked && field.pattern.is_none() && !is_token(&field.name, "0a1b2c3d4e5f")
        };
        if named.is_empty() && self.write.source.trigger.is_some() {
            fields.iter().filter(is_typed).collect()
        } else {
            named
        }
    }

    /// Forms that create, change or delete an account also have a password, so something else must
    /// name a sign-in. Unless that is the path, other forms share it, and the rule needs the fields.
    fn by_password(&self) -> Option<Guess> {
        let [password] = self.passwords()[..] else { return None };
        let is_new = |word: &String| vocabulary::is_change(word) || word == "new";
        (!words(&password.name).iter().any(is_new)).then_some(())?;
        let (action, fields) = (self.request.action, &self.write.request.body.fields);
        let is_short_name = |text: &str| words(text).len() <= 4 && vocabulary::is_sign_in(text);
        let by_place = vocabulary::is_sign_in(action.path)
            || (action.path == "/" && vocabulary::is_sign_in(&action.target.host.to_string()));
        let page = self.request.query().iter().find(|(name, value)| {
            (signs::is_selector(name) || among(&["page", "r", "title", "view"], name)) && is_short_name(value)
        });
        let by_selector =
            signs::selectors(&self.request).iter().any(|selector| is_short_name(selector.action()));
        let is_in_auth =
            |field: &Field| segments(&field.name).next().is_some_and(|top| among(&["auth", "login"], top));
        let by_fields = is_in_auth(password) && fields.iter().all(|field| is_in_auth(field) || field.masked);
        let by_control = is_short_name(self.control()) && !self.control().to_lowercase().contains("session");
        (by_place || page.is_some() || by_selector || by_fields || by_control).then_some(())?;

        let mut draft = self.narrow("sign_in").needing(Place::Body, &password.name, "*").cautious();
        if let Some((name, value)) = page {
            draft = draft.needing(Place::Query, name, &literal(value));
        } else if !by_place && !by_selector {
            let others = fields
                .iter()
                .filter(|field| !field.masked && !field.value.is_empty() && !signs::is_selector(&field.name));
            draft = others.take(3).fold(draft, |draft, field| draft.needing(Place::Body, &field.name, "*"));
        }
        let guess = self.prove(
            draft,
            "This looks like a sign-in: it has one password, and its URL, fields or button say so.",
        )?;
        Some(guess.doubted_if(fields.len() > MAX_FIELDS))
    }
}
