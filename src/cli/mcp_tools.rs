//! `writegate mcp-tools`

use super::Done;
use crate::service::mcp_tools;

#[derive(clap::Args)]
pub struct Arguments {
    /// The session to tell of [default: $WRITEGATE_SESSION, else the one that is open]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

pub async fn run(Arguments { session }: Arguments) -> Done {
    mcp_tools::serve(session).await
}
