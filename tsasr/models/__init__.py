"""Our Conformer transducer, and the folder that holds a trained one."""
