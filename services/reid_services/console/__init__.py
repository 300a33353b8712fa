"""The operators' console: a view of the stages' messages, a JSON API over it, and the pages that use the API."""
