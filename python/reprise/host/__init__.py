"""The process in which an actor runs Python environments, as a client of its EnvironmentService."""
