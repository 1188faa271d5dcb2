"""Which placement rules running pods break, and what a move would do about it."""
