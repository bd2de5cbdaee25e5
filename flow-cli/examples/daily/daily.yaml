# The flow of main.rs as a file. README.md has the commands.
name: daily
params:
  dates: ["2027-01-01", "2027-01-02"]

tasks:
  # One instance of the sub-flow for each date. Each proceeds at its own pace.
  - id: import
    type: subflow
    command: partition.yaml
    for_each: params.dates
    extras: { params: { date: "${{ item }}" } }

  # Writes the draft that a person reviews.
  - id: summarize
    depends_on: [import]
    env:
      ROWS: "${{ join(' ', import.output[].join(',', [date, to_string(accepted), to_string(cents)])) }}"
    command: |
      mkdir -p out
      printf '%s\n' date,orders,cents $ROWS > out/draft.csv

  - id: publish
    depends_on: [summarize]
    approval: true
    command: |
      cp out/draft.csv out/report.csv
      echo "published out/report.csv"

finally:
  # A real alert would be an `http` task that posts this text to a chat or a pager.
  - id: alert
    when: run.status == 'failed'
    env:
      FAILURES: "${{ join(`\"\\n\"`, run.failures[?error && item == null].join(': ', [task_id, error])) }}"
    command: |
      mkdir -p out
      printf 'The run %s failed.\n%s\n' "$FLOW_RUN_ID" "$FAILURES" > out/alert.txt
