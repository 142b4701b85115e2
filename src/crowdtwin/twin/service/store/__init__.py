"""What a site keeps on disk, and how it survives a crash. See docs/reference/storage.md."""
