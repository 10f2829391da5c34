"""One thin module per command. Each defines `command`, and imports what it needs when run."""
