//! `[mcp.NAME.oauth]`: signing in to a remote server.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use stepgate_mcp::OAuth;
use toml::Spanned;

use crate::Config;
use crate::source::{ConfigError, Source};
use crate::values::Variable;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub(crate) struct OAuthTable {
    client_id: Option<String>,
    client_secret_env: Option<Spanned<Variable>>,
    client_metadata_url: Option<String>,
    scopes: Vec<String>,
    port: Option<NonZeroU16>,
    grant: Grant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Grant {
    #[default]
    AuthorizationCode,
    ClientCredentials,
}

/// The folder that holds the tokens of the config at `config`.
pub(crate) fn token_folder(config: &Path) -> PathBuf {
    config.with_extension("tokens")
}

impl OAuthTable {
    /// `hosts_secret` is the client's secret in the host's entry for the server, if that has one.
    pub(crate) fn settings(
        self,
        server: &Spanned<String>,
        hosts_secret: Option<String>,
        source: &Source,
    ) -> Result<OAuth, ConfigError> {
        let secret = self.client_secret_env.as_ref();
        let secret = secret.map(|name| source.variable(name)).transpose()?;
        let mut oauth = OAuth::new(token_folder(source.path()));
        oauth.client_id = self.client_id;
        oauth.client_secret = secret.map(|it| it.trim().to_owned()).or(hosts_secret);
        oauth.client_metadata_url = self.client_metadata_url;
        oauth.scopes = self.scopes;
        oauth.is_unattended = self.grant == Grant::ClientCredentials;
        let problem = match (&oauth.client_id, &oauth.client_secret) {
            (None, Some(_)) => "a client's secret needs a `client_id` in `oauth`",
            (_, None) if oauth.is_unattended => {
                "the grant `client_credentials` needs a `client_id` and a `client_secret_env`"
            }
            _ => return Ok(oauth),
        };
        Err(source.error_at(server, problem))
    }
}

impl Config {
    /// The port on which a sign-in to `server` must end, if its client was registered with one.
    pub fn login_port(&self, server: &str) -> Option<u16> {
        Some(self.file.mcp.get(server)?.oauth.as_ref()?.port?.get())
    }
}
