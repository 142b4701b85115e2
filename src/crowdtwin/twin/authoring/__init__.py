"""Making a site: importers of drawings and sheets, and the set-up editor."""
