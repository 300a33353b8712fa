"""The cameras' side: from frames, trackers' files and Frigate's events to detections (docs/cameras.md)."""
