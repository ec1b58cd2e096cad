"""From an analysis to typed blocks, and from those to text, pages and figures.

`findings` indexes the analysis. `verdict`, `design`, `leaderboard`, `tables`, `breakdowns` and `paper_table`
say what it holds, and `document` arranges that for each output. `terminal`, `markdown`, `html` and `latex`
only draw blocks. Nothing here makes a test, so the outputs agree.
"""
