"""The stages: plain objects that take messages and give messages, and know no transport and no wall clock."""
