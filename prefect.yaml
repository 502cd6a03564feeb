# A study on a Prefect work pool. docs/studies.md has the commands.
name: fair-seldonian

deployments:
  - name: variants
    description: Compares base and tight on Adult. `overrides` takes any setting of `fair-seldonian study`.
    entrypoint: fair_seldonian.flows.schedule.deployed_study
    parameters:
      overrides:
        - data=adult
        - algorithm=base,tight
        - study.sizes=[2000,8000]
        - study.trials=20
      multirun: true
    work_pool:
      name: fair-seldonian
      job_variables:
        # The worker imports Prefect before this package can turn its telemetry off.
        env:
          DO_NOT_TRACK: "true"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
          PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"
