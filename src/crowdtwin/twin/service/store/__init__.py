"""What a site keeps on disk, and how it survives a crash. docs/durability.md has the argument."""
