"""What all outputs share (tables and the outbox), the webhook, and the recorder."""
