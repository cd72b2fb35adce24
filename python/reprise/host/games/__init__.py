"""A module for each interface that an environment may have."""
