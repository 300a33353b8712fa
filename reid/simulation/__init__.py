"""A simulated site of drawn pedestrians, for the demo and the tests. It holds no real person."""
