"""Values for a method's `search`. The search starts at the setting's default, and moves a rung at a time."""

TWOS = tuple(2.0**power for power in range(-3, 9))
THREES = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
TENS = (1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4, 1e5)
