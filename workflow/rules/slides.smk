rule find_tissue:
    input:
        batch=MANIFEST,
    output:
        "results/work/slides/tissue/{batch}.zip",
    log:
        "results/logs/find_tissue/{batch}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(1000, minutes=20),
    params:
        code=code_digest("pipeline.steps.inference"),
    shell:
        "step {log:q} inference.find_tissue --batch {input.batch:q} --out {output:q}"


for method in METHODS:

    rule:
        name:
            f"{method}_predict_tiles"
        input:
            model=given(jobs.model_pointer),
            batch=MANIFEST,
            tissue=given(jobs.tissue_of),
        output:
            f"results/work/slides/found/{method}/{{model}}/{{batch}}.zip",
        log:
            f"results/logs/{method}_predict_tiles/{{model}}/{{batch}}.log",
        conda:
            SCIENCE_ENV if method == "mser" else TORCH_ENV
        threads: 1
        resources:
            **needs(2000, minutes=30, gpu=method != "mser"),
        params:
            code=code_digest("pipeline.steps.inference", f"methods.{method}.detector"),
            dataset=given(jobs.sized_dataset),
        shell:
            "step {log:q} inference.predict_tiles --model {input.model:q} --batch {input.batch:q}"
            " --tissue {input.tissue:q} --dataset {params.dataset} --out {output:q}"


rule join_tiles:
    input:
        batch=MANIFEST,
        tissue=rules.find_tissue.output,
        measured=given(jobs.measured_tiles),
    output:
        "results/work/slides/measured/{model}/{dataset}/{batch}.zip",
    log:
        "results/logs/join_tiles/{model}/{dataset}/{batch}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(1000, minutes=20),
    params:
        code=code_digest("pipeline.steps.tiles"),
    shell:
        "step {log:q} tiles.join --batch {input.batch:q} --tissue {input.tissue:q}"
        " --measured {input.measured:q} --out {output:q}"
