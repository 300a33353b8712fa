"""Protocols and scores that say how good a matcher is."""
