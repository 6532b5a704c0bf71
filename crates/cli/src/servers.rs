//! MCP servers for the length of a command.

use futures_util::future::join_all;
use stepgate_mcp::{Bridge, Refusal, Server, ServerError, Standing};

use crate::exit::{Failure, Result};
use crate::terminal;

/// Runs `work` once every server has listed its tools, and then closes the servers.
pub(crate) async fn connected<T>(
    bridges: Vec<Bridge>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let done = async {
        survey(&bridges).await?;
        work.await
    };
    let done = done.await;
    join_all(bridges.iter().map(|bridge| bridge.server().close())).await;
    done
}

/// Has every server list its tools.
pub(crate) async fn survey(bridges: &[Bridge]) -> Result<()> {
    let surveyed = join_all(bridges.iter().map(warn_of_refusals)).await;
    surveyed.into_iter().collect()
}

async fn warn_of_refusals(bridge: &Bridge) -> Result<()> {
    let server = bridge.server();
    let failed = |error| Failure::error(trouble(server, &error));
    for (tool, standing) in bridge.survey().await.map_err(failed)? {
        if let Standing::Refused(why) = standing {
            warn_of_refusal(server, &tool, &why);
        }
    }
    Ok(())
}

pub(crate) fn warn_of_refusal(server: &Server, tool: &str, why: &Refusal) {
    let server = server.name();
    let other_cause = match why {
        Refusal::Missing => ", or keeps it for hosts that offer elicitation, sampling or roots",
        _ => "",
    };
    terminal::warn(format!(
        "`{tool}` of the server `{server}` is refused: {why}{other_cause}"
    ));
}

/// All that is known of why a server did not answer.
pub(crate) fn trouble(server: &Server, error: &ServerError) -> String {
    match error.detail() {
        Some(detail) => format!("[mcp.{}]: {error} ({detail})", server.name()),
        None => format!("[mcp.{}]: {error}", server.name()),
    }
}
