# A simulated nightly job that uses most features of a run. It fails on purpose:
#   flow run nightly.yaml --run-id demo; flow report demo
name: nightly
params: { date: "2027-01-01" }
pools: { db: 1 }
tasks:
  - { id: fetch_eu, command: "echo 18204 orders; sleep 1.1", cpu_cores: 0, estimate: 1 }
  - { id: fetch_us, command: "echo 25310 orders; sleep 0.7", cpu_cores: 0, estimate: 1 }
  - { id: fetch_asia, command: "echo 9177 orders; sleep 0.4", cpu_cores: 0, estimate: 1 }
  - id: validate
    command: "sleep 0.6; echo '{\"errors\": 0}'"
    output: json
    depends_on: [fetch_eu, fetch_us, fetch_asia]
    memory_mb: 512
  - id: quarantine
    command: "echo moving bad rows"
    depends_on: [validate]
    dependency_type: conditional
    condition: validate.output.errors > `0`
  - { id: load_orders, command: "sleep 1.2", depends_on: [validate], pools: { db: 1 }, memory_mb: 256 }
  - { id: load_users, command: "sleep 0.7", depends_on: [validate], pools: { db: 1 }, memory_mb: 128 }
  - id: export
    command: "echo uploading 52691 rows; sleep 0.3; echo 'bucket refused the upload: 503' >&2; exit 1"
    depends_on: [validate]
    retries: 2
    retry_delay: 400ms
  - { id: dashboard, command: "sleep 0.8", depends_on: [load_orders, load_users] }
  - { id: announce, command: "echo done", depends_on: [export] }
finally:
  - { id: clean_up, command: "sleep 0.2" }
