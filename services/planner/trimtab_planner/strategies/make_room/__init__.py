"""The `make-room` strategy: moves that let a Pending pod in."""
