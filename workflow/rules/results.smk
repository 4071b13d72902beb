rule measure:
    input:
        unpack(given(jobs.measuring_inputs)),
        model=given(jobs.model_pointer),
        batch=MANIFEST,
        found=given(jobs.batch_results),
    output:
        "results/work/measured/{model}/{dataset}/{batch}.zip",
    log:
        "results/logs/measure/{model}/{dataset}/{batch}.log",
    priority: 1
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.measure"),
    shell:
        "step {log:q} measure.write --model {input.model:q} --batch {input.batch:q}"
        " --plan {input.plan:q} --found {input.found:q} --spots {input.spots:q} --out {output:q}"


rule write_tables:
    input:
        unpack(given(jobs.table_inputs)),
        unpack(given(jobs.design_inputs)),
        model=given(jobs.model_pointer),
    output:
        counts=reported("results/predictions/{model}/{dataset}/counts.csv", "counts", "Tables"),
        gates="results/predictions/{model}/{dataset}/gates.csv",
        objects="results/predictions/{model}/{dataset}/objects.csv",
        analysis="results/work/analyses/{model}/{dataset}/analysis.json",
        ratios="results/work/analyses/{model}/{dataset}/ratios.json",
        instances="results/predictions/{model}/{dataset}/instances.json",
        receipt="results/work/receipts/predictions/{model}/{dataset}/tables.json",
    log:
        "results/logs/write_tables/{model}/{dataset}.log",
    priority: 1
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.tables"),
    shell:
        "step {log:q} tables.write --model {input.model:q} --manifest {input.manifest:q}"
        " --design {input.design:q} --annotations {input.annotations:q} --found {input.found:q}"
        " --counts {output.counts:q} --analysis {output.analysis:q} --ratios {output.ratios:q}"
        " --receipt {output.receipt:q}"


rule annotate_next:
    input:
        unpack(given(jobs.table_inputs)),
        model=given(jobs.model_pointer),
    output:
        table=reported(
            "results/predictions/{model}/{dataset}/annotate_next.csv", "annotate_next", "Tables"
        ),
        receipt="results/work/receipts/predictions/{model}/{dataset}/annotate_next.json",
    log:
        "results/logs/annotate_next/{model}/{dataset}.log",
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.exports"),
    shell:
        "step {log:q} exports.annotate_next --model {input.model:q} --manifest {input.manifest:q}"
        " --found {input.found:q} --out {output.table:q} --receipt {output.receipt:q}"


# Exports have the lowest priority. They fill the other cores while one job writes the tables.
rule export:
    input:
        batch=MANIFEST,
        found=given(jobs.measurements),
    output:
        "results/work/receipts/predictions/{model}/{dataset}/{folder}/{batch}.json",
    log:
        "results/logs/export/{model}/{dataset}/{folder}/{batch}.log",
    wildcard_constraints:
        folder="|".join(EXPORT_FOLDERS.values()),
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.exports"),
        shown="results/predictions/{model}/{dataset}/{folder}",
    shell:
        "step {log:q} exports.write --batch {input.batch:q} --found {input.found:q}"
        " --tool {wildcards.folder} --folder {params.shown} --ledger {wildcards.batch}"
        " --receipt {output:q}"


rule draw_overlays:
    input:
        unpack(given(jobs.overlay_inputs)),
        analysis=rules.write_tables.output.analysis,
        model=given(jobs.model_pointer),
    output:
        pictures=reported(
            directory("results/work/overlays/{model}/{dataset}"),
            "overlay",
            "Overlays",
            patterns=["{sample}.png"],
            labels={"sample": "{sample}"},
        ),
        receipt="results/work/receipts/predictions/{model}/{dataset}/overlays.json",
    log:
        "results/logs/draw_overlays/{model}/{dataset}.log",
    priority: 1
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(2000, minutes=20),
    params:
        code=code_digest("pipeline.steps.overlays"),
        shown="results/predictions/{model}/{dataset}/overlays",
        most=project.settings.overlays,
    shell:
        "step {log:q} overlays.found --model {input.model:q} --manifest {input.manifest:q}"
        " --found {input.found:q} --out {output.pictures:q} --shown {params.shown}"
        " --analysis {input.analysis:q} --most {params.most} --receipt {output.receipt:q}"
