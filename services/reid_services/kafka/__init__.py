"""The Kafka driver (docs/kafka.md). Read worker.py, then embedding.py, merge.py and sites.py."""
