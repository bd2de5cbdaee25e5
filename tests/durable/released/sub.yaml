params: { rate: 1.10, label: "\"é\" \\", size: 1e3, id: 123456789012345678901234567890, nested: { b: [1, 2.50], a: null } }
tasks:
  - { id: print, command: [echo, "${{ params.rate }}"], output: text }
  - { id: inner, type: subflow, command: inner.json, version: "3", extras: { params: { depth: 2.0 } } }
