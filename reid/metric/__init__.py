"""Distances between feature vectors, learned from people or pairs."""
