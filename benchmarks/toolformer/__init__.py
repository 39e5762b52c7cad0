"""Toolformer on GSM8K and SVAMP: what its filter keeps, how fast it scores, and what the tuned model gains."""

MODEL = "HuggingFaceTB/SmolLM2-135M"
