//! One client on stdin and stdout.

use std::{io, time::Duration};

use futures_util::future::join_all;
use serde_json::Value;
use tokio::{
    io::{AsyncWriteExt, BufReader},
    sync::mpsc,
};
use tokio_util::task::TaskTracker;

use super::{Client, Front, Service, Transport, Via, client};
use crate::mcp::message::Packet;

/// How long the last requests have for their answers, once stdin has closed.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

/// Returns when the client closes stdin or stdout.
pub async fn serve_stdio(service: impl Service, caller: String) -> io::Result<()> {
    let (front, (outlet, mut outgoing)) = (Front::new(service), client::outlet());
    let (client, replies) = (Client::new(caller, Transport::Stdio, outlet.clone()), TaskTracker::new());
    let (via, _gone) = (Via { outlet, agent_session: None }, client.gone.clone().drop_guard());
    let read = async {
        let mut stdin = BufReader::new(tokio::io::stdin());
        while let Some(packet) = Packet::next_line(&mut stdin).await? {
            let (is_batch, outlet) = (packet.is_batch && client.takes_batches(), via.outlet.clone());
            let each = front.take(&client, packet, &via);
            replies.spawn(async move {
                let all: Vec<_> = join_all(each).await.into_iter().flatten().collect();
                for line in if is_batch && !all.is_empty() { vec![all.into()] } else { all } {
                    let _ = outlet.send(line).await;
                }
            });
        }
        client.left.cancel();
        replies.close();
        let _ = tokio::time::timeout(LAST_ANSWERS, replies.wait()).await;
        let _ = via.outlet.send(Value::Null).await;
        std::future::pending().await
    };
    tokio::select! {
        failed = read => failed,
        _ = write_until_null(&mut outgoing) => Ok(()),
    }
}

async fn write_until_null(outgoing: &mut mpsc::Receiver<Value>) -> io::Result<()> {
    let mut stdout = tokio::io::stdout();
    while let Some(message) = outgoing.recv().await.filter(|message| !message.is_null()) {
        stdout.write_all(format!("{message}\n").as_bytes()).await?;
        stdout.flush().await?;
    }
    Ok(())
}
