"""`tsasr train`: the one trainer."""
