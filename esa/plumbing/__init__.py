"""Files, CSV and progress bars, which know nothing of learning."""
