# Local, because compute nodes have no internet.
rule heatmap_teacher:
    output:
        "results/work/models/{model}/teacher.txt",
    log:
        "results/logs/heatmap_teacher/{model}.log",
    priority: 2
    localrule: True
    conda:
        TORCH_ENV
    threads: 1
    resources:
        mem_mb=1000,
    params:
        code=code_digest("pipeline.steps.prepare"),
        teacher=lambda wildcards: project.model(wildcards.model).teacher,
    shell:
        "step {log:q} prepare.fetch --teacher={params.teacher:q} --out {output:q}"


rule heatmap_train:
    input:
        unpack(given(jobs.training_inputs)),
        teacher=lambda wildcards: jobs.teacher_receipts(project, [wildcards.model]),
        start=given(jobs.start_pointers),
    output:
        **MODEL_FILES,
        pointer=POINTER,
    log:
        "results/logs/heatmap_train/{model}.log",
    wildcard_constraints:
        model=to_train("heatmap"),
    conda:
        TORCH_ENV
    threads: 4
    resources:
        **training_needs(4000),
    params:
        code=code_digest("pipeline.steps.training", "methods.heatmap.train"),
    shell:
        "step {log:q} training.train --name {wildcards.model} --images {input.images:q}"
        " --recipe {input.recipe:q} --start {input.start:q} --code {params.code}"
        " --out {output.pointer:q}"


rule find_cell_size:
    input:
        manifests=given(jobs.sizing_manifests),
    output:
        **MODEL_FILES,
        pointer=POINTER,
    log:
        "results/logs/find_cell_size/{model}.log",
    wildcard_constraints:
        model=one_of(name for name in project.pretrained() if name not in KEPT),
    conda:
        TORCH_ENV
    threads: 2
    resources:
        **needs(4000, minutes=15, gpu=True),
    params:
        code=code_digest("pipeline.steps.pretrained"),
        datasets=lambda wildcards: project.model(wildcards.model).datasets_to_predict,
        diameter=lambda wildcards: project.model(wildcards.model).diameter or "",
    shell:
        "step {log:q} pretrained.find_size --name {wildcards.model} --datasets {params.datasets}"
        " --manifests {input.manifests:q} --diameter {params.diameter} --out {output.pointer:q}"


rule heatmap_predict:
    input:
        model=given(jobs.model_pointer),
        batch=MANIFEST,
    output:
        "results/work/found/heatmap/{model}/{batch}.zip",
    log:
        "results/logs/heatmap_predict/{model}/{batch}.log",
    priority: 1
    conda:
        TORCH_ENV
    threads: 1
    resources:
        **needs(4000, minutes=20, gpu=True),
    params:
        code=code_digest("pipeline.steps.inference", "methods.heatmap.detector"),
        dataset=given(jobs.sized_dataset),
    shell:
        "step {log:q} inference.predict --model {input.model:q} --batch {input.batch:q}"
        " --dataset {params.dataset} --out {output:q}"
