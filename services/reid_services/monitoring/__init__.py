"""What an engineer watches: metrics, health checks and logs."""
