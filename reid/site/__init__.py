"""What the trainer and the matcher both make of a site's events: its clock and its sightings."""
