"""One function for each thing that a user does. The commands and the jobs both call it."""
