//! `[server.oidc]`: signing in through an identity provider.

use std::collections::BTreeMap;

use serde::Deserialize;
use stepgate_server::{OpenId, Role};
use toml::Spanned;

use crate::ConfigError;
use crate::source::Source;
use crate::values::Variable;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct OpenIdTable {
    issuer: Spanned<String>,
    client_id: String,
    client_secret_env: Spanned<Variable>,
    scopes: Option<Vec<String>>,
    name_claim: Option<String>,
    groups_claim: Option<String>,
    roles: Spanned<RolesTable>,
    /// For a group of the policy, the provider's groups whose members are in it.
    #[serde(default)]
    pub(crate) groups: BTreeMap<String, Vec<String>>,
}

/// The provider's groups that give each role.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
struct RolesTable {
    viewer: Vec<String>,
    approver: Vec<String>,
    admin: Vec<String>,
}

impl OpenIdTable {
    /// Runs the checks that need no environment variable.
    pub(crate) fn check(&self, source: &Source) -> Result<(), ConfigError> {
        if self.roles().next().is_none() {
            let cause =
                "nobody could sign in: give a group a role, as in `approver = [\"finance\"]`";
            return Err(source.error_at(&self.roles, cause));
        }
        let checked = OpenId::new(
            self.issuer.get_ref(),
            &self.client_id,
            "a stand-in for the secret",
        );
        checked
            .map(drop)
            .map_err(|error| source.error_at(&self.issuer, error))
    }

    fn roles(&self) -> impl Iterator<Item = (Role, &String)> {
        let RolesTable {
            viewer,
            approver,
            admin,
        } = self.roles.get_ref();
        let all = [
            (Role::Viewer, viewer),
            (Role::Approver, approver),
            (Role::Admin, admin),
        ];
        all.into_iter()
            .flat_map(|(role, groups)| groups.iter().map(move |group| (role, group)))
    }

    pub(crate) fn provider(&self, source: &Source) -> Result<OpenId, ConfigError> {
        let secret = source.variable(&self.client_secret_env)?;
        let provider = OpenId::new(self.issuer.get_ref(), &self.client_id, &secret);
        let mut provider =
            provider.map_err(|error| source.error_at(&self.client_secret_env, error))?;
        provider = self.roles().fold(provider, |provider, (role, group)| {
            provider.role(role, group)
        });
        for (approvers, groups) in &self.groups {
            provider = groups.iter().fold(provider, |provider, group| {
                provider.approvers(approvers, group)
            });
        }
        if let Some(scopes) = &self.scopes {
            provider = provider.scopes(scopes.clone());
        }
        if let Some(claim) = &self.name_claim {
            provider = provider.name_claim(claim);
        }
        if let Some(claim) = &self.groups_claim {
            provider = provider.groups_claim(claim);
        }
        Ok(provider)
    }
}
