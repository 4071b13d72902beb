rule write_tables:
    input:
        unpack(table_inputs),
        model=model_file,
    output:
        counts=reported(PREDICTIONS + "/counts.csv", "counts", "Tables"),
        objects=PREDICTIONS + "/objects.csv",
        instances=PREDICTIONS + "/instances.json",
    log:
        "results/logs/write_tables/{model}/{dataset}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    params:
        code=code_digest("steps.tables"),
    shell:
        "{STEP} tables.write --model {input.model:q} --manifest {input.manifest:q}"
        " --found {input.found:q} --counts {output.counts:q} 2>&1 | tee {log:q}"


rule draw_overlays:
    input:
        unpack(overlay_inputs),
        model=model_file,
    output:
        reported(
            directory(PREDICTIONS + "/overlays"),
            "overlay",
            "Overlays",
            patterns=["{sample}.png"],
            labels={"sample": "{sample}"},
        ),
    log:
        "results/logs/draw_overlays/{model}/{dataset}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        code=code_digest("steps.overlays"),
    shell:
        "{STEP} overlays.draw --model {input.model:q} --manifest {input.manifest:q}"
        " --found {input.found:q} --out {output:q} 2>&1 | tee {log:q}"


rule evaluate:
    input:
        unpack(scoring_inputs),
    output:
        summary=reported(EVALUATION + "/summary.csv", "summary", "Scores{scheme}"),
        per_image=reported(EVALUATION + "/per_image.csv", "per_image", "Scores{scheme}"),
        tolerance=EVALUATION + "/tolerance.csv",
        figure=reported(EVALUATION + "/tolerance.png", "tolerance", "Scores{scheme}"),
    log:
        "results/logs/evaluate/{model}/{dataset}{scheme}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        code=code_digest("steps.evaluation"),
        radius=match_radius,
    shell:
        "{STEP} evaluation.score --models {input.models:q} --manifests {input.manifests:q}"
        " --found {input.found:q} --summary {output.summary:q} --per_image {output.per_image:q}"
        " --tolerance {output.tolerance:q} --figure {output.figure:q} --radius {params.radius}"
        " 2>&1 | tee {log:q}"


rule summarise:
    input:
        unpack(all_results),
    output:
        "results/summary.txt",
    log:
        "results/logs/summarise.log",
    localrule: True
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        mem_mb=growing(500),
        runtime=growing(10),
    params:
        code=code_digest("steps.summary"),
    shell:
        "{STEP} summary.write --models {input.models:q}"
        " --counts {input.counts:q} --scores {input.scores:q}"
        " --out {output:q} 2>&1 | tee {log:q}"
