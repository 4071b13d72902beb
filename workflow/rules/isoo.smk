rule isoo_train:
    input:
        unpack(given(jobs.training_inputs)),
        start=given(jobs.start_pointers),
    output:
        **MODEL_FILES,
        pointer=POINTER,
    log:
        "results/logs/isoo_train/{model}.log",
    wildcard_constraints:
        model=to_train("isoo"),
    conda:
        TORCH_ENV
    threads: 8
    resources:
        **training_needs(4000),
    params:
        code=code_digest("pipeline.steps.training", "methods.isoo.train"),
    shell:
        "step {log:q} training.train --name {wildcards.model} --images {input.images:q}"
        " --recipe {input.recipe:q} --start {input.start:q} --code {params.code}"
        " --out {output.pointer:q}"


rule isoo_predict:
    input:
        model=given(jobs.model_pointer),
        batch=MANIFEST,
    output:
        evidence=temp("results/work/evidence/{model}/{batch}.zip"),
    log:
        "results/logs/isoo_predict/{model}/{batch}.log",
    conda:
        TORCH_ENV
    threads: 2
    resources:
        **needs(4000, minutes=20, gpu=True),
    params:
        code=code_digest("pipeline.steps.isoo", "methods.isoo.detector"),
    shell:
        "step {log:q} isoo.predict --model {input.model:q} --batch {input.batch:q}"
        " --out {output:q}"


rule isoo_back_transform:
    input:
        model=given(jobs.model_pointer),
        batch=MANIFEST,
        evidence=rules.isoo_predict.output.evidence,
    output:
        "results/work/found/isoo/{model}/{batch}.zip",
    log:
        "results/logs/isoo_back_transform/{model}/{batch}.log",
    priority: 1  # frees the disk that the evidence takes
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.isoo"),
    shell:
        "step {log:q} isoo.decode --model {input.model:q} --batch {input.batch:q}"
        " --evidence {input.evidence:q} --out {output:q}"
