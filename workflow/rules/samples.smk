rule read_samples:
    input:
        manifest=MANIFEST,
    output:
        "results/work/examples/{batch}.zip",
    log:
        "results/logs/read_samples/{batch}.log",
    priority: 1
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        code=code_digest("steps.samples"),
    shell:
        "{STEP} samples.read_and_split --manifest {input.manifest:q} --annotated {ANNOTATED:q}"
        " --out {output:q} 2>&1 | tee {log:q}"
