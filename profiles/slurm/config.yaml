# Nothing here needs editing. Set your account and partitions under `slurm:` in config/config.yaml.
executor: slurm
software-deployment-method: conda
jobs: 200
cores: 1600
local-cores: 2
resources:
  gpu: 16  # the most GPUs to hold at once
retries: 4  # each with twice the memory or time that ran out; training resumes from its checkpoint
latency-wait: 60
rerun-incomplete: true
keep-going: true
