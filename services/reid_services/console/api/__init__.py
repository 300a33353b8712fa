"""The JSON API (docs/console.md). The pages use nothing else."""
