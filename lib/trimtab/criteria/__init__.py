"""What a node's load is made of: CPU, memory, network and contention. See `table`."""
