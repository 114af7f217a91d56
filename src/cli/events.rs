//! `writegate events`

use super::Done;
use crate::{
    model::Write,
    service::discovery,
    ui::{
        terminal,
        terminal::{FAINT, Output, paint},
    },
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Show only the writes of this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Start after the event with this number, which is the first column of each line
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    after: u64,
    /// Keep printing new events as they happen; with --session, until that session ends
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(Arguments { session, after, follow }: Arguments, output: Output) -> Done {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query
        .extend_pairs([("after", after.to_string()), ("follow", follow.to_string())])
        .extend_pairs(session.iter().map(|id| ("session", id)));
    let print = |write: Write| {
        let place = paint(
            FAINT,
            format!("{:>5} {} {}", write.seq, write.time.get(11..19).unwrap_or_default(), write.session),
        );
        output.print(&write, || format!("{place} {}\n", terminal::line(&write)))
    };
    discovery::any().await?.lines(&format!("/v1/events?{}", query.finish()), print).await?;
    Ok(0)
}
