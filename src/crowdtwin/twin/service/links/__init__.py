"""Connections to other machines: secrets, TLS, posting and link health."""
