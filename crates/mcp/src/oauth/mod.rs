//! Signing in to a remote server with OAuth. rmcp speaks the protocol; this keeps its tokens.
//!
//! rmcp's OAuth client would build TLS on a process-wide default, and keeps no client secret. So the bridge gives
//! it an HTTP client, and keeps the tokens itself.

mod authority;
mod client;
mod file;
mod sign_in;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::AUTHORIZATION;
use rmcp::transport::auth::{
    AuthError, ClientCredentialsConfig, CredentialStore, OAuthClientConfig,
};
use tokio::time::{Instant, timeout};
use url::Url;

use crate::endpoint::Target;
use crate::error::innermost;
use crate::secrets::ServerSecrets;
use crate::transport::rejection::Rejection;
use crate::{Endpoint, ServerError};
use authority::Authority;
use file::{Age, Saved, TokenFile};
pub use sign_in::{SignIn, SignedOut};

/// While a token is still good, a request waits this long for its renewal.
const EARLY_PATIENCE: Duration = Duration::from_secs(2);
/// After that has failed, the token is used for this long, unless the server turns it away.
const EARLY_PAUSE: Duration = Duration::from_secs(20);

/// How to sign in to a server. Most need nothing but a folder for the tokens.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct OAuth {
    /// Where tokens are kept. It is made when it is first needed, and only its owner can read it.
    pub folder: PathBuf,
    /// The id of a client that you have registered. Without one, a client is registered at each sign-in.
    pub client_id: Option<String>,
    /// That client's secret, if it has one.
    pub client_secret: Option<String>,
    /// The URL of a document that describes the client, for servers that take that as an id.
    pub client_metadata_url: Option<String>,
    /// What to ask for. By default, it is what the server names.
    pub scopes: Vec<String>,
    /// Whether the client's own secret gets the tokens, with no person and no browser.
    pub is_unattended: bool,
}

impl OAuth {
    /// The usual settings, with tokens in `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            client_id: None,
            client_secret: None,
            client_metadata_url: None,
            scopes: Vec::new(),
            is_unattended: false,
        }
    }
}

/// Leaves out the secret.
impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth")
            .field("folder", &self.folder)
            .field("client_id", &self.client_id)
            .finish_non_exhaustive()
    }
}

/// One server's tokens. They are read from their file for each request, so that every process has what
/// any other has got.
pub(crate) struct Login {
    server: String,
    url: Url,
    settings: OAuth,
    file: TokenFile,
    secrets: ServerSecrets,
    /// The `WWW-Authenticate` with which the server last turned a request away.
    challenge: Mutex<Option<String>>,
    /// When an early renewal last failed or took too long.
    failed_early_at: Mutex<Option<Instant>>,
}

impl Login {
    pub(crate) fn of(server: &str, endpoint: &Endpoint) -> Option<Self> {
        let (Target::Url(url, headers), Some(settings)) = (&endpoint.place, &endpoint.oauth) else {
            return None;
        };
        if let Some(secret) = &settings.client_secret {
            endpoint.secrets.note_token(secret);
        }
        (!headers.contains_key(&AUTHORIZATION)).then(|| Self {
            server: server.to_owned(),
            url: url.clone(),
            file: TokenFile::new(&settings.folder, server, url, endpoint.secrets.clone()),
            settings: settings.clone(),
            secrets: endpoint.secrets.clone(),
            challenge: Mutex::default(),
            failed_early_at: Mutex::default(),
        })
    }

    /// The token to send. One that is about to expire is renewed first, if that can be done.
    pub(crate) async fn token(self: &Arc<Self>) -> Result<Option<String>, ServerError> {
        let Some(saved) = self.file.read()? else {
            return Ok(None);
        };
        let token = saved.access_token();
        let is_resting = (self.failed_early_at.lock()).is_some_and(|at| at.elapsed() < EARLY_PAUSE);
        let renewed = match saved.age() {
            Age::Expired => self.renew(token.clone(), None).await?,
            Age::Expiring if !is_resting => {
                let renewed = timeout(EARLY_PATIENCE, self.renew(token.clone(), None)).await;
                let renewed = renewed.ok().and_then(|renewed| renewed.ok()?);
                *self.failed_early_at.lock() = renewed.is_none().then(Instant::now);
                renewed
            }
            _ => None,
        };
        Ok(renewed.or(token))
    }

    /// A token other than `stale`, unless only a person can get one.
    pub(crate) async fn renew(
        self: &Arc<Self>,
        stale: Option<String>,
        challenge: Option<String>,
    ) -> Result<Option<String>, ServerError> {
        // A refresh token may be good only once, so its successor must be saved even if the request that
        // needed it is given up.
        let own = self.clone();
        let renewing = tokio::spawn(async move { own.renew_now(stale, challenge).await });
        let renewed = renewing.await;
        renewed.map_err(|_| ServerError::new("the login could not be renewed"))?
    }

