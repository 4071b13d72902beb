"""One module per annotation format. Each converts its own conventions, once."""
