"""Authentication and authorisation: tokens, sessions, origin checks and throttling."""
