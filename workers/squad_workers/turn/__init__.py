"""One stretch of one turn. It joins the loop, the model, the tools and the files to the store."""
