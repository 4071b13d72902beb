include: "workflow/Snakefile"


# Snakemake takes its default target from this file alone.
rule default:
    default_target: True
    input:
        rules.all.input,
    localrule: True
