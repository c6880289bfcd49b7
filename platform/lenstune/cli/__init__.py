"""One thin module a command. Each imports its workflow late, so that `--help` is quick."""
