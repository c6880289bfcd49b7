"""Resampling, stretches, colour composites and augmentation."""
