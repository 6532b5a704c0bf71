//! Signing in through an OpenID Connect provider, by the authorization code flow with PKCE.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use hmac::{Hmac, KeyInit, Mac};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
    UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::Sha256;
use stepgate_core::{Approvers, BoxError, InvalidInput};
use stepgate_http::client;
use tokio::sync::Mutex;
use url::Url;

use super::{Identity, Role};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// How long the provider's addresses and keys are kept. Anybody can begin a sign-in, and each must not ask for them.
const FRESH_FOR: Duration = Duration::from_secs(30);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// An OpenID Connect provider, and what its groups mean here. Register `URL/login/callback` with it.
#[derive(Clone)]
#[must_use]
pub struct OpenId {
    issuer: IssuerUrl,
    client_id: String,
    secret: String,
    scopes: Option<Vec<String>>,
    name_claim: String,
    groups_claim: String,
    /// Each with the provider's group that gives it.
    roles: Vec<(Role, String)>,
    groups: Vec<(String, String)>,
    discovered: Arc<Mutex<Option<(Instant, CoreProviderMetadata)>>>,
}

/// What the browser keeps between leaving for the provider and coming back.
#[derive(Serialize, Deserialize)]
pub(crate) struct Departure {
    pub(crate) state: String,
    nonce: String,
    verifier: String,
    pub(crate) next: String,
}

/// What the provider said of somebody, signed with the client's secret.
#[derive(Serialize, Deserialize)]
pub(crate) struct Vouched {
    pub(crate) name: String,
    groups: BTreeSet<String>,
    signature: Vec<u8>,
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims(Map<String, Value>);

impl AdditionalClaims for OtherClaims {}

impl OpenId {
    /// The provider at `issuer`, which must be `https` or on this machine. Nobody may sign in until a group has a
    /// [role](Self::role).
    pub fn new(issuer: &str, client_id: &str, client_secret: &str) -> Result<Self, InvalidInput> {
        let issuer = IssuerUrl::new(issuer.to_owned())
            .ok()
            .filter(|it| is_private(it.url()));
        Ok(Self {
            issuer: issuer.ok_or_else(|| {
                InvalidInput::new("an issuer begins with https://, or with http:// on loopback")
            })?,
            client_id: client_id.to_owned(),
            secret: Some(client_secret.to_owned())
                .filter(|secret| secret.len() >= 16)
                .ok_or_else(|| InvalidInput::new("a client's secret is at least 16 bytes long"))?,
            scopes: None,
            name_claim: "email".to_owned(),
            groups_claim: "groups".to_owned(),
            roles: Vec::new(),
            groups: Vec::new(),
            discovered: Arc::default(),
        })
    }

    /// Gives `role` to the members of the provider's `group`. Somebody in several groups has the highest role.
    pub fn role(mut self, role: Role, group: impl Into<String>) -> Self {
        self.roles.push((role, group.into()));
        self
    }

    /// Puts the members of the provider's `group` in an [open group](stepgate_core::Approvers::of_group) of approvers.
    pub fn approvers(mut self, approvers: impl Into<String>, group: impl Into<String>) -> Self {
        self.groups.push((approvers.into(), group.into()));
        self
    }

    /// Sets the scopes beside `openid`. By default they are `email` and `profile`, and `groups` if the provider has it.
    pub fn scopes(mut self, scopes: Vec<String>) -> Self {
        self.scopes = Some(scopes);
        self
    }

    /// Sets the claim that decisions are recorded under: `email` by default. People must not be able to choose its value.
    pub fn name_claim(mut self, claim: impl Into<String>) -> Self {
        self.name_claim = claim.into();
        self
    }

    /// Sets the claim that lists a person's groups: `groups` by default.
    pub fn groups_claim(mut self, claim: impl Into<String>) -> Self {
        self.groups_claim = claim.into();
        self
    }

    /// Whom `vouched` stands for under today's mapping, if it is genuine and has a role.
    pub(crate) fn identify(&self, vouched: &Vouched) -> Option<Identity> {
        self.mac(&vouched.name, &vouched.groups)?
            .verify_slice(&vouched.signature)
            .ok()?;
        let roles = self
            .roles
            .iter()
            .filter(|(role, group)| *role > Role::Caller && vouched.groups.contains(group));
        let identity = Identity::new(&vouched.name, roles.map(|(role, _)| *role).max()?);
        let groups = self
            .groups
            .iter()
            .filter(|(_, group)| vouched.groups.contains(group));
        Some(groups.fold(identity, |identity, (approvers, _)| {
            identity.member_of(approvers)
        }))
    }

    fn mac(&self, name: &str, groups: &BTreeSet<String>) -> Option<Hmac<Sha256>> {
        let signed =
            serde_json::to_vec(&("stepgate.login.1", self.issuer.as_str(), name, groups)).ok()?;
        Some(
            Hmac::new_from_slice(self.secret.as_bytes())
                .ok()?
                .chain_update(signed),
        )
    }

