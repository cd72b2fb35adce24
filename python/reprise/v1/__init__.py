"""The protocol's messages. The build generates these modules from proto/reprise/v1."""
