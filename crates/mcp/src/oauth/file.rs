//! The private file that holds one server's tokens.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use oauth2::TokenResponse;
use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use stepgate_core::Digest;
use url::Url;

use crate::ServerError;
use crate::secrets::ServerSecrets;

const MAX_MIB: u64 = 1;
/// A token is renewed this long before it expires, or halfway through a life that is shorter than twice that.
const RENEW_AHEAD: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    /// A hash of the server's URL, so that the tokens go nowhere else if that is changed.
    pub(super) url: Digest,
    pub(super) credentials: StoredCredentials,
    /// The secret of a client that was registered at the sign-in.
    pub(super) client_secret: Option<String>,
    /// How that client gives its secret, such as `client_secret_post`.
    pub(super) auth_method: Option<String>,
    /// The server's `WWW-Authenticate`, which says where tokens come from and which scopes it wants.
    pub(super) challenge: Option<String>,
}

impl Saved {
    pub(super) fn access_token(&self) -> Option<String> {
        let tokens = self.credentials.token_response.as_ref()?;
        Some(tokens.access_token().secret().clone())
    }

    pub(super) fn refresh_token(&self) -> Option<String> {
        let tokens = self.credentials.token_response.as_ref()?;
        Some(tokens.refresh_token()?.secret().clone())
    }

    pub(super) fn age(&self) -> Age {
        let credentials = &self.credentials;
        let life = (credentials.token_response.as_ref()).and_then(TokenResponse::expires_in);
        let Some((life, received)) = life.zip(credentials.token_received_at) else {
            return Age::Fresh;
        };
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        match life.saturating_sub(now.saturating_sub(Duration::from_secs(received))) {
            Duration::ZERO => Age::Expired,
            left if left <= RENEW_AHEAD.min(life / 2) => Age::Expiring,
            _ => Age::Fresh,
        }
    }
}

pub(super) enum Age {
    Fresh,
    Expiring,
    Expired,
}

pub(super) struct TokenFile {
    folder: PathBuf,
    path: PathBuf,
    url: Digest,
    /// It learns every secret that passes through the file.
    secrets: ServerSecrets,
}

impl TokenFile {
    pub(super) fn new(folder: &Path, server: &str, url: &Url, secrets: ServerSecrets) -> Self {
        Self {
            folder: folder.to_owned(),
            path: folder.join(format!("{server}.json")),
            url: Digest::of(url.as_str().as_bytes()),
            secrets,
        }
    }

    pub(super) fn saved(&self, credentials: StoredCredentials, challenge: Option<String>) -> Saved {
        Saved {
            url: self.url,
            credentials,
            client_secret: None,
            auth_method: None,
            challenge,
        }
    }

    /// A file that is damaged, or is for another URL, holds no login. The next sign-in replaces it.
    pub(super) fn read(&self) -> Result<Option<Saved>, ServerError> {
        let text = match stepgate_text::file::read(&self.path, MAX_MIB) {
            Ok(text) => text,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidData) => {
                return Ok(None);
            }
            Err(error) => return Err(self.failed(&error)),
        };
        let saved = serde_json::from_str::<Saved>(&text).ok();
        let saved = saved.filter(|saved| saved.url == self.url);
        Ok(saved.inspect(|saved| self.note_secrets(saved)))
    }

    /// Hold the [lock](Self::lock) for this.
    pub(super) fn write(&self, saved: &Saved) -> Result<(), ServerError> {
        self.note_secrets(saved);
        let fill = |file: &mut dyn io::Write| Ok(serde_json::to_writer_pretty(file, saved)?);
        stepgate_text::file::replace(&self.path, 0o600, fill).map_err(|error| self.failed(&error))
    }

    pub(super) async fn change(&self, change: impl FnOnce(&mut Saved)) -> Result<(), ServerError> {
        let _turn = self.lock().await?;
        let Some(mut saved) = self.read()? else {
            return Ok(());
        };
        change(&mut saved);
        self.write(&saved)
    }

    /// Hold the [lock](Self::lock) for this.
    pub(super) fn remove(&self) -> Result<(), ServerError> {
        fs::remove_file(&self.path).map_err(|error| self.failed(&error))
    }

    pub(super) fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Keeps other processes from changing the file until the result is dropped.
    pub(super) async fn lock(&self) -> Result<File, ServerError> {
        let (folder, path) = (self.folder.clone(), self.path.with_extension("lock"));
        let lock = move || {
            (DirBuilder::new().recursive(true).mode(0o700)).create(&folder)?;
            let ignored = folder.join(".gitignore");
            if !ignored.exists() {
                fs::write(ignored, "*\n")?;
            }
            let file = File::create(path)?;
            file.lock().map(|()| file)
        };
        let locked = tokio::task::spawn_blocking(lock).await;
        (locked.map_err(io::Error::other).flatten()).map_err(|error| self.failed(&error))
    }

    fn note_secrets(&self, saved: &Saved) {
        let secrets = [
            saved.client_secret.clone(),
            saved.refresh_token(),
            saved.access_token(),
        ];
        (secrets.iter().flatten()).for_each(|secret| self.secrets.note_token(secret));
    }

    fn failed(&self, error: &io::Error) -> ServerError {
        ServerError::new("the file with the server's login cannot be used")
            .with_detail(format!("{}: {error}", self.path.display()))
    }
}
