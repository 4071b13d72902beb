channels:
  - conda-forge
dependencies:
  - python=3.12
  - cvxpy=1.9.2
  - imagecodecs=2026.8.16
  - matplotlib-base=3.11.2
  - numba=0.68.0
  - numpy=2.4.6
  - pandas=3.0.6
  - pillow=12.3.0
  - pooch=1.9.0
  - pydantic=2.14.1
  - pyyaml=6.0.3
  - safetensors=0.8.0
  - scikit-image=0.26.0
  - scikit-learn=1.9.1
  - scipy=1.17.1
  - tifffile=2026.9.20
