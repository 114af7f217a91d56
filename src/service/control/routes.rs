//! The table of routes, from which both the router and the OpenAPI document are made.

use http::Method;

use super::{console, events, history, host, openapi::Route, operating, receipts, rules, sessions, writes};

const EACH: &str = "Takes an approver. A write that fails has an `error` in its result, and stops no other.";
const CONSOLE: &str = "Takes an approver. It is for the console, and its shape may change.";

/// Each with its id and summary in the OpenAPI document. The handler's signature gives the rest.
pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/v1/openapi.json", host::openapi, "openapi", "This file"),
        Route::new(
            Method::GET,
            "/v1/health",
            operating::health,
            "health",
            "Whether the ledger takes a transaction",
        ),
        Route::new(
            Method::GET,
            "/metrics",
            operating::metrics,
            "metrics",
            "This process's counters, for Prometheus",
        ),
        Route::new(Method::GET, "/v1/status", host::status, "status", "What this gate is and can do"),
        Route::new(Method::POST, "/v1/tokens", host::create_token, "createToken", "Make an agent's token")
            .note("Takes an approver."),
        Route::new(
            Method::DELETE,
            "/v1/tokens/{agent}",
            host::revoke_tokens,
            "revokeTokens",
            "Revoke an agent's tokens",
        )
        .note("Takes an approver."),
        Route::new(
            Method::POST,
            "/v1/approvers/{name}/tokens",
            host::create_approver,
            "createApproverToken",
            "Make a named approver's token",
        )
        .note("Takes the owner's token. The new one does what the console does, under that name."),
        Route::new(
            Method::DELETE,
            "/v1/approvers/{name}/tokens",
            host::revoke_approver,
            "revokeApproverTokens",
            "Revoke a named approver's tokens, and their keys",
        )
        .note("Takes the owner's token."),
        Route::new(Method::GET, "/v1/ca", host::ca, "ca", "The CA's certificate"),
        Route::new(Method::POST, "/v1/ca/rotate", host::rotate_ca, "rotateCa", "Make a new CA")
            .note("Takes an approver."),
        Route::new(
            Method::GET,
            "/v1/receipts",
            receipts::export,
            "exportReceipts",
            "Export a receipt a line, and then the signed heads",
        )
        .note("Takes an approver. docs/receipts.md has the format."),
        Route::new(
            Method::GET,
            "/v1/receipts/keys",
            receipts::keys,
            "receiptKeys",
            "List the public keys of receipts",
        )
        .note("Oldest first."),
        Route::new(
            Method::POST,
            "/v1/receipts/rotate",
            receipts::rotate,
            "rotateReceiptKey",
            "Sign with a new key",
        )
        .note("Takes an approver. Running gates keep the old key."),
        Route::new(
            Method::POST,
            "/v1/receipts/prune",
            receipts::prune,
            "pruneReceipts",
            "Forget what was in old writes",
        )
        .note("Takes an approver. Writes that are open or unknown are left as they are."),
        Route::new(
            Method::POST,
            "/v1/console/tickets",
            console::ticket,
            "createTicket",
            "A ticket for the console",
        )
        .note(
            "Takes an approver. The console is at /#ticket=TICKET. A ticket works once, within five \
                 minutes, at this gate.",
        ),
        Route::new(
            Method::POST,
            "/v1/console/keys",
            console::key,
            "redeemTicket",
            "Trade a ticket for the console's key",
        )
        .note(
            "The bearer token is a ticket, a key or a named approver's token. The key reads, decides writes, saves \
                 rules, hands sessions over and makes tickets, for twelve hours.",
        ),
        Route::new(
            Method::GET,
            "/v1/console/sessions",
            console::sessions,
            "consoleSessions",
            "The sessions, as the console lists them",
        )
        .note("Each View has more fields, such as `here`: whether this gate hosts it."),
        Route::new(
            Method::GET,
            "/v1/console/writes/{id}",
            console::card,
            "consoleCard",
            "A write in the words of its card",
        )
        .note("For the console. Its shape may change; programs read /v1/writes/{id}."),
        Route::new(
            Method::GET,
            "/v1/console/writes/{id}/picture",
            console::picture,
            "picture",
            "The page of a write that waits",
        )
        .note("Takes an approver, and a session that was opened with `pictures`."),
        Route::new(Method::GET, "/v1/console/news", console::news, "consoleNews", "The writes that have changed")
            .note(CONSOLE),
        Route::new(Method::GET, "/v1/console/jobs/{id}", console::jobs::show, "consoleJob", "A job as a table")
            .note(CONSOLE),
        Route::new(
            Method::POST,
            "/v1/console/plan/drop",
            console::jobs::drop_points,
            "dropPoints",
            "Drop points from the plan that `console --plan` shows",
        )
        .note("Takes an approver. It gives the ids of the points that are gone."),
        Route::new(Method::GET, "/v1/writes", history::search, "searchWrites", "Search the whole ledger")
            .note("Takes an approver. A page has 50 writes. A gate's first search builds its index."),
        Route::new(
            Method::GET,
            "/v1/writes/{id}/rule",
            rules::draft,
            "draftRule",
            "Draft the rule that a write only reads, or is noise",
        )
        .note("Takes an approver."),
        Route::new(Method::POST, "/v1/writes/{id}/rule", rules::save, "saveRule", "Save a rule that was drafted")
            .note("Takes an approver. The body is the draft. 409 wrong_state if the gate would draft another now."),
        Route::new(
            Method::GET,
            "/v1/events",
            events::stream,
            "events",
            "A write per line, at each change of state",
        )
        .note("Blank lines are heartbeats. Following one session ends when it ends."),
        Route::new(
            Method::GET,
            "/v1/pending",
            writes::pending,
            "pending",
            "The writes that may be approved, oldest first",
        )
        .note(
            "Held and staged ones, and abandoned ones that may be approved for a retry, of the sessions that \
                 the token reaches. A staged one has only the start of its body's text.",
        ),
        Route::new(
            Method::GET,
            "/v1/unknown",
            writes::unknown,
            "unknown",
            "The writes whose outcome is unknown, oldest first",
        )
        .note("Of the sessions that the token reaches."),
        Route::new(
            Method::GET,
            "/v1/writes/{id}",
            writes::show,
            "showWrite",
            "One write, in its latest state",
        ),
        Route::new(
            Method::POST,
            "/v1/writes/{id}/approve",
            writes::approve,
            "approve",
            "Send a held write, or let an abandoned one pass once when it is made again",
        )
        .note("Takes an approver. 409 wrong_state if it is not pending."),
        Route::new(
            Method::POST,
            "/v1/writes/{id}/deny",
            writes::deny,
            "deny",
            "Refuse a pending write, or take back an approval for a retry",
        )
        .note("Takes an approver. 409 wrong_state if it is neither."),
        Route::new(
            Method::POST,
            "/v1/writes/approve",
            writes::approve_each,
            "approveEach",
            "Approve several writes",
        )
        .note(EACH),
        Route::new(Method::POST, "/v1/writes/deny", writes::deny_each, "denyEach", "Deny several writes")
            .note(EACH),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/approve",
            writes::approve_session,
            "approveSession",
            "Approve the session's writes that are pending now, oldest first",
        )
        .note(EACH),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/deny",
            writes::deny_session,
            "denySession",
            "Deny the session's writes that are pending now",
        )
        .note(EACH),
        Route::new(
            Method::POST,
            "/v1/writes/{id}/resolve",
            writes::resolve,
            "resolve",
            "Settle an unknown outcome, so that its twin is no longer refused",
        )
        .note("Takes an approver. 409 wrong_state if its outcome is not unknown, and this is no correction."),
        Route::new(
            Method::GET,
            "/v1/sessions",
            sessions::list,
            "listSessions",
            "The open sessions and the 20 latest ended, of those that the token reaches",
        ),
        Route::new(Method::POST, "/v1/sessions", sessions::open, "openSession", "Open a session").note(
            "An agent may not ask for mode off or record, a plan, a policy that loosens, a profile, \
                 browser arguments, a port or a person's turn. A session's token opens none.",
        ),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/tokens",
            sessions::token,
            "createSessionToken",
            "Another token for this session alone",
        ),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/attach",
            sessions::attach,
            "attach",
            "Pair a watcher with a browser launched by hand",
        )
        .note("409 canary_failed if the browser does not use the session's proxy."),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/gate",
            sessions::hand_over,
            "turn",
            "Hand the browser to a person, or take it back",
        )
        .note("Handing it to a person takes an approver, and warns if work was blocked earlier."),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/proposals",
            sessions::answer_proposal,
            "answerProposal",
            "Accept or refuse a rule that the gate has drafted",
        )
        .note("Takes an approver. The session lists its proposals. 409 wrong_state if this one is not open."),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/job",
            sessions::job,
            "reviewJob",
            "The staged writes, with a warning for each document that has changed on its site",
        )
        .note("It reads those documents again. The session's approve and deny routes decide the job."),
        Route::new(Method::GET, "/v1/sessions/{id}", sessions::show, "showSession", "One session"),
        Route::new(
            Method::PUT,
            "/v1/sessions/{id}/mark",
            sessions::mark,
            "mark",
            "Name the action that is about to happen",
        ),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/scopes",
            sessions::begin_scope,
            "beginScope",
            "Begin a scope on a worker's own proxy port, and end its last",
        )
        .note("It answers once the last scope's writes are on record."),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/collect",
            sessions::collect,
            "collect",
            "The writes that have changed",
        ),
        Route::new(Method::GET, "/v1/sessions/{id}/report", sessions::report, "report", "The report so far"),
        Route::new(
            Method::POST,
            "/v1/sessions/{id}/close",
            sessions::close,
            "closeSession",
            "End the session and its browser",
        ),
    ]
}
