rule heatmap_train:
    input:
        unpack(lesson),
        start=earlier_model,
    output:
        card="results/models/{model}/model.json",
        weights="results/models/{model}/weights.safetensors",
    log:
        "results/logs/heatmap_train/{model}.log",
    wildcard_constraints:
        model=one_of(project.trained("heatmap")),
    conda:
        TORCH_ENV
    threads: 4
    resources:
        **training_needs(4000),
    params:
        code=code_digest("steps.heatmap_training"),
    shell:
        "step heatmap_training.fit --examples {input.examples:q} --settings {input.settings:q}"
        " --start {input.start:q} --code {params.code}"
        " --card {output.card:q} 2>&1 | tee {log:q}"


rule heatmap_predict:
    input:
        model=model_file,
        batch=MANIFEST,
    output:
        "results/work/found/heatmap/{model}/{batch}.zip",
    log:
        "results/logs/heatmap_predict/{model}/{batch}.log",
    conda:
        TORCH_ENV
    threads: 1
    resources:
        **needs(4000, minutes=20, gpu=True),
    params:
        code=code_digest("steps.inference", "heatmap.model"),
    shell:
        "step inference.predict --model {input.model:q} --batch {input.batch:q}"
        " --out {output:q} 2>&1 | tee {log:q}"
