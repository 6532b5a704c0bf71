//! What the variables mean. Nothing here is sent anywhere.

use super::*;

/// Reads `NAME=value` words, in which `*` stands for `OTEL_EXPORTER_OTLP_`.
fn read(words: &str) -> Result<Settings, SettingsError> {
    let words = words.replace('*', "OTEL_EXPORTER_OTLP_");
    Settings::from_variables(|name| {
        let mut all = words.split(' ').filter_map(|word| word.split_once('='));
        let found = all.find(|(key, _)| *key == name);
        found.map(|(_, value)| value.to_owned())
    })
}

#[track_caller]
fn check(words: &str, traces: &str, metrics: &str) {
    let settings = read(words).unwrap();
    let shown = |it: Option<Destination>| it.map_or("off".to_owned(), |it| format!("{it:?}"));
    assert_eq!(shown(settings.traces), traces);
    assert_eq!(shown(settings.metrics), metrics);
}

#[test]
fn a_shared_endpoint_is_a_base_and_a_signals_own_is_taken_as_it_is() {
    check(
        "*ENDPOINT=",
        "http://localhost:4318/v1/traces (Http)",
        "http://localhost:4318/v1/metrics (Http)",
    );
    check(
        "*ENDPOINT=https://a.example/otlp/ *METRICS_ENDPOINT=https://b.example/in?key=hunter2",
        "https://a.example/otlp/v1/traces (Http)",
        "https://b.example/in (Http)",
    );
}

#[test]
fn grpc_has_its_own_port_and_uses_tls_unless_told_otherwise() {
    check(
        "*PROTOCOL=GRPC OTEL_METRICS_EXPORTER=none",
        "http://localhost:4317 (Grpc)",
        "off",
    );
    check(
        "*PROTOCOL=grpc *ENDPOINT=a.example:4317 *METRICS_INSECURE=true",
        "https://a.example:4317 (Grpc)",
        "http://a.example:4317 (Grpc)",
    );
}

#[test]
fn the_service_name_wins_over_the_resources_own() {
    let listed = "OTEL_RESOURCE_ATTRIBUTES=service.name=a,team=first%20line";
    let resource = |words: &str| format!("{:?}", read(words).unwrap().resource);
    assert_eq!(resource(""), r#"[("service.name", "stepgate")]"#);
    assert!(resource(listed).starts_with(r#"[("service.name", "a")"#));
    assert_eq!(
        resource(&format!("{listed} OTEL_SERVICE_NAME=b")),
        r#"[("service.name", "b"), ("team", "first line")]"#
    );
}

#[test]
fn a_bad_value_is_refused_by_name_and_no_credential_is_quoted() {
    for (words, said) in [
        ("*PROTOCOL=http/json", "use http/protobuf or grpc"),
        ("*ENDPOINT=a.example:4318", "expected a URL"),
        ("*ENDPOINT=https://me:hunter2@a.example", "not in the URL"),
        ("*TRACES_HEADERS=hunter2", "expected pairs"),
        ("*HEADERS=key=hunter2%0A", "cannot be sent"),
        ("*TIMEOUT=10s", "milliseconds"),
        ("*COMPRESSION=zstd", "use gzip or none"),
        ("*CLIENT_KEY=hunter2", "cannot be read"),
        ("OTEL_TRACES_EXPORTER=zipkin", "use otlp or none"),
        ("OTEL_SDK_DISABLED=true", "nothing would be"),
        (
            "OTEL_TRACES_EXPORTER=none OTEL_METRICS_EXPORTER=none",
            "nothing would be",
        ),
    ] {
        let error = read(words).unwrap_err().to_string();
        let name = words.trim_start_matches('*').split('=').next().unwrap();
        assert!(error.contains(name) && error.contains(said), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
    let settings = read("*HEADERS=key=hunter2").unwrap();
    assert!(!format!("{settings:?}").contains("hunter2"));
}
