//! The OAuth client that a host's entry names.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use toml_edit::{Array, Table, value};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OAuth {
    client_id: Option<String>,
    scopes: Option<Scopes>,
    callback_port: Option<u16>,
    redirect_uri: Option<String>,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Scopes {
    Listed(Vec<String>),
    Spaced(String),
}

impl OAuth {
    /// The `oauth` table of its server. A client's secret stays in the private file.
    pub(super) fn table(&self) -> Result<Table, String> {
        let mut table = Table::new();
        if let Some(id) = &self.client_id {
            let id = stepgate_config::filled_in_here(id)
                .filter(|id| !id.contains("${"))
                .ok_or("its OAuth client's id is in a variable that is not set here")?;
            table["client_id"] = value(id);
        }
        let scopes: Array = match &self.scopes {
            Some(Scopes::Listed(scopes)) => scopes.iter().collect(),
            Some(Scopes::Spaced(scopes)) => scopes.split_whitespace().collect(),
            None => Array::new(),
        };
        if !scopes.is_empty() {
            table["scopes"] = value(scopes);
        }
        if let Some(port) = self.callback_port.or_else(|| self.port_of_redirect()) {
            table["port"] = value(i64::from(port));
        }
        Ok(table)
    }

    /// The keys that a config cannot express.
    pub(super) fn dropped(&self) -> impl Iterator<Item = String> {
        let is_carried = |key: &&String| ["clientSecret", "enabled"].contains(&key.as_str());
        let keys = self.rest.keys().filter(move |key| !is_carried(key));
        keys.map(|key| format!("oauth.{key}"))
    }

    fn port_of_redirect(&self) -> Option<u16> {
        let authority = self.redirect_uri.as_ref()?.split('/').nth(2)?;
        authority.rsplit_once(':')?.1.parse().ok()
    }
}
