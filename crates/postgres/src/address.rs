//! A server's URL. No error quotes any of its values, since a password that is not percent-encoded is taken for
//! some other part.

use std::net::IpAddr;

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use stepgate_store::StoreError;
use url::{Position, Url};

use crate::hosts::Hosts;
use crate::tls;

/// The parameters that sqlx reads. It would only log an unknown one, so a mistyped name could turn verification off.
const FOR_SQLX: [&str; 11] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslrootcert",
    "user",
];
const OWN: [&str; 7] = [
    "channel_binding",
    "connect_timeout",
    "schema",
    "ssl",
    "sslaccept",
    "sslmode",
    "target_session_attrs",
];
/// What managed services add for other clients. None asks for a protection, or chooses a database.
const IGNORED: [&str; 23] = [
    "client_encoding",
    "connection_limit",
    "fallback_application_name",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "load_balance_hosts",
    "pgbouncer",
    "pool",
    "pool_max_conns",
    "pool_min_conns",
    "pool_timeout",
    "socket_timeout",
    "sslcompression",
    "sslnegotiation",
    "sslsni",
    "statement_cache_size",
    "statement_timeout",
    "supa",
    "tcp_user_timeout",
    "uselibpqcompat",
    "workaround",
];

pub(crate) struct Address {
    pub(crate) hosts: Hosts,
    pub(crate) schema: Option<String>,
    pub(crate) without_password: String,
}

impl Address {
    pub(crate) fn read(text: &str) -> Result<Self, StoreError> {
        Self::of(text)
            .map_err(|why| StoreError::Format(format!("the database's URL cannot be used: {why}")))
    }

    fn of(text: &str) -> Result<Self, String> {
        const UNREADABLE: &str = "write it as in postgres://user@host:5432/name, with any `/`, `?`, `#`, `&` or `@` in a \
                                  password or a parameter percent-encoded";
        let urls = for_each_host(text).ok_or(UNREADABLE)?;
        let url = urls.first().ok_or(UNREADABLE)?;
        let mut may_be_password = false;
        for (name, _) in url.query_pairs() {
            let is_known = [&FOR_SQLX[..], &OWN, &IGNORED]
                .iter()
                .any(|names| names.contains(&&*name))
                || tls::knows(&name);
            match (is_known, may_be_password) {
                (true, _) => may_be_password |= name == "password",
                (false, true) => return Err(
                    "a parameter after `password` is unknown: in a password, write `&` as `%26`"
                        .into(),
                ),
                (false, false) => {
                    return Err(format!("Stepgate does not know the parameter `{name}`"));
                }
            }
        }
        let parameter = |name: &str| {
            let (_, value) = url.query_pairs().filter(|(key, _)| key == name).last()?;
            Some(value.into_owned()).filter(|value| !value.is_empty())
        };
        // sqlx would go to the usual port or host, where there may be another database.
        if variable("PGPORT").is_some_and(|port| port.parse::<u16>().is_err())
            || variable("PGHOSTADDR").is_some_and(|host| host.parse::<IpAddr>().is_err())
        {
            return Err("PGPORT is one port, and PGHOSTADDR one IP address".into());
        }
        let options = urls.iter().map(|url| {
            let options =
                PgConnectOptions::from_url(&keeping(url, |name| FOR_SQLX.contains(&name)));
            tls::secure(options.map_err(|_| UNREADABLE)?, &parameter, &variable)
        });
        let mut shown = keeping(url, |name| !["password", "sslkey"].contains(&name));
        let _ = shown.set_password(None);
        let all = Vec::from_iter(
            urls.iter()
                .map(|url| &url[Position::BeforeHost..Position::AfterPort]),
        );
        let schema = url.query_pairs().find(|(name, _)| name == "schema");
        Ok(Self {
            hosts: Hosts::new(options.collect::<Result<_, _>>()?, &parameter, &variable)?,
            schema: schema.map(|(_, name)| name.into()),
            without_password: [
                &shown[..Position::BeforeHost],
                &all.join(","),
                &shown[Position::AfterPort..],
            ]
            .concat(),
        })
    }
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

/// `text` once for each host in its list.
fn for_each_host(text: &str) -> Option<Vec<Url>> {
    let (scheme, rest) = text.split_once("://")?;
    let login = rest.rsplit_once('@').map_or("", |(login, _)| login);
    let is_ambiguous = rest.contains('#') || (login.contains(['/', '?']) && login.contains(':'));
    if is_ambiguous || !["postgres", "postgresql"].contains(&scheme) {
        return None;
    }
    let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    hosts
        .split(',')
        .map(|host| Url::parse(&format!("{scheme}://{login}{host}{tail}")).ok())
        .collect()
}

/// The parameters that are kept stay as they were spelled.
fn keeping(url: &Url, is_wanted: impl Fn(&str) -> bool) -> Url {
    let is_kept = |pair: &&str| {
        url::form_urlencoded::parse(pair.as_bytes()).all(|(name, _)| is_wanted(&name))
    };
    let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
    let (query, mut url) = (Vec::from_iter(pairs.filter(is_kept)).join("&"), url.clone());
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    url
}
