# Snakemake ignores a module's handlers; there, `open_head` adds these to the main Snakefile's.
if HEAD and HEAD.alone:

    onstart:
        HEAD.start(workflow)

    onsuccess:
        HEAD.finish(jobs_failed=False)

    onerror:
        HEAD.finish(jobs_failed=True)
