"""`reid demo`: a simulated site through the real pipeline."""
