rule download:
    input:
        sorted({f"resources/downloads/{entry.name}" for entry in public_datasets().values()}),
    localrule: True


# Local, because compute nodes have no internet. The mirror is no param: it gives the same bytes.
rule download_dataset:
    output:
        directory("resources/downloads/{name}"),
    log:
        "results/logs/download_dataset/{name}.log",
    priority: 2
    localrule: True
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        mem_mb=1000,
    params:
        digest=lambda wildcards: public_datasets()[wildcards.name].sha256,
    shell:
        "{STEP} datasets.download --name {wildcards.name} --out {output:q} --mirror {MIRROR}"
        " 2>&1 | tee {log:q}"


checkpoint make_dataset:
    input:
        download_of,
    output:
        sheet="resources/datasets/{name}/samples.csv",
    log:
        "results/logs/make_dataset/{name}.log",
    priority: 2
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        code=code_digest("steps.datasets"),
    shell:
        "{STEP} datasets.make_sheet --name {wildcards.name} --source {input:q}"
        " --sheet {output.sheet:q} 2>&1 | tee {log:q}"
