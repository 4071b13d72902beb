"""The napari plugin. Only `canvas`, `controls`, `background` and `panel` need napari or Qt."""