    async fn renew_now(
        &self,
        stale: Option<String>,
        challenge: Option<String>,
    ) -> Result<Option<String>, ServerError> {
        if !self.settings.is_unattended && self.file.read()?.is_none() {
            return Ok(None);
        }
        let _turn = self.file.lock().await?;
        let saved = self.file.read()?;
        let current = saved.as_ref().and_then(Saved::access_token);
        if current.is_some() && current != stale {
            return Ok(current);
        }
        let renewed = match saved {
            _ if self.settings.is_unattended => self.get_unattended(challenge).await,
            Some(saved) if saved.refresh_token().is_some() => self.refresh(saved, challenge).await,
            _ => return Ok(None),
        };
        match renewed {
            Ok(saved) => self.file.write(&saved).map(|()| saved.access_token()),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
            Err(error) => Err(self.failed(
                &format!(
                    "the login could not be renewed. If that lasts, {}",
                    self.advice()
                ),
                &error,
            )),
        }
    }

    async fn refresh(&self, saved: Saved, challenge: Option<String>) -> Result<Saved, AuthError> {
        let mut authority = self
            .authority(challenge.or(saved.challenge.clone()))
            .await?;
        let mut client = OAuthClientConfig::new(&saved.credentials.client_id, self.url.as_str());
        client.client_secret = self.client_secret(&saved);
        authority.use_method(saved.auth_method.as_deref());
        authority.manager.configure_client(client)?;
        authority.tokens.save(saved.credentials.clone()).await?;
        authority.manager.refresh_token().await?;
        Ok(Saved {
            credentials: authority.credentials().await?,
            ..saved
        })
    }

    async fn get_unattended(&self, challenge: Option<String>) -> Result<Saved, AuthError> {
        let mut authority = self.authority(challenge.clone()).await?;
        let config = ClientCredentialsConfig::ClientSecret {
            client_id: self.settings.client_id.clone().unwrap_or_default(),
            client_secret: self.settings.client_secret.clone().unwrap_or_default(),
            scopes: self.settings.scopes.clone(),
            resource: Some(authority.resource.to_string()),
        };
        let manager = &mut authority.manager;
        manager.validate_client_credentials_metadata(&config)?;
        manager.configure_client_credentials(&config)?;
        manager.exchange_client_credentials(&config).await?;
        Ok(self.file.saved(authority.credentials().await?, challenge))
    }

    /// Notes what the server wants, for the next sign-in, and says what to do.
    pub(crate) async fn turned_away(&self, rejection: &Rejection) -> ServerError {
        let challenge = rejection.challenge().filter(|text| !text.is_empty());
        self.challenge.lock().clone_from(&challenge);
        let problem = match self.file.read() {
            Ok(Some(_)) if rejection.lacks_scope() => {
                // Without this note, the person is only asked for the same scopes again.
                let _ = self.file.change(|saved| saved.challenge = challenge).await;
                "the server wants more permissions than the login has"
            }
            Ok(Some(_)) => "the login has expired or been revoked",
            _ => "the server wants a login",
        };
        ServerError::new(format!("{problem}: {}", self.advice())).wanting_login()
    }

    /// Adds to `error` that the login may be its cause.
    pub(crate) fn with_doubt(&self, error: ServerError) -> ServerError {
        if !self.file.exists() {
            return error;
        }
        let message = format!("{error}. If the login may have ended, {}", self.advice());
        ServerError::new(message).with_detail(error.detail().unwrap_or_default())
    }

    fn advice(&self) -> String {
        if self.settings.is_unattended {
            "check the client's id, secret and scopes".to_owned()
        } else {
            format!("run `stepgate mcp login {}`", self.server)
        }
    }

    async fn authority(&self, challenge: Option<String>) -> Result<Authority, AuthError> {
        Authority::of(&self.url, challenge.as_deref()).await
    }

    fn client_secret(&self, saved: &Saved) -> Option<String> {
        let is_own = self.settings.client_id.as_ref() == Some(&saved.credentials.client_id);
        let own = self.settings.client_secret.clone().filter(|_| is_own);
        saved.client_secret.clone().or(own)
    }

    fn failed(&self, what: &str, error: &AuthError) -> ServerError {
        let (said, cause) = (error.to_string(), innermost(error));
        let detail = match std::error::Error::source(error) {
            Some(_) if !said.contains(&cause) => format!("{said}: {cause}"),
            _ => said,
        };
        let error = ServerError::new(what).with_detail(detail);
        error.masked(|text| self.secrets.mask(text))
    }
}
