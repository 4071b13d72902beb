rerun-incomplete: true
