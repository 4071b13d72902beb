"""unclump's peers, behind one interface.

Each module has `train(contest, folder, seconds)`, which saves a model in `folder`, and
`load(folder)`, which returns a function from an image to its Objects.
"""
