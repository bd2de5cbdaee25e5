# The sub-flow that imports the orders of one date.
params: { date: null }
env: { DATE: "${{ params.date }}" }
output: check_quality

tasks:
  # The sensor: exit code 1 means not ready. Between polls it holds no slot and no core.
  - id: wait_for_file
    command: test -e "inbox/$DATE.csv"
    poll_interval: 1s
    deadline: 6h

  # Copies the valid rows. The data and the script are part of the cache key, so an unchanged date is not read again.
  - id: clean
    depends_on: [wait_for_file]
    cache: true
    reads: ["inbox/${{ params.date }}.csv"]
    writes: ["out/clean/${{ params.date }}.csv"]
    command: |
      mkdir -p out/clean
      awk -f clean.awk "inbox/$DATE.csv"
    output: json

  # The quality gate. If it fails for any date, nothing is published.
  - id: check_quality
    depends_on: [clean]
    env:
      TOTALS: "${{ clean.output }}"
      ACCEPTED: "${{ clean.output.accepted }}"
      REJECTED: "${{ clean.output.rejected }}"
    command: |
      max_rejected_percent=20
      row_count=$((ACCEPTED + REJECTED))
      if [ $row_count -eq 0 ] || [ $((REJECTED * 100)) -gt $((row_count * max_rejected_percent)) ]; then
        echo "$DATE: $REJECTED of $row_count rows were rejected" >&2
        exit 1
      fi
      echo "$TOTALS"
    output: json
