//! How a PostgreSQL server is reached: verified or not, and through a pooler.

mod on_postgres;

use crate::support::Project;

/// Nothing can listen on port 0.
const NOWHERE: &str = "postgres://127.0.0.1:0/db";

#[test]
fn a_demand_that_cannot_be_met_is_refused_by_name() {
    for (variable, value) in [
        ("PGSSLMODE", "verify_full"),
        ("PGCHANNELBINDING", "always"),
        ("PGCONNECT_TIMEOUT", "soon"),
        ("PGTARGETSESSIONATTRS", "leader"),
        ("PGGSSENCMODE", "require"),
        ("PGREQUIREAUTH", "scram-sha-256"),
        ("PGSSLCRL", "revoked.crl"),
        ("PGSSLMINPROTOCOLVERSION", "TLSv1.3"),
        ("PGSERVICE", "production"),
        ("PGPORT", "54 32"),
    ] {
        let project = Project::empty().with_variable(variable, value);
        project
            .run(&format!("runs --db {NOWHERE}"))
            .exits(2)
            .tells(variable);
    }
    for (query, named) in [
        ("sslmod=require", "`sslmod`"),
        ("gssencmode=require", "gssencmode"),
        ("sslmode=required", "sslmode is one of"),
        ("ssl=perhaps", "ssl is"),
        ("sslmode=disable&sslaccept=strict", "sslaccept"),
        (
            "workaround=supabase-pooler.vercel&pool_max_conns=5&wrong=1",
            "`wrong`",
        ),
        ("sslmode=disable&channel_binding=require", "channel_binding"),
    ] {
        Project::empty()
            .run(&format!("runs --db '{NOWHERE}?{query}'"))
            .exits(2)
            .tells(named);
    }
    Project::empty()
        .run(&format!(
            "runs --db '{NOWHERE}?sslmode=require&sslrootcert=system'"
        ))
        .exits(2)
        .tells("needs sslmode=verify-full");
}
