rule evaluate:
    input:
        unpack(given(jobs.scoring_inputs)),
    output:
        summary=reported(
            "results/evaluation/{model}/{dataset}{scheme}/summary.csv", "summary", "Scores{scheme}"
        ),
        per_image=reported(
            "results/evaluation/{model}/{dataset}{scheme}/per_image.csv",
            "per_image",
            "Scores{scheme}",
        ),
        worst=reported(
            "results/evaluation/{model}/{dataset}{scheme}/worst.png",
            "worst_images",
            "Scores{scheme}",
        ),
        pdf="results/evaluation/{model}/{dataset}{scheme}/tolerance.pdf",
        tolerance="results/evaluation/{model}/{dataset}{scheme}/tolerance.csv",
        figure=reported(
            "results/evaluation/{model}/{dataset}{scheme}/tolerance.png",
            "tolerance",
            "Scores{scheme}",
        ),
    log:
        "results/logs/evaluate/{model}/{dataset}{scheme}.log",
    priority: 1
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.scores"),
        radius=given(jobs.match_radius),
    shell:
        "step {log:q} scores.score --models {input.models:q} --manifests {input.manifests:q}"
        " --found {input.found:q} --summary {output.summary:q} --per_image {output.per_image:q}"
        " --tolerance {output.tolerance:q} --figure {output.figure:q} --worst {output.worst:q}"
        " --radius {params.radius} --measured_on {input.measured_on:q}"


rule compare_models:
    input:
        unpack(given(jobs.comparison_inputs)),
    output:
        "results/comparisons/{dataset}.csv",
    log:
        "results/logs/compare_models/{dataset}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.scores"),
        names=lambda wildcards: project.scored_models(wildcards.dataset),
        batch_counts=given(jobs.compared_batch_counts),
        radius=given(jobs.match_radius),
    shell:
        "step {log:q} scores.compare --names {params.names} --models {input.models:q}"
        " --batch_counts {params.batch_counts}"
        " --manifests {input.manifests:q} --found {input.found:q} --out {output:q}"
        " --radius {params.radius} --measured_on {input.measured_on:q}"
