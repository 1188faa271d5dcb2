"""The `pack` strategy: empty whole nodes, so that a node autoscaler can give them back."""
