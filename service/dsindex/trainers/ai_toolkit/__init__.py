"""ostris/ai-toolkit."""
