"""The fit and predict commands, from input to published output."""
