//! `serve --private`: the gate of one program, which the Python and TypeScript clients start.
//!
//! The program keeps this process's stdin open. However the program ends, the kernel closes that, and the
//! gate ends too.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;

use serde_json::json;
use stepgate_calls::{CallerId, News};
use stepgate_config::{Config, Database};
use stepgate_server::{Identity, Role, Server};
use tokio::net::UnixListener;
use tokio::sync::oneshot;

use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::notify::Announcer;
use crate::terminal::{self, Signals};

/// The whole path of a socket has room for about 100 bytes.
const MAX_FOLDER_BYTES: usize = 64;

pub(super) async fn serve(
    context: &Context,
    config: &Config,
    database: Database,
    announcer: Announcer,
) -> Result<Exit> {
    let plan = config.gate_for_callers()?;
    let mut signals = Signals::catch()?;
    let command = context.advice_for_any_folder(&database)?;
    let calls = plan.calls_over(database.open().await?);
    let calls = calls.on_news(move |news| match news {
        News::Waiting(asked) => announcer.notify(asked),
        News::Store(error) => terminal::warn(error),
    });
    let calls = calls.build()?;
    let server = Server::builder(calls.gate().clone()).masking(config.secrets());
    let server = server
        .takes_calls(calls)
        .on_trouble(terminal::warn)
        .build()
        .await?;

    let folder = tempfile::Builder::new()
        .prefix("stepgate-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(temporary_folder())?;
    let socket = folder.path().join("socket");
    let listener = UnixListener::bind(&socket)?;
    terminal::print_json(&json!({"socket": socket, "command": command.program()}))?;

    let caller = Identity::new(CallerId::default().name(), Role::Caller);
    let stopping = async {
        tokio::select! {
            _ = end_of_stdin() => {}
            () = signals.next() => {}
        }
        server.stop();
    };
    tokio::join!(server.serve_privately(listener, caller), stopping);
    Ok(Exit::Done)
}

fn temporary_folder() -> PathBuf {
    Some(std::env::temp_dir())
        .filter(|folder| folder.is_absolute() && folder.as_os_str().len() <= MAX_FOLDER_BYTES)
        .unwrap_or_else(|| Path::new("/tmp").into())
}

/// It reads on a thread of its own, because the runtime would wait for a read of its own as it ends.
fn end_of_stdin() -> oneshot::Receiver<()> {
    let (ended, end) = oneshot::channel();
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        ended.send(())
    });
    end
}
