"""A live digital twin of the people in a building. The public API is `crowdtwin.twin`."""
