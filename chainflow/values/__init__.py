"""Pure functions on text and values, shared by typed outputs, votes and checks."""
