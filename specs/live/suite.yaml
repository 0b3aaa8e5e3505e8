# Calls a Python function, so it needs no model: matchex run specs/live/suite.yaml
cases: cases.jsonl
target: {python: app.py#answer}
dsl: len(.) <= 300
repeat: 2
gates: {min_pass_rate: 1, max_p95_latency_ms: 2000}
