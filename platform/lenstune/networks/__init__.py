"""Architectures, and the saved model."""
