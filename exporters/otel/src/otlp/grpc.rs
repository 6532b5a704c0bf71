//! OTLP over gRPC.

use std::error::Error;

use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_client::TraceServiceClient;
use stepgate_core::BoxError;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::metadata::MetadataMap;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Extensions, Status};
use tonic_types::StatusExt;

use super::{Receipt, Refusal, Request, tls};
use crate::settings::Destination;

pub(super) fn channel(to: &Destination) -> Result<Channel, BoxError> {
    let mut endpoint = Endpoint::from_shared(to.url.origin().ascii_serialization())?
        .user_agent(concat!("stepgate/", env!("CARGO_PKG_VERSION")))?
        .connect_timeout(to.timeout)
        // Without pings, every retry would go down a connection whose other end has vanished.
        .http2_keep_alive_interval(to.timeout);
    if to.url.scheme() == "https" {
        endpoint = endpoint.tls_config(tls::for_grpc(to)?)?;
    }
    Ok(endpoint.connect_lazy())
}

pub(super) async fn send(
    channel: &Channel,
    to: &Destination,
    request: &Request,
) -> Result<Receipt, Refusal> {
    // The generated clients have the same methods, and no trait in common.
    macro_rules! export {
        ($client:ident, $message:expr) => {{
            let mut client = $client::new(channel.clone()).accept_compressed(Gzip);
            if to.gzip {
                client = client.send_compressed(Gzip);
            }
            let metadata = MetadataMap::from_headers(to.headers.clone());
            let request = tonic::Request::from_parts(metadata, Extensions::new(), $message.clone());
            let response = client.export(request).await;
            response.map(|response| Receipt::from(response.into_inner()))
        }};
    }
    let answer = match request {
        Request::Traces(message) => export!(TraceServiceClient, message),
        Request::Metrics(message) => export!(MetricsServiceClient, message),
    };
    answer.map_err(|status| refusal(&status))
}

fn refusal(status: &Status) -> Refusal {
    // Only a status that was made on this side, from a failed connection, has a source.
    if let Some(cause) = status.source() {
        return Refusal::unanswered(cause);
    }
    let why = format!("{:?} ({})", status.code(), status.message());
    let retry = status.get_details_retry_info();
    let wait = retry.as_ref().and_then(|retry| retry.retry_delay);
    match status.code() {
        Code::Cancelled
        | Code::DeadlineExceeded
        | Code::Aborted
        | Code::OutOfRange
        | Code::Unavailable
        | Code::DataLoss => Refusal::ForNow(why, wait),
        Code::ResourceExhausted if retry.is_some() => Refusal::ForNow(why, wait),
        Code::Unimplemented => Refusal::NoService(why),
        _ => Refusal::ForGood(why),
    }
}
