"""The benches. Run one with `make bench-NAME`."""
