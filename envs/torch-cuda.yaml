# On a machine with no GPU, such as a login node, build this with CONDA_OVERRIDE_CUDA=12.9 set.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - filelock=4.2.0
  - huggingface_hub=1.32.0
  - imagecodecs=2026.8.16
  - nd2=0.11.1
  - numba=0.68.0
  - numpy=2.4.6
  - oiffile=2026.2.8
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
  - pytorch-gpu=2.13.0
  - transformers=5.17.0
  - zarr=3.4.1
  - pip
  - pip:  # which conda-forge lacks
      - liffile==2026.10.14
      - pylibCZIrw==6.1.0
