"""Trimtab beside a real descheduler binary, in each of descheduler's strategies."""
