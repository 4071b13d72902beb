"""`unclump init`: from a folder of images and annotations to a project."""
