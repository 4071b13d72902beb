from unclump import ROOT
from unclump.io.files import content_digest

TEMPLATES_DIGEST = content_digest(ROOT / "workflow/unclump/report/templates")
RUN_NAMES = {
    "names": project.default_models(),
    "pair_models": [model for model, _ in project.pairs()],
    "pair_datasets": [dataset for _, dataset in project.pairs()],
}


rule draw_charts:
    input:
        rules.compare_conditions.output,
        unpack(given(jobs.table_inputs)),
        counts=rules.write_tables.output.counts,
        analysis=rules.write_tables.output.analysis,
        objects=rules.write_tables.output.objects,
    output:
        counts_plot=reported(
            "results/predictions/{model}/{dataset}/counts.png", "counts_by_column", "Plots"
        ),
        sizes_plot=reported("results/predictions/{model}/{dataset}/sizes.png", "sizes", "Plots"),
        counts_pdf="results/predictions/{model}/{dataset}/counts.pdf",
        sizes_pdf="results/predictions/{model}/{dataset}/sizes.pdf",
        plots="results/work/analyses/{model}/{dataset}/plots.json",
        receipt="results/work/receipts/predictions/{model}/{dataset}/plots.json",
    log:
        "results/logs/draw_charts/{model}/{dataset}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.charts"),
    shell:
        "step {log:q} charts.draw --counts {input.counts:q} --manifest {input.manifest:q}"
        " --found {input.found:q} --index {output.plots:q} --receipt {output.receipt:q}"


PER_DATASET = [
    str(pattern)
    for name in (
        "write_tables",
        "annotate_next",
        "draw_overlays",
        "compare_conditions",
        "draw_charts",
    )
    for pattern in getattr(rules, name).output
]
ALL_RESULTS = named(
    lambda wildcards: jobs.all_results(project, PER_DATASET),
    *("models", "scores", "comparisons", "notes", "others"),
)


rule write_report:
    input:
        **ALL_RESULTS,
    output:
        "results/report.html",
    log:
        "results/logs/write_report.log",
    localrule: True
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(1000, minutes=10),
    params:
        **RUN_NAMES,
        code=code_digest("pipeline.steps.report") + TEMPLATES_DIGEST,
    shell:
        "step {log:q} report.write --out {output:q}"
        " --names {params.names} --models {input.models:q} --pair_models {params.pair_models}"
        " --pair_datasets {params.pair_datasets} --scores {input.scores:q}"
        " --comparisons {input.comparisons:q}"


rule summarise:
    input:
        **ALL_RESULTS,
        report=rules.write_report.output,
    output:
        "results/summary.txt",
    log:
        "results/logs/summarise.log",
    localrule: True
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(500, minutes=10),
    params:
        **RUN_NAMES,
        code=code_digest("pipeline.steps.report"),
    shell:
        "step {log:q} report.summarise --notes {input.notes:q} --report {input.report:q}"
        " --out {output:q}"
        " --names {params.names} --models {input.models:q} --pair_models {params.pair_models}"
        " --pair_datasets {params.pair_datasets} --scores {input.scores:q}"
        " --comparisons {input.comparisons:q}"
