"""Input layout, readers, the model format and publishing."""
