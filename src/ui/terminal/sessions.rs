//! Sessions, for people.

use super::{BOLD, FAINT, paint, writes};
use crate::{
    model::{CAPABILITIES, Opened, View, format::visible},
    sys::platform::{self, BROWSER_BY_HAND},
};

pub fn opened(Opened { session, writes: first, .. }: &Opened) -> String {
    let View { id, mode, proxy, ca, .. } = session;
    let mut text = format!(
        "Session {} is open in mode {mode}.\n  proxy     {proxy}\n  CA        {}\n",
        paint(BOLD, id),
        visible(&ca.to_string_lossy())
    );
    let protocol = if session.bidi_url.is_some() { "BiDi" } else { "DevTools" };
    text += &match session.cdp_url.as_ref().or(session.bidi_url.as_ref()) {
        Some(url) => {
            format!("  {protocol:10}{url}\n\nWork in it with\n  writegate session do {id} -- COMMAND\n")
        }
        None => {
            let flags: String =
                session.chrome_args.iter().map(|flag| platform::next_argument(flag)).collect();
            format!(
                "\nStart each browser like this, with a profile and a DevTools port of its own:\n  {BROWSER_BY_HAND} --remote-debugging-port=9222{flags}\n\n\
                 Then prove that it is gated, and watch its writes:\n  writegate session attach {id} --cdp http://127.0.0.1:9222\n  writegate events --session {id} --follow\n"
            )
        }
    };
    if first.is_empty() { text } else { text + &writes(first) }
}

pub fn sessions(views: &[View]) -> String {
    let can = paint(
        FAINT,
        format!(
            "Capabilities: {}",
            views.first().map_or_else(|| CAPABILITIES.join(", "), |view| view.capabilities.join(", "))
        ),
    );
    if views.is_empty() {
        return format!(
            "There are no sessions. `writegate run` opens one, and so does `writegate session open` once `writegate serve` is running.\n{can}\n"
        );
    }
    let row = |[id, state, mode, holder, opened, proxy, by]: [&str; 7]| {
        format!("{id:<20}{state:<17}{mode:<10}{holder:<8}{opened:<18}{proxy:<24}{by}")
    };
    let rows = views.iter().map(|view| {
        let opened = view.opened.get(..16).unwrap_or_default().replace('T', " ");
        row([
            &view.id,
            &view.state.to_string(),
            &view.mode.to_string(),
            &view.holder.to_string(),
            &opened,
            &view.proxy,
            &visible(&view.opened_by),
        ]) + "\n"
    });
    format!(
        "{}\n{}{can}\n",
        paint(BOLD, row(["SESSION", "STATE", "MODE", "HOLDER", "OPENED (UTC)", "PROXY", "BY"])),
        rows.collect::<String>()
    )
}
