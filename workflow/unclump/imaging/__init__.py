"""What every method does to an image: normalising, scaling, tiling and measuring cell size."""
