"""The live service: the engine on the wall clock, behind HTTP, MQTT, InfluxDB and a webhook.

A message passes from `http`, `mqtt` or `inputs` through `runtime.pipeline` to the journal in `store`, and to
the engine's thread in `runtime.driver`. Alerts leave through `outputs.outbox`. `live_site` wires these parts
for one site, `hosting` restarts them, and `service` puts any number of sites behind one server.
"""
