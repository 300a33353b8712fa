"""The tables of the Gaussian-Laplace and transfer Joint Bayesian papers, on the default embedding (docs/papers.md)."""
