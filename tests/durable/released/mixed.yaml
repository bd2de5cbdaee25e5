params: { region: "é \"eu\"", row_count: 3, ratio: 0.1, scale: 2.0, limit: -5 }
tasks:
  - { id: list_rows, type: rust, command: list_rows }
  - { id: double_row, type: rust, command: double_row, version: "8" }
  - { id: sub, type: subflow, command: sub.yaml, depends_on: [double_row], extras: { params: { rate: 3 } } }
  - id: last
    command: test -e fixed && echo "$ROWS"
    env: { ROWS: "${{ double_row.output }}" }
    output: json
    depends_on: [double_row, sub]
