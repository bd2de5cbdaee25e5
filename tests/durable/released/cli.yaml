params: { day: "2027-01-01", count: 2, ratio: 1.50, whole: 2.0, large: 18446744073709551615, small: 1e-7, flag: true }
secrets: [RELEASED_TOKEN]
pools: { db: 1 }
tasks:
  - { id: list, command: "echo '[1, 2.5, \"é\"]'", output: json, pools: { db: 1 } }
  - { id: log, command: echo logged, version: "\"a\" 'b' \\ \n\t é e\u0301 日本 🦀 \u200b" }
  - id: text
    command: printf '%s\n' "$DAY $RATIO"
    env: { RATIO: "${{ params.ratio }}", DAY: "${{ params.day }}", TOKEN: "${{ secrets.RELEASED_TOKEN }}" }
    output: text
    version: 1.10
  - { id: items, command: [echo, "${{ item }}", 1.10], for_each: list, min_success: 50%, output: text, version: "2" }
  - { id: token, command: 'echo "$RELEASED_TOKEN"', secrets: [RELEASED_URL], output: text }
  - { id: get, type: http, command: "${{ secrets.RELEASED_URL }}/${{ params.day }}" }
  - id: put
    type: http
    command: "${{ secrets.RELEASED_URL }}/rows"
    output: json
    depends_on: [list]
    extras:
      method: PUT
      headers: { Authorization: "Bearer ${{ secrets.RELEASED_TOKEN }}" }
      body: { rows: "${{ list.output }}", fixed: [1.10, 1e3, 123456789012345678901234567890, null, true] }
  - { id: post, type: http, command: "${{ secrets.RELEASED_URL }}/text", output: text, extras: { body: plain } }
  - id: container
    type: docker
    command: echo "$DAY"
    env: { DAY: "${{ params.day }}" }
    output: text
    condition: params.count > `100`
    extras: { image: "alpine:3", mounts: ["./data:/data:ro"] }
  - { id: container_list, type: docker, command: [echo, "1"], when: "!(params.flag)", extras: { image: "alpine:3" } }
  - { id: container_default, type: docker, when: "!(params.flag)", extras: { image: "alpine:3" } }
  - { id: branch, command: "true", depends_on: [text], condition: "text.status == 'completed'" }
  - { id: quorum, command: "true", depends_on: [get, put, container], dependency_type: partial, min_success: 2, grace: until_done }
  - { id: sub, type: subflow, command: sub.yaml, version: "\"é\" \\ 1", extras: { params: { rate: 0.30, size: 7 } } }
  - id: last
    command: test -e fixed && echo "$INPUTS"
    env: { INPUTS: "${{ text.output }} ${{ list.output }} ${{ put.output.ok }} ${{ params.count }}" }
    output: text
    depends_on: [list, log, text, items, token, put, post, branch, quorum, sub]
