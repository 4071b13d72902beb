"""A small network finds the cells from dots, and extremal regions outline them."""
