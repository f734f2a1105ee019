"""Test tools that are written in Python."""
