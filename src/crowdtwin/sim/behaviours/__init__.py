"""What people do beyond walking to a goal. Each is a module, and costs nothing when unused."""
