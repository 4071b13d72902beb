checkpoint generate_demo:
    output:
        sheet="resources/datasets/{name}/samples.csv",
    log:
        "results/logs/generate_demo/{name}.log",
    wildcard_constraints:
        name="demo_[a-z]+",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(10),
    params:
        code=code_digest("steps.demo"),
    shell:
        "{STEP} demo.generate --name {wildcards.name} --sheet {output.sheet:q} 2>&1 | tee {log:q}"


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
