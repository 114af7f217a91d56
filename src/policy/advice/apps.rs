//! Recognises an app by one of its writes, and finds the rule in its preset that would cover that write.

use std::sync::{Arc, OnceLock};

use super::{Guess, Replay, draft::Draft};
use crate::{
    model::{Description, Holder, Kind, Mode, Verdict, Write},
    policy::{PRESETS, Policy, Rules, Text},
};

pub struct App {
    /// The name of its preset. No `reads` rule there may rely on a `writes` rule, since it is copied alone.
    pub preset: &'static str,
    pub title: &'static str,
    recognises: fn(&Description) -> bool,
}

const APPS: [App; 12] = [
    App { preset: "adminer", title: "Adminer", recognises: |it| has_header(it, "cookie", "adminer_sid") },
    App { preset: "dash", title: "Dash", recognises: |it| it.path().ends_with("/_dash-update-component") },
    App {
        preset: "django-admin",
        title: "the Django admin",
        recognises: |it| has_field(it, "_selected_action"),
    },
    App {
        preset: "jupyterlab",
        title: "JupyterLab",
        recognises: |it| {
            it.path().contains("/lab/api/")
                || has_header(it, "referer", "/lab") && it.path().contains("/api/contents/")
        },
    },
    App {
        preset: "mediawiki",
        title: "MediaWiki",
        recognises: |it| {
            has_field(it, "wpEditToken")
                || (it.path().ends_with("/api.php") && has_field(it, "formatversion"))
        },
    },
    App {
        preset: "mlflow",
        title: "MLflow",
        recognises: |it| it.path().contains("api/") && it.path().contains(".0/mlflow/"),
    },
    App { preset: "nicegui", title: "NiceGUI", recognises: |it| it.path().contains("/_nicegui_ws/") },
    App {
        preset: "node-red",
        title: "Node-RED",
        recognises: |it| has_header(it, "node-red-api-version", "") || it.path() == "/comms",
    },
    App {
        preset: "temporal",
        title: "Temporal's web UI",
        recognises: |it| it.path().contains("/api/v1/namespaces/") && it.path().contains("/workflows/"),
    },
    App {
        preset: "tiddlywiki",
        title: "TiddlyWiki",
        recognises: |it| has_header(it, "x-requested-with", "TiddlyWiki"),
    },
    App {
        preset: "wagtail",
        title: "Wagtail",
        recognises: |it| it.path().contains("/editing-sessions/") || has_field(it, "comments-TOTAL_FORMS"),
    },
    App {
        preset: "wordpress",
        title: "WordPress",
        recognises: |it| {
            ["/wp-admin/", "/wp-json/", "/wp-login.php"].iter().any(|part| it.path().contains(part))
                || has_header(it, "x-wp-nonce", "")
        },
    },
];

fn has_header(request: &Description, name: &str, part: &str) -> bool {
    request.headers.get(name).is_some_and(|value| value.contains(part))
}

fn has_field(request: &Description, name: &str) -> bool {
    request.body.fields.iter().any(|field| field.name == name)
}

impl App {
    pub fn of(write: &Write) -> Option<&'static Self> {
        APPS.iter().find(|app| (app.recognises)(&write.request))
    }

    pub fn with_preset(name: &str) -> Option<&'static Self> {
        APPS.iter().find(|app| app.preset == name)
    }

    /// The rules of the app's preset, compiled on first use.
    pub fn rules(&self) -> Option<&'static Rules> {
        static COMPILED: [OnceLock<Option<Rules>>; APPS.len()] = [const { OnceLock::new() }; APPS.len()];
        let compile = || {
            let text = Text::new("presets", &format!("use = [{:?}]", self.preset));
            let policy = Policy::compile(&text, &|_| None).ok()?;
            Some(Rules::new(Mode::Off, Arc::default(), Mode::Rehearse, Arc::new(policy)))
        };
        COMPILED[APPS.iter().position(|app| app.preset == self.preset)?].get_or_init(compile).as_ref()
    }
}

/// The preset's rule, narrowed to this write's host.
pub fn guess(write: &Write, replay: &Replay) -> Option<Guess> {
    let app = App::of(write)?;
    let decision = replay.decide(app.rules()?, Holder::Guard);
    (decision.verdict != Verdict::Block || decision.kind == Some(Kind::Noise)).then_some(())?;
    let line: usize = decision.rule?.rsplit_once(':')?.1.parse().ok()?;
    let lines: Vec<_> = PRESETS.iter().find(|(name, _)| *name == app.preset)?.1.lines().collect();
    let (before, rule) = lines.split_at_checked(line - 1)?;
    let comment = before.rsplit(|line| !line.starts_with('#')).next()?;
    let host = toml::Value::from(replay.action().target.authority());
    let keys = rule.iter().skip(1).take_while(|line| !line.is_empty());
    let text = keys.fold(format!("{}\nhost = {host}\n", rule.first()?), |text, line| text + line + "\n");
    let opening = format!("This looks like {}, whose preset `{}` has this rule.", app.title, app.preset);
    let evidence = comment.iter().fold(opening, |text, line| text + line.trim_start_matches('#'));
    Some(Guess { rule: Draft::of(text).proved(replay)?, evidence, is_confident: true })
}
