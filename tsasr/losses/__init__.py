"""The pruned transducer loss, and the terms that a config can list."""
