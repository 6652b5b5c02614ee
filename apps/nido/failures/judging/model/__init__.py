"""The model judge, and the database rows (batches and spending) that every model task uses."""
