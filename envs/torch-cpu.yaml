channels:
  - conda-forge
dependencies:
  - python=3.12
  - filelock=4.2.0
  - imagecodecs=2026.8.16
  - numba=0.68.0
  - numpy=2.4.6
  - openpyxl=3.1.5
  - pillow=12.3.0
  - pycocotools=2.0.11
  - pydantic=2.14.1
  - pyyaml=6.0.3
  - roifile=2026.2.10
  - safetensors=0.8.0
  - scikit-image=0.26.0
  - scipy=1.17.1
  - shapely=2.1.2
  - tifffile=2026.9.20
  - pytorch-cpu=2.13.0
