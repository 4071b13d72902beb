"""What the Snakefile works out before any job runs. Nothing here imports numpy."""
