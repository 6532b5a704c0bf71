//! A person's sign-in, and its end.

use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use oauth2::http::{Request, header};
use rmcp::transport::auth::{
    AuthError, AuthorizationCallback, AuthorizationRequest, AuthorizationSession, CredentialStore,
    InMemoryCredentialStore, WWWAuthenticateParams,
};
use stepgate_core::BoxError;
use url::{Url, form_urlencoded};

use super::client::check_private;
use super::file::Saved;
use super::{Authority, Login};
use crate::{Server, ServerError};

const CLIENT_NAME: &str = "Stepgate";
const NOT_SIGNED_IN: &str = "the sign-in did not succeed";

/// A sign-in that waits for a person to visit [a page](Self::page).
pub struct SignIn {
    login: Arc<Login>,
    session: AuthorizationSession,
    tokens: InMemoryCredentialStore,
    client_secret: Option<String>,
    auth_method: Option<String>,
    challenge: Option<String>,
}

/// What [`Server::sign_out`] came to. In every case, no token is kept any more.
#[derive(Debug)]
pub enum SignedOut {
    /// There was no login.
    NotSignedIn,
    /// The authorization server has revoked the tokens.
    Revoked,
    /// The tokens may still be good, for this reason.
    Forgotten(String),
}

impl Server {
    /// Finds the authorization server, and registers a client there if need be. After the sign-in, the
    /// person's browser is sent to `redirect`. There is nothing for a person to do if the login is
    /// [unattended](crate::OAuth::is_unattended).
    pub async fn sign_in(&self, redirect: &str) -> Result<Option<SignIn>, ServerError> {
        let login = self.login().ok_or_else(|| {
            ServerError::new("only a server that has a URL and no token of its own has a login")
        })?;
        check_private(&login.url).map_err(ServerError::new)?;
        match self.definitions().await {
            listed if login.settings.is_unattended => return listed.map(|_| None),
            // Some servers list their tools for anybody, and an old login may not be renewable.
            Err(error) if !error.needs_login() && !login.file.exists() => return Err(error),
            _ => {}
        }
        let saved = login.file.read()?;
        let begun = login.begin(redirect, saved).await;
        begun.map(Some).map_err(|error| match error {
            AuthError::RegistrationFailed(_) => login.failed(
                "the server does not register clients: register a client with the server's provider, and set `client_id`",
                &error,
            ),
            _ => login.failed(NOT_SIGNED_IN, &error),
        })
    }

    /// Has its tokens revoked, if its authorization server can do that, and deletes them.
    pub async fn sign_out(&self) -> Result<SignedOut, ServerError> {
        let Some(login) = self.login().filter(|login| login.file.exists()) else {
            return Ok(SignedOut::NotSignedIn);
        };
        let _turn = login.file.lock().await?;
        let revoked = match login.file.read()? {
            Some(saved) => login.revoke(&saved).await,
            None => Err("they are damaged, or are for another URL".into()),
        };
        login.file.remove()?;
        Ok(match revoked {
            Ok(()) => SignedOut::Revoked,
            Err(why) => SignedOut::Forgotten(self.secrets().mask(&why.to_string())),
        })
    }
}

impl Login {
    async fn begin(
        self: &Arc<Self>,
        redirect: &str,
        saved: Option<Saved>,
    ) -> Result<SignIn, AuthError> {
        let noted = saved.as_ref().and_then(|saved| saved.challenge.clone());
        let challenge = self.challenge.lock().clone().or(noted.clone());
        let mut authority = self.authority(challenge.clone()).await?;
        let page = Url::parse(&authority.metadata.authorization_endpoint)?;
        check_private(&page).map_err(|why| AuthError::MetadataError(why.to_owned()))?;

        let mut scopes = self.settings.scopes.clone();
        if scopes.is_empty() {
            scopes = authority.manager.select_initial_scopes(&[]).await;
        }
        let wanted = noted.map(|text| WWWAuthenticateParams::parse(&text, &self.url));
        if let Some(wanted) = wanted.filter(WWWAuthenticateParams::is_insufficient_scope) {
            let granted = saved
                .into_iter()
                .flat_map(|it| it.credentials.granted_scopes);
            let more = wanted.scope.unwrap_or_default();
            scopes.extend(granted.chain(more.split_whitespace().map(str::to_owned)));
            scopes.sort();
            scopes.dedup();
        }

        let mut request = AuthorizationRequest::new(redirect).with_initial_scope_selection();
        let client_secret = self
            .add_client(&mut request, &mut authority, &scopes)
            .await?;
        let auth_method = authority.client.registered_method.lock().clone();
        authority.use_method(auth_method.as_deref());
        let session = AuthorizationSession::new(authority.manager, request.with_scopes(scopes));
        Ok(SignIn {
            login: self.clone(),
            session: session.await.map_err(|(_, error)| error)?,
            tokens: authority.tokens,
            client_secret,
            auth_method,
            challenge,
        })
    }

