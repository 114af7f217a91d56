//! The file that learnt rules are added to.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Write as _},
    path::{Path, PathBuf},
};

use crate::{
    model::{Proposal, with_rule},
    policy::Text,
    service::{
        daemon::wire::{Learn, Open},
        failure::Failure,
        settings,
    },
    sys::{home, platform, text},
    ui::terminal,
};

pub struct RuleFile {
    path: PathBuf,
    name: String,
    /// The numbers of the proposals whose rules it has been given.
    handled: BTreeSet<usize>,
    has_failed: bool,
}

impl RuleFile {
    /// Creates the file if there is none, and makes `request` learn into it. `policy` is the file of its policy.
    pub fn open(
        path: &Path,
        policy: Option<&Path>,
        accept_likely: bool,
        request: &mut Open,
    ) -> Result<Self, Failure> {
        let unwritable = |error| Failure::usage(format!("can't add rules to {}: {error}", path.display()));
        let file = File::options().append(true).create(true).open(path).map_err(unwritable)?;
        if !file.metadata().map_err(unwritable)?.is_file() {
            return Err(unwritable(io::Error::other("it is not a file")));
        }
        let (mut text, learnt) = settings::load_policy(path)?;
        // TOML can't add a [[table]] to a list that is written in brackets.
        for kind in ["reads", "sign_in", "noise", "sockets", "writes"] {
            let longer = Text::new(&text.name, &with_rule(&text.text, &format!("[[{kind}]]")));
            if longer.parse::<toml::Table>().is_err() {
                let cause = format!(
                    "it has `{kind} = [...]`; write those rules as [[{kind}]], or learn into another file"
                );
                return Err(unwritable(io::Error::other(cause)));
            }
        }
        if policy.is_some_and(|policy| platform::is_same_file(policy, path)) {
            // Its rules already apply as the session's policy. Blank lines keep the line numbers of new rules
            // right.
            text.text = "\n".repeat(text.text.lines().count());
        }
        request.secrets.extend(learnt.secrets().clone());
        request.learn = Some(Learn { file: text, accept_likely });
        let (name, path) = (path.display().to_string(), path.canonicalize().map_err(unwritable)?);
        request.policy_file = Some(path.clone());
        Ok(Self { path, name, handled: BTreeSet::new(), has_failed: false })
    }

    /// Adds the rules that it does not have yet, and returns their proposals.
    pub fn add<'a>(&mut self, proposals: &'a [Proposal]) -> Vec<&'a Proposal> {
        let mut added = Vec::new();
        for proposal in proposals {
            let Some(rule) = proposal.learnt.as_ref().filter(|_| self.handled.insert(proposal.number)) else {
                continue;
            };
            match append(&self.path, rule) {
                Ok(()) => added.push(proposal),
                Err(cause) => {
                    self.has_failed = true;
                    terminal::error(&format!("this rule applies, but could not be saved: {cause}\n{rule}"));
                }
            }
        }
        added
    }

    /// Says what the run has learnt.
    pub fn finish(&self) -> Result<(), Failure> {
        if self.has_failed {
            return Err(Failure::failed(format!(
                "some learnt rules are not in {}; they are printed above",
                self.name
            )));
        }
        terminal::rules::total(self.handled.len(), &self.name);
        Ok(())
    }
}

/// Adds a rule to a policy that does not have it yet. The file is read anew, since its owner may be editing it. Its line
/// ends stay as they are, and a link to it stays a link.
pub fn append(path: &Path, rule: &str) -> Result<(), String> {
    let failed = |error: io::Error| format!("{}: {error}", path.display());
    let target = path.canonicalize().map_err(failed)?;
    let _lock = platform::lock_folder(target.parent().unwrap_or(&target)).map_err(failed)?;
    let before = text::read(&target).map_err(failed)?;
    let known = Text::new(&path.to_string_lossy(), &before);
    if format!("{}\n", known.text).contains(&format!("{rule}\n")) {
        return Ok(());
    }
    let longer = Text::new(&known.name, &with_rule(&known.text, rule));
    longer.parse::<toml::Table>().map_err(|error| format!("with the rule, it would not load: {error}"))?;
    let added = &with_rule(&before, rule)[before.len()..];
    let added = if before.contains("\r\n") { added.replace('\n', "\r\n") } else { added.into() };
    let permissions = target.metadata().map_err(failed)?.permissions();
    let fill =
        |file: &mut File| file.set_permissions(permissions).and_then(|()| write!(file, "{before}{added}"));
    home::replace_with(&target, fill).map_err(|error| error.to_string())
}
