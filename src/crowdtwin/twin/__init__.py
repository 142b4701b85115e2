"""The twin: site, estimation, forecasts, alerts, engine, service, dashboard and command line."""
