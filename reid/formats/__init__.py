"""What other people's cameras and trackers write (docs/cameras.md)."""
