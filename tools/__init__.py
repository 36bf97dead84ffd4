"""What builds, checks and describes the project."""
