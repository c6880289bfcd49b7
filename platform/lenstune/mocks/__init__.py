"""From priors to scenes to pixels."""
