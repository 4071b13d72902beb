"""From annotated images to a model. `unclump.train` and the rules both come through here."""
