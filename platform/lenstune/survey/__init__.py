"""Catalogues, the image index and cutouts."""
