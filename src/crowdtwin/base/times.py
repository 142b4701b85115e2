"""The units of time. Times and lengths of time are whole microseconds.

Kernels take them from here, as a kernel is compiled anew whenever a module that it imports changes.
"""

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NEVER = 2**62
