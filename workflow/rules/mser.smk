rule mser_extract_regions:
    input:
        unpack(given(jobs.training_inputs)),
    output:
        plan=temp("results/work/mser/{model}/plan.json"),
        regions=temp("results/work/mser/{model}/regions.zip"),
    log:
        "results/logs/mser_extract_regions/{model}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20, holds_all=True),
    params:
        code=code_digest("pipeline.steps.mser"),
    shell:
        "step {log:q} mser.regions --images {input.images:q} --recipe {input.recipe:q}"
        " --plan {output.plan:q} --out {output.regions:q}"


rule mser_compute_features:
    input:
        unpack(given(jobs.training_inputs)),
        plan=rules.mser_extract_regions.output.plan,
        regions=rules.mser_extract_regions.output.regions,
    output:
        features=temp("results/work/mser/{model}/features.zip"),
    log:
        "results/logs/mser_compute_features/{model}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20, holds_all=True),
    params:
        code=code_digest("pipeline.steps.mser"),
    shell:
        "step {log:q} mser.features --images {input.images:q} --plan {input.plan:q}"
        " --regions {input.regions:q} --out {output:q}"


rule mser_binary_svm:
    input:
        unpack(given(jobs.training_inputs)),
        features=rules.mser_compute_features.output.features,
    output:
        weights=temp("results/work/mser/{model}/binary.zip"),
    log:
        "results/logs/mser_binary_svm/{model}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20, holds_all=True),
    params:
        code=code_digest("pipeline.steps.mser"),
    shell:
        "step {log:q} mser.binary_svm --images {input.images:q} --features {input.features:q}"
        " --out {output:q}"


rule mser_structured_svm:
    input:
        unpack(given(jobs.training_inputs)),
        plan=rules.mser_extract_regions.output.plan,
        features=rules.mser_compute_features.output.features,
        binary=rules.mser_binary_svm.output.weights,
    output:
        **MODEL_FILES,
        pointer=POINTER,
    log:
        "results/logs/mser_structured_svm/{model}.log",
    wildcard_constraints:
        model=to_train("mser"),
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20, holds_all=True),
    params:
        code=code_digest("pipeline.steps.mser"),
    shell:
        "step {log:q} mser.structured_svm --name {wildcards.model}"
        " --images {input.images:q} --recipe {input.recipe:q} --plan {input.plan:q}"
        " --features {input.features:q} --binary {input.binary:q} --out {output.pointer:q}"


rule mser_infer:
    input:
        model=given(jobs.model_pointer),
        batch=MANIFEST,
    output:
        "results/work/found/mser/{model}/{batch}.zip",
    log:
        "results/logs/mser_infer/{model}/{batch}.log",
    priority: 1
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.inference", "methods.mser.detector"),
    shell:
        "step {log:q} inference.predict --model {input.model:q} --batch {input.batch:q} --out {output:q}"


rule mser_precision_recall:
    input:
        unpack(given(jobs.scoring_inputs)),
    output:
        curves="results/evaluation/{model}/{dataset}{scheme}/precision_recall.csv",
        variants=reported(
            "results/evaluation/{model}/{dataset}{scheme}/variants.csv",
            "variants",
            "Scores{scheme}",
        ),
        figure=reported(
            "results/evaluation/{model}/{dataset}{scheme}/precision_recall.png",
            "precision_recall",
            "Scores{scheme}",
        ),
        pdf="results/evaluation/{model}/{dataset}{scheme}/precision_recall.pdf",
    log:
        "results/logs/mser_precision_recall/{model}/{dataset}{scheme}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.mser"),
        radius=given(jobs.match_radius),
    shell:
        "step {log:q} mser.precision_recall --models {input.models:q} --manifests {input.manifests:q}"
        " --found {input.found:q} --curves {output.curves:q} --variants {output.variants:q}"
        " --figure {output.figure:q} --radius {params.radius}"
        " --measured_on {input.measured_on:q}"
