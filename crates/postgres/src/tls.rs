//! How far the server is verified, from the URL and the `PG…` variables.
//!
//! sqlx passes over whatever it does not know or cannot read, and then connects with less care than
//! was asked for. Here each such demand is met, or refused by name.

use std::path::{Path, PathBuf};

use sqlx::postgres::{PgConnectOptions, PgSslMode};

/// The parameters and variables with which `psql` demands what this store cannot do, and their values that demand nothing.
const UNSUPPORTED: [(&str, &str, &[&str]); 8] = [
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("service", "PGSERVICE", &[]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    (
        "ssl_min_protocol_version",
        "PGSSLMINPROTOCOLVERSION",
        &["TLSv1", "TLSv1.1", "TLSv1.2"],
    ),
];
/// As a root certificate, this stands for the system's own.
const SYSTEM: &str = "system";

/// Looks up one of the URL's parameters, or one variable. An empty one is not there.
pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Whether [`secure`] answers for this parameter.
pub(crate) fn knows(parameter: &str) -> bool {
    UNSUPPORTED.iter().any(|(name, ..)| *name == parameter)
}

/// Sets the mode and the root certificate of `options`. An error says what to change.
pub(crate) fn secure(
    options: PgConnectOptions,
    parameter: Lookup<'_>,
    variable: Lookup<'_>,
) -> Result<PgConnectOptions, String> {
    for (in_url, in_environment, harmless) in UNSUPPORTED {
        let given = parameter(in_url)
            .map(|it| (in_url, it))
            .or_else(|| Some((in_environment, variable(in_environment)?)));
        if let Some((name, value)) = given
            && !harmless.iter().any(|it| value.eq_ignore_ascii_case(it))
        {
            return Err(format!(
                "{name} asks for what Stepgate cannot do: remove it, and use sslmode=verify-full"
            ));
        }
    }
    let binds_channel = match parameter("channel_binding")
        .or_else(|| variable("PGCHANNELBINDING"))
        .as_deref()
    {
        None | Some("disable" | "prefer") => false,
        Some("require") => true,
        Some(_) => {
            return Err(
                "channel_binding, or PGCHANNELBINDING, is one of disable, prefer and require"
                    .into(),
            );
        }
    };
    // A server speaks no TLS on a Unix socket, and `psql` asks for none there.
    if options.get_socket().is_some() || options.get_host().starts_with('/') {
        return Ok(options.ssl_mode(PgSslMode::Disable));
    }
    let own_file = |name: &str| {
        let path = Path::new(&variable("HOME")?).join(".postgresql").join(name);
        path.exists().then_some(path)
    };
    let named_root = parameter("sslrootcert").or_else(|| variable("PGSSLROOTCERT"));
    let is_system = named_root.as_deref() == Some(SYSTEM);
    let root = named_root
        .map(PathBuf::from)
        .or_else(|| own_file("root.crt"));
    // A certificate that is only in the environment may be meant for other servers.
    let is_meant_to_verify = parameter("sslrootcert").is_some();
    // Prisma's way to ask for verification.
    let is_strict = parameter("sslaccept").is_some_and(|it| it != "accept_invalid_certs");

    // sqlx trusts the system's roots beside any that it is given. Without a check of the name, any
    // public certificate would pass, so the name is checked wherever `psql` checks only the chain.
    let mode = match asked_mode(parameter, variable)? {
        // sqlx cannot bind a login to its connection. That keeps out a server in the middle, and so does verifying.
        Some(PgSslMode::Disable) if binds_channel => {
            return Err("channel_binding=require needs TLS, which sslmode turns off".into());
        }
        Some(PgSslMode::Disable) if is_strict => {
            return Err("sslaccept=strict needs TLS, which sslmode turns off".into());
        }
        _ if binds_channel || is_strict => PgSslMode::VerifyFull,
        None | Some(PgSslMode::VerifyFull) if is_system => PgSslMode::VerifyFull,
        Some(_) if is_system => return Err("sslrootcert=system needs sslmode=verify-full".into()),
        Some(PgSslMode::VerifyCa) => PgSslMode::VerifyFull,
        Some(PgSslMode::Require) if root.is_some() => PgSslMode::VerifyFull,
        None | Some(PgSslMode::Allow | PgSslMode::Prefer) if is_meant_to_verify => {
            PgSslMode::VerifyFull
        }
        asked => asked.unwrap_or_default(),
    };
    if let (PgSslMode::VerifyFull, Some(list)) = (mode, own_file("root.crl")) {
        return Err(format!(
            "Stepgate cannot check certificates against {}",
            list.display()
        ));
    }
    Ok(match root.filter(|_| !is_system) {
        Some(file) => options.ssl_mode(mode).ssl_root_cert(file),
        None => options.ssl_mode(mode).ssl_root_cert_from_pem(Vec::new()),
    })
}

fn asked_mode(parameter: Lookup<'_>, variable: Lookup<'_>) -> Result<Option<PgSslMode>, String> {
    let read = |name: &str, mode: String| {
        let unknown = |_| {
            format!("{name} is one of disable, allow, prefer, require, verify-ca and verify-full")
        };
        mode.parse().map(Some).map_err(unknown)
    };
    // `ssl` is a flag to a Java or a Node client, and a mode to asyncpg.
    let flag = parameter("ssl").map(|it| it.to_lowercase());
    match (parameter("sslmode"), variable("PGSSLMODE")) {
        (Some(mode), _) => read("sslmode", mode),
        (None, _) if let Some(flag) = flag.filter(|it| !["false", "0"].contains(&&**it)) => {
            match &*flag {
                "true" | "1" => Ok(Some(PgSslMode::VerifyFull)),
                _ => read("unless it is true or false, ssl", flag),
            }
        }
        (None, Some(mode)) => read("PGSSLMODE", mode),
        (None, None) => {
            let is_required = variable("PGREQUIRESSL").is_some_and(|it| it.starts_with('1'));
            Ok(is_required.then_some(PgSslMode::Require))
        }
    }
}
