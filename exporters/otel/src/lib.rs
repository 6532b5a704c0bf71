//! Runs as OpenTelemetry traces and metrics.
