"""Swaps and chains: several moves that pay only together."""
