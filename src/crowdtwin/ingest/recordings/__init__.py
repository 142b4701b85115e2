"""Recordings other than CSV: those of `serve --record`, and the MOTChallenge and Jülich text forms."""
