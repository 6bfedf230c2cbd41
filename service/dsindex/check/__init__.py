"""What would stop or spoil a run: the rules, their stored counts, and the report. Judged from the index alone."""
