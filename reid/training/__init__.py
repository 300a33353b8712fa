"""Training the network on a site's own people."""
