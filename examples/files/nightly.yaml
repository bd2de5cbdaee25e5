# yaml-language-server: $schema=../../flow-files/flow.schema.json
#
#   flow run examples/files/nightly.yaml
#   flow run examples/files/nightly.yaml --param max_rows=10    (takes the other branch)
name: nightly
params: { date: "2027-01-01", max_rows: 1000 }
pools: { db: 1 }
tasks:
  - id: regions
    command: echo '["eu", "us", "asia"]'
    output: json

  - id: extract
    for_each: regions
    env: { REGION: "${{ item }}" }
    command: |
      echo "reading $REGION" >&2
      echo "{\"rows\": $((${#REGION} * 40))}"
    output: json
    timeout: 5m
    retry_count: 2

  - id: load
    depends_on: [extract]
    condition: sum(extract.output[*].rows) <= to_number(params.max_rows)
    command: [echo, "loaded ${{ sum(extract.output[*].rows) }} rows for ${{ params.date }}"]
    output: text
    pools: { db: 1 }

  - id: alert
    depends_on: [extract]
    condition: sum(extract.output[*].rows) > to_number(params.max_rows)
    command: echo "too many rows" >&2

finally:
  - id: clean_up
    command: echo "cleaning up after $FLOW_RUN_ID"
