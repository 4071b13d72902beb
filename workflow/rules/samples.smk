rule read_samples:
    input:
        manifest=MANIFEST,
    output:
        "results/work/training_images/{batch}.zip",
    log:
        "results/logs/read_samples/{batch}.log",
    priority: 1
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20, holds_all=True),
    params:
        code=code_digest("pipeline.steps.training"),
    shell:
        "step {log:q} training.read --manifest {input.manifest:q} --out {output:q}"


rule list_passed_over:
    input:
        notes=lambda wildcards: store(project.notes),
    output:
        "results/work/receipts/passed_over.json",
    log:
        "results/logs/list_passed_over.log",
    localrule: True
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        mem_mb=500,
    params:
        code=code_digest("pipeline.steps.prepare"),
    shell:
        "step {log:q} prepare.passed_over --notes {input.notes:q} --receipt {output:q}"


rule draw_annotations:
    input:
        manifest=given(jobs.annotation_manifest),
    output:
        pictures=report(
            directory("results/work/annotations/{dataset}"),
            caption="../report/annotation.rst",
            category="Annotations",
            subcategory="{dataset}",
            patterns=["{sample}.png"],
            labels={"sample": "{sample}"},
        ),
        receipt="results/work/receipts/annotations/{dataset}.json",
    log:
        "results/logs/draw_annotations/{dataset}.log",
    priority: 2  # so that the pictures are there to check while a model trains
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.overlays"),
        shown="results/annotations/{dataset}",
    shell:
        "step {log:q} overlays.annotated --manifest {input.manifest:q} --out {output.pictures:q}"
        " --shown {params.shown} --receipt {output.receipt:q}"


rule annotations:
    input:
        given(jobs.annotation_pictures),
    localrule: True


# Lets a kept model's files be named as targets. It has nothing to do.
rule keep_model:
    output:
        **MODEL_FILES,
    wildcard_constraints:
        model=one_of(KEPT),
    localrule: True
