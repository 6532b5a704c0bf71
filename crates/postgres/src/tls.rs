//! How far the server is verified, from the URL and the `PG…` variables.
//!
//! sqlx passes over whatever it does not know or cannot read, and then connects with less care than
//! was asked for. Here each such demand is met, or refused by name.

use std::path::{Path, PathBuf};

use sqlx::postgres::{PgConnectOptions, PgSslMode};

/// Variables with which `psql` demands what this store cannot do, and their values that demand nothing.
const UNSUPPORTED: [(&str, &[&str]); 9] = [
    ("PGCHANNELBINDING", &["disable", "prefer"]),
    ("PGGSSENCMODE", &["disable", "prefer"]),
    ("PGREQUIREAUTH", &[]),
    ("PGREQUIREPEER", &[]),
    ("PGSERVICE", &[]),
    ("PGSSLCERTMODE", &["allow"]),
    ("PGSSLCRL", &[]),
    ("PGSSLCRLDIR", &[]),
    ("PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
];
/// As a root certificate, this stands for the system's own.
const SYSTEM: &str = "system";

/// Looks up one of the URL's parameters, or one variable. An empty one is not there.
pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Sets the mode and the root certificate of `options`. An error says what to change.
pub(crate) fn secure(
    options: PgConnectOptions,
    parameter: Lookup<'_>,
    variable: Lookup<'_>,
) -> Result<PgConnectOptions, String> {
    for (name, harmless) in UNSUPPORTED {
        if variable(name)
            .is_some_and(|value| !harmless.iter().any(|it| value.eq_ignore_ascii_case(it)))
        {
            return Err(format!(
                "{name} asks for what Stepgate cannot do: unset it, and use sslmode=verify-full"
            ));
        }
    }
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

    // sqlx trusts the system's roots beside any that it is given. Without a check of the name, any
    // public certificate would pass, so the name is checked wherever `psql` checks only the chain.
    let mode = match asked_mode(parameter, variable)? {
        None | Some(PgSslMode::VerifyFull) if is_system => PgSslMode::VerifyFull,
        Some(_) if is_system => return Err("sslrootcert=system needs sslmode=verify-full".into()),
        Some(PgSslMode::VerifyCa) => {
            return Err("in place of sslmode=verify-ca, use verify-full".into());
        }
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
        let unknown =
            |_| format!("{name} is one of disable, allow, prefer, require and verify-full");
        mode.parse().map(Some).map_err(unknown)
    };
    match (parameter("sslmode"), variable("PGSSLMODE")) {
        (Some(mode), _) => read("sslmode", mode),
        (None, Some(mode)) => read("PGSSLMODE", mode),
        (None, None) => {
            let is_required = variable("PGREQUIRESSL").is_some_and(|it| it.starts_with('1'));
            Ok(is_required.then_some(PgSslMode::Require))
        }
    }
}
