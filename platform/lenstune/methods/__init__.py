"""Ways to train a network, one to a file."""
