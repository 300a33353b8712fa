"""The `reid` command. Each module imports its heavy parts only when it runs, so that help is instant."""
