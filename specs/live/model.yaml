# The same cases against a model, with a judge. Set OPENAI_BASE_URL and OPENAI_API_KEY, and name your models.
# To see the prompts first: matchex run specs/live/model.yaml --dry-run
cases: cases.jsonl
target:
  openai:
    model: your-model
    system_file: support.txt
    prompt: "{{input.query}}"
judge: {model: your-judge-model}
rule:
  $judge: The reply is polite, and tells the customer what to do next.
repeat: 3
max_calls: 50
gates: {min_score: 0.85}
