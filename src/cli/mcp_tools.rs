//! `writegate mcp-tools`

use super::Done;
use crate::service::mcp_tools;

#[derive(clap::Args)]
pub struct Arguments {
    /// The session to report on [default: $WRITEGATE_SESSION, or else the only open one]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

pub async fn run(Arguments { session }: Arguments) -> Done {
    mcp_tools::serve(session).await
}
