rule compare_conditions:
    input:
        unpack(given(jobs.experiment_inputs)),
        counts=rules.write_tables.output.counts,
        ratios=rules.write_tables.output.ratios,
        analysis=rules.write_tables.output.analysis,
    output:
        conditions=reported(
            "results/predictions/{model}/{dataset}/conditions.csv", "conditions", "Tables"
        ),
        replicate_values="results/predictions/{model}/{dataset}/replicate_values.csv",
        design="results/predictions/{model}/{dataset}/design.csv",
        effects="results/predictions/{model}/{dataset}/effects.csv",
        curves="results/predictions/{model}/{dataset}/dose_response.csv",
        z_prime="results/predictions/{model}/{dataset}/z_prime.csv",
        points="results/work/analyses/{model}/{dataset}/dose_points.csv",
        totals=reported("results/predictions/{model}/{dataset}/totals.csv", "totals", "Tables"),
        groups=reported("results/predictions/{model}/{dataset}/groups.csv", "groups", "Tables"),
        replicates="results/predictions/{model}/{dataset}/replicates.csv",
        summary="results/work/analyses/{model}/{dataset}/experiment.json",
    log:
        "results/logs/compare_conditions/{model}/{dataset}.log",
    priority: 1  # before the exports and overlays, since more jobs wait for it
    conda:
        SCIENCE_ENV
    threads: 1
    resources:
        **needs(1000, minutes=20),
    params:
        code=code_digest("pipeline.steps.experiment"),
    shell:
        "step {log:q} experiment.compare --manifest {input.manifest:q}"
        " --experiment {input.experiment:q} --counts {input.counts:q} --ratios {input.ratios:q}"
        " --analysis {input.analysis:q} --summary {output.summary:q}"
