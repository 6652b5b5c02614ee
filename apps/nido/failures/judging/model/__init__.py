"""The model judge: one prompt and one answer schema, over any transport."""
