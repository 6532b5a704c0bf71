//! An OTLP receiver on loopback, for HTTP and gRPC on one port, that misbehaves when told to.

use std::collections::VecDeque;
use std::io::Read;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{Html, IntoResponse};
use axum::routing::post;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::*;
use opentelemetry_proto::tonic::collector::metrics::v1::*;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::*;
use opentelemetry_proto::tonic::collector::trace::v1::*;
use opentelemetry_proto::tonic::metrics::v1::Metric;
use prost::Message;
use stepgate_core::async_trait;
use stepgate_otel::Settings;
use tokio::task::JoinHandle;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Server, ServerTlsConfig};
use tonic::{Code, Request, Response, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::Spans;

pub(crate) const PROTOCOLS: [&str; 2] = ["http/protobuf", "grpc"];

/// What to do with a request.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Plan {
    Accept,
    /// Take it, and say that two spans were left out.
    AcceptPart,
    /// Ask for it again in seven seconds.
    Throttle,
    /// Turn its credentials down, and repeat them.
    Deny,
    NoSuchService,
    /// Over HTTP, answer as a web console would.
    WebPage,
    Hang,
}

#[derive(Default)]
pub(crate) struct Log {
    plans: VecDeque<Plan>,
    pub(crate) headers: Vec<HeaderMap>,
    pub(crate) traces: Vec<ExportTraceServiceRequest>,
    pub(crate) metrics: Vec<ExportMetricsServiceRequest>,
}

pub(crate) struct Backend {
    url: String,
    receiver: Receiver,
    server: JoinHandle<()>,
}

impl Backend {
    pub(crate) fn start() -> Self {
        Self::serve(Server::builder(), "http")
    }

    pub(crate) fn start_with_tls(tls: ServerTlsConfig) -> Self {
        Self::serve(Server::builder().tls_config(tls).unwrap(), "https")
    }

    fn serve(server: Server, scheme: &str) -> Self {
        let receiver = Receiver::default();
        let incoming = TcpIncoming::bind(SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
        let url = format!("{scheme}://{}", incoming.local_addr().unwrap());
        let http = axum::Router::new().route("/v1/{signal}", post(over_http));
        let routes = Routes::from(http.with_state(receiver.clone()))
            .add_service(TraceServiceServer::new(receiver.clone()).accept_compressed(Gzip))
            .add_service(MetricsServiceServer::new(receiver.clone()).accept_compressed(Gzip));
        let router = server.accept_http1(true).add_routes(routes);
        let serving = async { router.serve_with_incoming(incoming).await.unwrap() };
        Self {
            url,
            receiver,
            server: tokio::spawn(serving),
        }
    }

    /// Settings that lead here, with more `OTEL_EXPORTER_OTLP_*` variables by the ends of their names.
    pub(crate) fn settings(&self, options: &[(&str, &str)]) -> Settings {
        let fixed = [("ENDPOINT", self.url.as_str()), ("TIMEOUT", "0")];
        let lookup = |name: &str| {
            let option = name.strip_prefix("OTEL_EXPORTER_OTLP_")?;
            let found = options.iter().chain(&fixed).find(|(key, _)| *key == option);
            found.map(|(_, value)| value.to_string())
        };
        Settings::from_variables(lookup).unwrap()
    }

    /// For the next requests. Those after them are accepted.
    pub(crate) fn plan(&self, plans: &[Plan]) {
        self.log().plans.extend(plans);
    }

    pub(crate) fn log(&self) -> MutexGuard<'_, Log> {
        self.receiver.0.lock().unwrap()
    }

    pub(crate) fn spans(&self) -> Spans {
        let requests = self.log().traces.clone().into_iter();
        let resources = requests.flat_map(|request| request.resource_spans);
        let scopes = resources.flat_map(|resource| resource.scope_spans);
        Spans(scopes.flat_map(|scope| scope.spans).collect())
    }

