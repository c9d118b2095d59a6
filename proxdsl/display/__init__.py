"""Things to look at: plots, progress, summaries of variables, and the model as mathematics."""
