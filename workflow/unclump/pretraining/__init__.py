"""The corpus, the generated cells and the recipe of the weights that ship."""
