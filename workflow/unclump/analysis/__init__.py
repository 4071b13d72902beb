"""Numbers made from objects."""
