"""Drivers for other solvers. Each loads an installation that the user names; none is a dependency."""
