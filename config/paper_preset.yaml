# Laid over paper.yaml by `--config preset=paper`: the values in section 4.2 of Böhm et al.
models:
  paper_duckweed:
    preset: paper
    scale: 1
    depth: 64
    shear_angle: 29
    sigma: 2
  paper_isbi2015: &isbi
    preset: paper
    scale: 0.5
    depth: 100
    shear_angle: 39
    sigma: 3
  paper_isbi2015_plus: *isbi
