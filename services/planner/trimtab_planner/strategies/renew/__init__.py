"""`renew`: replacing pods that are old or failing, and clearing those that have finished."""