    /// Says in `request` who the client is. If one has to be registered, this returns its secret, which
    /// rmcp would not keep.
    async fn add_client(
        &self,
        request: &mut AuthorizationRequest,
        authority: &mut Authority,
        scopes: &[String],
    ) -> Result<Option<String>, AuthError> {
        let settings = &self.settings;
        let fields = &authority.metadata.additional_fields;
        let takes_documents =
            fields.get("client_id_metadata_document_supported") == Some(&true.into());
        if settings.client_id.is_some()
            || (takes_documents && settings.client_metadata_url.is_some())
        {
            request.client_id.clone_from(&settings.client_id);
            request.client_secret.clone_from(&settings.client_secret);
            (request.client_metadata_url).clone_from(&settings.client_metadata_url);
            return Ok(None);
        }
        let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
        let registering =
            (authority.manager).register_client(CLIENT_NAME, &request.redirect_uri, &scopes);
        let client = registering.await?;
        client
            .client_secret
            .iter()
            .for_each(|it| self.secrets.note_token(it));
        request.client_id = Some(client.client_id);
        request.client_secret.clone_from(&client.client_secret);
        Ok(client.client_secret)
    }

    /// As RFC 7009 has it.
    async fn revoke(&self, saved: &Saved) -> Result<(), BoxError> {
        let mut authority = self.authority(saved.challenge.clone()).await?;
        authority.use_method(saved.auth_method.as_deref());
        let metadata = &authority.metadata;
        let issuer = metadata.issuer.as_ref().unwrap_or(&metadata.token_endpoint);
        if saved.credentials.issuer.as_ref() != Some(issuer) {
            return Err("the server now names another authorization server".into());
        }
        let fields = &metadata.additional_fields;
        let endpoint = fields.get("revocation_endpoint").and_then(|it| it.as_str());
        let endpoint = endpoint.ok_or("the server has no way to revoke them")?;
        let methods = (fields.get("revocation_endpoint_auth_methods_supported"))
            .or(fields.get("token_endpoint_auth_methods_supported"));
        let methods = methods.and_then(|methods| methods.as_array());
        let takes_form = methods.is_some_and(|all| all.contains(&"client_secret_post".into()));

        let (client, id) = (&authority.client, &saved.credentials.client_id);
        let tokens = [saved.refresh_token(), saved.access_token()];
        for token in tokens.iter().flatten() {
            let mut request = Request::post(endpoint)
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
            let mut form = vec![("token", token.clone()), ("client_id", id.clone())];
            match self.client_secret(saved) {
                Some(secret) if takes_form => form.push(("client_secret", secret)),
                Some(secret) => request = request.header(header::AUTHORIZATION, basic(id, &secret)),
                None => {}
            }
            let body = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(form)
                .finish();
            let status = client
                .send(request.body(body.into_bytes())?)
                .await?
                .status();
            if !status.is_success() {
                return Err(format!("the server answered HTTP {status}").into());
            }
        }
        Ok(())
    }
}

fn basic(id: &str, secret: &str) -> String {
    let [id, secret] =
        [id, secret].map(|it| String::from_iter(form_urlencoded::byte_serialize(it.as_bytes())));
    format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}")))
}

impl SignIn {
    /// The page at which the person signs in.
    pub fn page(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// Whether the browser's visit to `url` is the end of this sign-in, and not of some other.
    pub fn is_ended_by(&self, url: &str) -> bool {
        let state = parameter(url, "state");
        state.is_some() && state == parameter(self.page(), "state")
    }

    /// Gets the tokens and saves them. `url` is where the person's browser was sent.
    pub async fn finish(self, url: &str) -> Result<(), ServerError> {
        let login = &self.login;
        if let Some(code) = parameter(url, "error") {
            let why = parameter(url, "error_description").unwrap_or(code);
            return Err(ServerError::new(NOT_SIGNED_IN).with_detail(why));
        }
        let exchanged = async {
            login
                .secrets
                .note_token(&AuthorizationCallback::from_redirect_url(url)?.code);
            self.session.handle_callback_url(url).await?;
            self.tokens
                .load()
                .await?
                .ok_or(AuthError::AuthorizationRequired)
        };
        let credentials = exchanged
            .await
            .map_err(|error| login.failed(NOT_SIGNED_IN, &error))?;
        let mut saved = login.file.saved(credentials, self.challenge);
        (saved.client_secret, saved.auth_method) = (self.client_secret, self.auth_method);
        let _turn = login.file.lock().await?;
        login.file.write(&saved)
    }
}

fn parameter(url: &str, name: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let found = url.query_pairs().find(|(key, _)| key == name);
    found.map(|(_, value)| value.into_owned())
}

impl fmt::Debug for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SignIn").field(&self.login.server).finish()
    }
}
