"""From a summary to words, tables and plots. Nothing here computes a statistic, so the outputs agree."""
