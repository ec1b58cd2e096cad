"""From an analysis to typed blocks, and from those to text, pages and figures.

`findings` indexes the analysis. `verdict`, `design`, `tables`, `breakdowns`, `paper_table` and `leaderboard`
say what it holds, and `document` arranges that for each output. `terminal`, `markdown`, `html` and `latex`
only draw blocks. Nothing here computes a statistic, so the outputs agree.
"""
