"""The datasets that the workflow can make or fetch by itself."""
