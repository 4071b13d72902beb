# Paths in this file start from the project folder. Paths in a sheet start from the sheet.
datasets:
  annotated:
    samples: samples.csv    # columns: image, annotation, split, and any of your own
  # plate:
  #   images: plate/*.tif   # images alone need no sheet

models:
  cells:
    method: heatmap         # heatmap learns from dots; isoo learns from outlines, which may overlap
    train: annotated
    predict: [annotated]    # or [annotated, plate]

  # A trained model needs no training images:
  # reused:
  #   load: ../earlier/results/models/cells
  #   predict: [plate]
