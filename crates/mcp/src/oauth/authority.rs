//! Finding the authorization server that gives a server's tokens.

use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialStore,
    InMemoryCredentialStore, StoredCredentials,
};
use serde_json::json;
use url::Url;

use super::client::Client;

/// rmcp's side of a login.
pub(super) struct Authority {
    pub(super) manager: AuthorizationManager,
    pub(super) metadata: AuthorizationMetadata,
    pub(super) tokens: InMemoryCredentialStore,
    pub(super) client: Arc<Client>,
    /// The server's URL, as the server itself writes it.
    pub(super) resource: Url,
}

impl Authority {
    /// `challenge` is the `WWW-Authenticate` with which `server` has turned a request away.
    pub(super) async fn of(server: &Url, challenge: Option<&str>) -> Result<Self, AuthError> {
        let client = Arc::new(Client::new(server).await);
        match Self::at(server.clone(), challenge, client.clone()).await {
            // A server that redirects `/mcp` to `/mcp/` calls itself by the second.
            Err(error @ AuthError::ProtectedResourceMetadataInvalid { .. })
                if !server.path().ends_with('/') =>
            {
                let mut other = server.clone();
                other.set_path(&format!("{}/", server.path()));
                Self::at(other, challenge, client).await.or(Err(error))
            }
            found => found,
        }
    }

    async fn at(
        resource: Url,
        challenge: Option<&str>,
        client: Arc<Client>,
    ) -> Result<Self, AuthError> {
        let manager =
            AuthorizationManager::new_with_oauth_http_client(resource.clone(), client.clone());
        let mut manager = manager.await?;
        let metadata = match manager.resolve_metadata_from_challenge(challenge).await {
            Ok(found) => found.metadata,
            Err(error) => at_root(&resource, &error, &client).await.ok_or(error)?,
        };
        let tokens = InMemoryCredentialStore::new();
        manager.set_metadata(metadata.clone());
        manager.set_credential_store(tokens.clone());
        Ok(Self {
            manager,
            metadata,
            tokens,
            client,
            resource,
        })
    }

    /// Has the client give its secret in the way that it was registered with, if that is known.
    pub(super) fn use_method(&mut self, method: Option<&str>) {
        if let Some(method) = method {
            for endpoint in ["token", "revocation"] {
                let key = format!("{endpoint}_endpoint_auth_methods_supported");
                self.metadata.additional_fields.insert(key, json!([method]));
            }
            self.manager.set_metadata(self.metadata.clone());
        }
    }

    pub(super) async fn credentials(&self) -> Result<StoredCredentials, AuthError> {
        let credentials = self.tokens.load().await?;
        credentials.ok_or(AuthError::AuthorizationRequired)
    }
}

/// Under revision 2025-03-26 the metadata is at the server's root, whatever path its issuer has there. This
/// gives that metadata, if `error` is only about such a path.
async fn at_root(
    server: &Url,
    error: &AuthError,
    client: &Client,
) -> Option<AuthorizationMetadata> {
    let AuthError::AuthorizationServerMismatch {
        expected_issuer,
        received_issuer,
    } = error
    else {
        return None;
    };
    let is_own = |issuer: &str| Url::parse(issuer).is_ok_and(|it| it.origin() == server.origin());
    if !is_own(expected_issuer) || !is_own(received_issuer) {
        return None;
    }
    let found = client.metadata_at_root(server).await?;
    (found.issuer.as_ref() == Some(received_issuer)).then_some(found)
}
