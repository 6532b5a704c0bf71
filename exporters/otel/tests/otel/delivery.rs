//! Both transports, and what each answer of a backend means for the batch.

use std::sync::mpsc;
use std::time::Duration;

use stepgate_export::{Sink, SinkError};
use stepgate_otel::OtelSink;
use tokio::net::TcpListener;
use tonic::transport::{Certificate, Identity, ServerTlsConfig};

use crate::support::*;

const CREDENTIAL: (&str, &str) = ("HEADERS", "authorization=Bearer%20hunter2-key");

async fn world() -> World {
    let w = World::new().await;
    stories::approved(&w).await;
    w
}

async fn deliver(w: &World, sink: &mut OtelSink) -> Result<(), SinkError> {
    sink.deliver(&followed(&w.records().await)).await
}

#[tokio::test]
async fn both_protocols_carry_the_same_spans_with_headers_and_gzip() {
    let w = world().await;
    for (protocol, encoding) in PROTOCOLS.into_iter().zip(["content", "grpc"]) {
        let backend = Backend::start();
        let options = [("PROTOCOL", protocol), ("COMPRESSION", "gzip"), CREDENTIAL];
        w.export(backend.settings(&options)).await;

        assert_eq!(backend.spans(), w.spans(false).await);
        let log = backend.log();
        assert_eq!((log.traces.len(), log.metrics.len()), (1, 1));
        for headers in &log.headers {
            assert_eq!(headers["authorization"], "Bearer hunter2-key");
            assert_eq!(headers[format!("{encoding}-encoding")], "gzip");
        }
        let resource = log.traces[0].resource_spans[0].resource.as_ref().unwrap();
        assert_eq!(attribute(&resource.attributes, "service.name"), "stepgate");
    }
}

#[tokio::test]
async fn a_retry_waits_as_asked_and_repeats_nothing_that_was_accepted() {
    let (w, undisturbed) = (world().await, Backend::start());
    w.export(undisturbed.settings(&[])).await;
    for protocol in PROTOCOLS {
        let backend = Backend::start();
        backend.plan(&[Plan::Throttle, Plan::Accept, Plan::Throttle]);
        let mut sink = w.sink(backend.settings(&[("PROTOCOL", protocol)]));
        for _ in 0..2 {
            let error = deliver(&w, &mut sink).await.unwrap_err();
            assert!(error.is_transient(), "{error}");
            assert_eq!(error.retry_after(), Some(Duration::from_secs(7)));
        }
        deliver(&w, &mut sink).await.unwrap();

        assert_eq!(backend.spans(), undisturbed.spans());
        assert_eq!(backend.metrics().len(), 1);
    }
}

#[tokio::test]
async fn a_refusal_for_good_says_what_to_do_and_quotes_no_credential() {
    let w = world().await;
    for protocol in PROTOCOLS {
        for (plans, said) in [
            (&[Plan::Deny][..], "nobody has \"Bearer ***\""),
            (&[Plan::WebPage], "check the endpoint"),
            (
                &[Plan::Accept, Plan::NoSuchService],
                "OTEL_METRICS_EXPORTER=none",
            ),
        ] {
            let backend = Backend::start();
            backend.plan(plans);
            let mut sink = w.sink(backend.settings(&[("PROTOCOL", protocol), CREDENTIAL]));
            let error = deliver(&w, &mut sink).await.unwrap_err();
            assert!(!error.is_transient(), "{error}");
            assert!(error.to_string().contains(said), "{error}");
        }
    }
}

#[tokio::test]
async fn a_partial_success_is_a_warning_and_is_not_sent_again() {
    let w = world().await;
    for protocol in PROTOCOLS {
        let (backend, (warn, warnings)) = (Backend::start(), mpsc::channel());
        backend.plan(&[Plan::AcceptPart]);
        let sink = w.sink(backend.settings(&[("PROTOCOL", protocol)]));
        let mut sink = sink.on_warning(move |text| warn.send(text.to_owned()).unwrap());
        deliver(&w, &mut sink).await.unwrap();

        let warning = warnings.try_recv().unwrap();
        assert!(warning.ends_with("2 items, which are lost: too old"));
        assert_eq!(backend.log().traces.len(), 1);
    }
}

#[tokio::test]
async fn a_backend_that_hangs_or_hangs_up_is_worth_another_try() {
    let w = world().await;
    let rude = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let rude_url = format!("http://{}", rude.local_addr().unwrap());
    tokio::spawn(async move { while rude.accept().await.is_ok() {} });
    for protocol in PROTOCOLS {
        for option in [("TIMEOUT", "20"), ("ENDPOINT", &rude_url)] {
            let backend = Backend::start();
            backend.plan(&[Plan::Hang]);
            let mut sink = w.sink(backend.settings(&[("PROTOCOL", protocol), option]));
            let error = deliver(&w, &mut sink).await.unwrap_err();
            assert!(error.is_transient(), "{protocol}: {error}");
        }
    }
}

#[tokio::test]
async fn with_tls_each_side_must_have_the_certificate_that_the_other_trusts() {
    let (w, folder) = (world().await, tempfile::tempdir().unwrap());
    let [server, client] = [(); 2].map(|()| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        (made.cert.pem(), made.signing_key.serialize_pem())
    });
    let file = |name: &str, pem: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, pem).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let (root, own, key) = (
        file("root", &server.0),
        file("own", &client.0),
        file("key", &client.1),
    );
    let tls = ServerTlsConfig::new()
        .identity(Identity::from_pem(&server.0, &server.1))
        .client_ca_root(Certificate::from_pem(&client.0));

    for protocol in PROTOCOLS {
        let backend = Backend::start_with_tls(tls.clone());
        let settings = |root, own, key| {
            backend.settings(&[
                ("PROTOCOL", protocol),
                ("CERTIFICATE", root),
                ("CLIENT_CERTIFICATE", own),
                ("CLIENT_KEY", key),
            ])
        };
        for wrong in [settings(&own, &own, &key), settings(&root, "", "")] {
            deliver(&w, &mut w.sink(wrong)).await.unwrap_err();
        }
        let error = OtelSink::new(w.reader(), settings(&key, "", "")).unwrap_err();
        assert!(error.to_string().contains("no certificate"), "{error}");
        assert!(backend.log().headers.is_empty());

        w.export(settings(&root, &own, &key)).await;
        assert_eq!(backend.spans(), w.spans(false).await);
    }
}
