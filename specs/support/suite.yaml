# yaml-language-server: $schema=../../matchex_compile/evaluation/suite.schema.json
# A support assistant's golden set, scored on recorded replies. The cases and replies are made up.
name: support
cases: golden.yaml
actuals: tonight.jsonl
rule_file: house-style.mx
gates:
  min_score: 0.85
  max_regression: 0.05
  tags:
    critical: { min_pass_rate: 1 }
  dimensions:
    privacy: 1
