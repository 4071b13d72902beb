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
        "step datasets.download --name {wildcards.name} --out {output:q}"
        ' --mirror="$MIRROR" 2>&1 | tee {log:q}'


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
        **needs(2000, minutes=10),
    params:
        code=code_digest("steps.datasets"),
    shell:
        "step datasets.make_sheet --name {wildcards.name} --source {input:q}"
        " --sheet {output.sheet:q} 2>&1 | tee {log:q}"


# All that needs the internet. Running a job in each environment builds it, where
# `--conda-create-envs-only` would miss those that only jobs behind a checkpoint use.
rule prepare:
    input:
        project.builtin_sheets(project.own_models()),
        "results/work/environments/science.txt",
        "results/work/environments/torch.txt",
    localrule: True


rule check_environment:
    output:
        "results/work/environments/{name}.txt",
    log:
        "results/logs/check_environment/{name}.log",
    localrule: True
    conda:
        lambda wildcards: TORCH_ENV if wildcards.name == "torch" else SCIENCE_ENV
    threads: 1
    resources:
        mem_mb=2000,
    shell:
        "step environment.describe --out {output:q} 2>&1 | tee {log:q}"
