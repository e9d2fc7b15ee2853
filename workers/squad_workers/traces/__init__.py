"""OpenTelemetry traces. A worker imports this package only if the standard variables ask for them."""
