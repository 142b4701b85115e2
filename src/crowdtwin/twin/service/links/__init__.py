"""Reaching other machines: secrets, TLS, and whether they answer."""
