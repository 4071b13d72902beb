# The papers' experiments, for the target `paper`. They run through the same rules as any others.
datasets:
  paper_hela:
    builtin: hela
  paper_isbi2015:
    builtin: isbi2015
  paper_isbi2014:
    builtin: isbi2014
  # The papers' other three sets are not public. These stand in, unless `paper:` names a sheet.
  paper_histopathology:
    builtin: bm_graz
  paper_hek:
    builtin: dsb2018
    cross_validation: leave_one_out
  paper_duckweed:
    builtin: bbbc010_by_treatment

models:
  paper_histopathology:
    method: mser
    train: paper_histopathology
  paper_hek:
    method: mser
    train: paper_hek
  paper_hela:
    method: mser
    train: paper_hela
  paper_duckweed:
    method: isoo
    train: paper_duckweed
  paper_isbi2015:
    method: isoo
    train: paper_isbi2015
  paper_isbi2015_plus:
    method: isoo
    train: [paper_isbi2015, paper_isbi2014]
    predict: paper_isbi2015
