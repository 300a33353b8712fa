"""Person re-identification: embedding, metrics, linking and learning, with no transport."""