    /// Where to send the browser, which will come back to `callback`.
    pub(crate) async fn depart(
        &self,
        callback: &str,
        next: String,
    ) -> Result<(Url, Departure), BoxError> {
        let metadata = self.metadata().await?;
        let has_groups = metadata
            .scopes_supported()
            .into_iter()
            .flatten()
            .any(|it| it.as_str() == "groups");
        let usual = ["email", "profile"]
            .into_iter()
            .chain(has_groups.then_some("groups"));
        let scopes = self
            .scopes
            .clone()
            .unwrap_or_else(|| usual.map(str::to_owned).collect());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = (self.client(metadata, callback)?)
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(
                scopes
                    .into_iter()
                    .filter(|it| it != "openid")
                    .map(Scope::new),
            )
            .set_pkce_challenge(challenge)
            .url();
        let (state, nonce, verifier) = (
            state.into_secret(),
            nonce.secret().clone(),
            verifier.into_secret(),
        );
        Ok((
            url,
            Departure {
                state,
                nonce,
                verifier,
                next,
            },
        ))
    }

    /// Trades `code` for the provider's word on who has signed in.
    pub(crate) async fn arrive(
        &self,
        callback: &str,
        departure: Departure,
        code: String,
    ) -> Result<Vouched, BoxError> {
        let client = self.client(self.metadata().await?, callback)?;
        let exchange = client.exchange_code(AuthorizationCode::new(code))?;
        let exchange = exchange.set_pkce_verifier(PkceCodeVerifier::new(departure.verifier));
        let tokens = exchange.request_async(&send).await?;
        let id_token = tokens.id_token().ok_or("the provider gave no ID token")?;
        let subject = id_token
            .claims(&client.id_token_verifier(), &Nonce::new(departure.nonce))?
            .subject();

        let mut claims = claims_in(&id_token.to_string())?;
        let lacks_some = [&self.name_claim, &self.groups_claim]
            .iter()
            .any(|it| !claims.contains_key(*it));
        if lacks_some
            && let Ok(request) =
                client.user_info(tokens.access_token().clone(), Some(subject.clone()))
        {
            let more: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request_async(&send).await?;
            for (name, value) in serde_json::from_value::<Map<_, _>>(serde_json::to_value(more)?)? {
                claims.entry(name).or_insert(value);
            }
        }
        self.vouch(&claims.into())
    }

    fn vouch(&self, claims: &Value) -> Result<Vouched, BoxError> {
        let claim = &self.name_claim;
        let name = claims[claim]
            .as_str()
            .ok_or_else(|| format!("the provider gave no `{claim}`"))?;
        if claim == "email"
            && (claims["email_verified"] == false || claims["email_verified"] == "false")
        {
            return Err("the provider has not verified that address".into());
        }
        Approvers::check_name(name)?;
        let listed = &claims[&self.groups_claim];
        let listed = listed
            .as_array()
            .map_or(std::slice::from_ref(listed), Vec::as_slice);
        let groups = listed
            .iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect();
        let mac = self
            .mac(name, &groups)
            .ok_or("the sign-in cannot be signed")?;
        Ok(Vouched {
            name: name.to_owned(),
            groups,
            signature: mac.finalize().into_bytes().to_vec(),
        })
    }

    async fn metadata(&self) -> Result<CoreProviderMetadata, BoxError> {
        let mut discovered = self.discovered.lock().await;
        if let Some((_, metadata)) = discovered
            .as_ref()
            .filter(|(at, _)| at.elapsed() < FRESH_FOR)
        {
            return Ok(metadata.clone());
        }
        let metadata = CoreProviderMetadata::discover_async(self.issuer.clone(), &send).await?;
        Ok(discovered.insert((Instant::now(), metadata)).1.clone())
    }

    fn client(&self, metadata: CoreProviderMetadata, callback: &str) -> Result<Client, BoxError> {
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic =
            methods.is_none_or(|all| all.iter().any(|it| it.as_ref() == "client_secret_basic"));
        let (id, secret) = (
            ClientId::new(self.client_id.clone()),
            ClientSecret::new(self.secret.clone()),
        );
        Ok(
            CoreClient::from_provider_metadata(metadata, id, Some(secret))
                .set_auth_type(if takes_basic {
                    AuthType::BasicAuth
                } else {
                    AuthType::RequestBody
                })
                .set_redirect_uri(RedirectUrl::new(callback.to_owned())?),
        )
    }
}

/// All claims of an ID token that has been verified. The library's own type keeps only the standard ones.
fn claims_in(token: &str) -> Result<Map<String, Value>, BoxError> {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
    let payload = token.split('.').nth(1).unwrap_or_default();
    Ok(serde_json::from_slice(
        &BASE64_URL_SAFE_NO_PAD.decode(payload)?,
    )?)
}

fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && client::is_loopback(url))
}

async fn send(request: HttpRequest) -> io::Result<HttpResponse> {
    let sending = async {
        let request = reqwest::Request::try_from(request)?;
        if !is_private(request.url()) {
            return Err("the provider names an address that is not https".into());
        }
        let mut response = client::builder(request.url())?
            .timeout(TIMEOUT)
            .build()?
            .execute(request)
            .await?;
        let mut answer = HttpResponse::new(Vec::new());
        (*answer.status_mut(), *answer.headers_mut()) =
            (response.status(), response.headers().clone());
        while let Some(chunk) = response.chunk().await? {
            answer.body_mut().extend(chunk);
            if answer.body().len() > MAX_ANSWER_BYTES {
                return Err("the provider's answer is longer than 1 MiB".into());
            }
        }
        Ok::<_, BoxError>(answer)
    };
    sending.await.map_err(io::Error::other)
}

impl fmt::Debug for OpenId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenId")
            .field("issuer", &self.issuer)
            .finish_non_exhaustive()
    }
}