    /// The metrics of each request.
    pub(crate) fn metrics(&self) -> Vec<Vec<Metric>> {
        let of = |it: &ExportMetricsServiceRequest| {
            it.resource_metrics[0].scope_metrics[0].metrics.clone()
        };
        self.log().metrics.iter().map(of).collect()
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        self.server.abort();
    }
}

#[derive(Clone, Default)]
struct Receiver(Arc<Mutex<Log>>);

impl Receiver {
    /// Follows the next plan, and calls `keep` if that accepts the request.
    async fn take(
        &self,
        headers: &HeaderMap,
        keep: impl FnOnce(&mut Log),
    ) -> Result<ExportTraceServiceResponse, Plan> {
        let plan = self.0.lock().unwrap().plans.pop_front();
        let partial_success = match plan.unwrap_or(Plan::Accept) {
            Plan::Accept => None,
            Plan::AcceptPart => Some(ExportTracePartialSuccess {
                rejected_spans: 2,
                error_message: "too old".to_owned(),
            }),
            Plan::Hang => std::future::pending().await,
            refusal => return Err(refusal),
        };
        let mut log = self.0.lock().unwrap();
        log.headers.push(headers.clone());
        keep(&mut log);
        Ok(ExportTraceServiceResponse { partial_success })
    }
}

fn denial(headers: &HeaderMap) -> String {
    format!("nobody has {:?}", headers["authorization"])
}

async fn over_http(
    State(receiver): State<Receiver>,
    uri: Uri,
    headers: HeaderMap,
    sent: Bytes,
) -> axum::response::Response {
    const PROTOBUF: [(&str, &str); 1] = [("content-type", "application/x-protobuf")];
    assert_eq!(headers["content-type"], PROTOBUF[0].1);
    let mut body = sent.to_vec();
    if headers.contains_key("content-encoding") {
        body.clear();
        let mut decoder = flate2::read::GzDecoder::new(&*sent);
        decoder.read_to_end(&mut body).unwrap();
    }
    let keep = |log: &mut Log| match uri.path() {
        "/v1/traces" => log.traces.push(Message::decode(&*body).unwrap()),
        "/v1/metrics" => log.metrics.push(Message::decode(&*body).unwrap()),
        other => panic!("a request for {other}"),
    };
    match receiver.take(&headers, keep).await {
        Ok(response) => (PROTOBUF, response.encode_to_vec()).into_response(),
        Err(Plan::Throttle) => {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")]).into_response()
        }
        Err(Plan::Deny) => {
            let status = tonic_types::Status {
                message: denial(&headers),
                ..Default::default()
            };
            (StatusCode::UNAUTHORIZED, PROTOBUF, status.encode_to_vec()).into_response()
        }
        Err(Plan::WebPage) => Html("<h1>Sign in</h1>").into_response(),
        Err(_) => StatusCode::NOT_FOUND.into_response(),
    }
}

fn status(plan: Plan, headers: &HeaderMap) -> Status {
    match plan {
        Plan::Throttle => {
            let details = ErrorDetails::with_retry_info(Some(Duration::from_secs(7)));
            Status::with_error_details(Code::ResourceExhausted, "busy", details)
        }
        Plan::Deny => Status::unauthenticated(denial(headers)),
        _ => Status::unimplemented("no such service"),
    }
}

#[async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let headers = request.metadata().clone().into_headers();
        let taken = self.take(&headers, |log| log.traces.push(request.into_inner()));
        let response = taken.await.map_err(|plan| status(plan, &headers))?;
        Ok(Response::new(response))
    }
}

#[async_trait]
impl MetricsService for Receiver {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        let headers = request.metadata().clone().into_headers();
        let taken = self.take(&headers, |log| log.metrics.push(request.into_inner()));
        taken.await.map_err(|plan| status(plan, &headers))?;
        Ok(Response::new(ExportMetricsServiceResponse::default()))
    }
}
