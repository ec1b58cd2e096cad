"""What a comparison leaves behind: the table of trials and its summary. Every report is drawn from these."""
