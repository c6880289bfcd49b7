"""Pages for looking at candidates."""
