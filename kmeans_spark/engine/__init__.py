"""How a function is run over blocks and reduced by key on Spark."""
