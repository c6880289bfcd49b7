"""The stamp set: the one format that every stage reads and writes."""
