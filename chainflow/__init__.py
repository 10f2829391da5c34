"""Checked prompt chains on small local models."""
