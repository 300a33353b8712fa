"""From a camera's message to a chosen crop: checks, duplicates and tracks."""
