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
        **needs(2000, minutes=20, holds_all=True),
    params:
        code=code_digest("steps.samples", ignoring=("figures",)),
        annotated=ANNOTATED,
    shell:
        "step samples.read_and_split --manifest {input.manifest:q} --annotated {params.annotated}"
        " --out {output:q} 2>&1 | tee {log:q}"


rule draw_annotations:
    input:
        manifest=lambda wildcards: project.annotation_manifest(wildcards.dataset),
    output:
        report(
            directory("results/work/annotations/{dataset}"),
            caption="../report/annotation.rst",
            category="Annotations",
            subcategory="{dataset}",
            patterns=["{sample}.png"],
            labels={"sample": "{sample}"},
        ),
    log:
        "results/logs/draw_annotations/{dataset}.log",
    priority: 2  # so that the pictures are there to check while a model trains
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("steps.overlays"),
        shown="results/annotations/{dataset}",
    shell:
        "step overlays.annotated --manifest {input.manifest:q} --out {output:q}"
        " --shown {params.shown} 2>&1 | tee {log:q}"


rule annotations:
    input:
        annotation_pictures,
    localrule: True
