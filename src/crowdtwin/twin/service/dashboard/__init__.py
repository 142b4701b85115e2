"""The live page, and the feed that keeps it current."""
