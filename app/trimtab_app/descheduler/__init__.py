"""`trimtab import descheduler`: from a DeschedulerPolicy to settings that move no more."""
