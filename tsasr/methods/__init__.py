"""Ways to make a model hear one speaker."""
