"""The compiled loops. None uses fast-math, so each gives the same bits on any machine."""
