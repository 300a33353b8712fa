"""What runs the library: drivers, settings, monitoring and the command line."""
