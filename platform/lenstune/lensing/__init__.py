"""Deflections, light profiles, PSFs, noise and distances, as pure functions."""
