# The smallest useful suite. The replies are made up.
cases: cases.jsonl
rule_file: rule.mx
gates: { min_score: 0.9 }
