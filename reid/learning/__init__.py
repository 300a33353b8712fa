"""What a site teaches: its cameras, its distance, its travel times and what a likeness is worth."""
